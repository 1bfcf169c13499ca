#include "data/documents.h"

#include "data/text_reader.h"
#include "tests/data/fixtures.h"

namespace headroom::data {
namespace {

using namespace std::string_literals;

class DocumentsTest : public DataTest {
 protected:
  // The documents, with # between them.
  static std::string read(const TextSource& source) {
    std::string all;
    read_documents(find_input_files(source.paths), source, "#",
                   [&](std::string_view text, const fs::path&) { all += text; });
    return all;
  }

  std::string read(const std::string& name, std::string_view contents, TextSource source = {}) {
    source.paths = {write(name, contents)};
    return read(source);
  }

  testing::AssertionResult refused(const std::string& name, std::string_view contents, std::string_view words,
                                   const TextSource& source = {}) {
    return refuses([&] { read(name, contents, source); }, words);
  }
};

TEST_F(DocumentsTest, EverySpellingOfATextGivesTheCleanOne) {
  for (const std::string& twin : {"é\nb\n"s, "é\r\nb\r\n"s, "é\rb\r"s, "é\nb"s, "\xEF\xBB\xBFé\nb\n"s,
                                  "\xFF\xFE\xE9\0\r\0\n\0b\0"s, "\xFE\xFF\0\xE9\0\n\0b"s}) {
    EXPECT_EQ(read("naïve name.TXT", twin), "é\nb\n");
  }
  EXPECT_EQ(read("a.txt", "\x93\xE9\x94\n", {.encoding = "cp1252"}), "“é”\n");
  EXPECT_EQ(read("a.txt", "\xE9\n", {.encoding = "Latin-1"}), "é\n");
}

TEST_F(DocumentsTest, CharactersAndLineEndsSurviveBlockBoundaries) {
  // Over seven shifts, the seven bytes of a line meet each boundary in every way.
  for (size_t shift = 0; shift < 7; ++shift) {
    std::string clean(shift, 'x');
    std::string windows = clean;
    std::string wide = "\xFF\xFE";
    for (size_t i = 0; i < shift; ++i) wide += "x\0"s;
    for (int line = 0; line < 80'000; ++line) {
      clean += "a😀\n";
      windows += "a😀\r\n";
      wide += "a\0\x3D\xD8\0\xDE\r\0\n\0"s;
    }
    EXPECT_TRUE(read("a.txt", windows) == clean);
    EXPECT_TRUE(read("a.txt", wide) == clean);
    EXPECT_TRUE(refused("a.txt", windows + "caf\xE9\n", "a.txt, line 80001: the byte 0xe9"));
  }
}

TEST_F(DocumentsTest, NamesWhatIsNotText) {
  EXPECT_TRUE(refused("a.txt", "one\ntwo \xE2\x82", "line 2"));
  EXPECT_TRUE(refused("a.txt", "caf\xE9 au lait", "--encoding"));
  EXPECT_TRUE(refused("a.txt", "text", "--encoding klingon is unknown", {.encoding = "klingon"}));
  EXPECT_TRUE(refused("a.txt", "", "a.txt is empty"));
  EXPECT_TRUE(refused("a.txt", "\xEF\xBB\xBF \n\n", "a.txt is empty"));
  EXPECT_TRUE(refused("a.zip", "PK\x03\x04\x14\0\0\0\x08\0"s, "a.zip is binary"));
  EXPECT_TRUE(refused("a.txt", "t\0e\0x\0t\0"s, "utf-16le"));
  EXPECT_TRUE(refused("a.txt", "version https://git-lfs.github.com/spec/v1\n", "git lfs pull"));
  EXPECT_TRUE(refused("a.txt", "text", "--column needs a table", {.column = "body"}));
  EXPECT_TRUE(refuses([&] { read({{path("absent.txt")}}); }, "absent.txt: there is no such file"));
  EXPECT_TRUE(refuses([&] { read({{path("*.md")}}); }, "no file matches"));
}

TEST_F(DocumentsTest, LinesCanEndAtLineFeedsOnly) {
  TextReader reader(write("a.txt", "a\rb\u2028c\fd\0e\r\n\nlast"s), "utf-8", LoneReturn::is_text);
  std::vector<std::string> lines;
  for (std::string line; reader.next_line(line);) lines.push_back(line);
  EXPECT_EQ(lines, (std::vector<std::string>{"a\rb\u2028c\fd\0e"s, "", "last"}));
  EXPECT_EQ(reader.line_number(), 3);
}

TEST_F(DocumentsTest, WalksFoldersAndGlobsInOrder) {
  for (const char* litter : {".DS_Store", ".git/config", "__MACOSX/a.txt", "Thumbs.db", "a.txt~",
                             "a.txt:Zone.Identifier", "runs/one/run.toml", "runs/one/samples.txt"}) {
    write("in/"s + litter, "litter");
  }
  write("in/z.txt", "z");
  write("in/m/n/deep.txt", "deep");
  write("in/m/rows.csv", "text\none\ntwo\n");
  write("in/empty.txt", "");
  write("in/a.txt", "a");
  fs::create_directory_symlink(path("in"), path("in/m/loop"));
  EXPECT_EQ(read({{path("in")}}), "a\n#deep\n#one#two#z\n");
  EXPECT_EQ(read({{path("in/*.txt")}}), "a\n#z\n");
  EXPECT_EQ(read({{path("in/**/*.txt")}}), "a\n#deep\n#z\n");
  EXPECT_EQ(read({{path("in/z.txt"), write("[1].txt", "b")}}), "z\n#b\n");
  EXPECT_TRUE(refuses([&] { read({{path("in/runs/one")}}); }, "is a run folder"));
}

TEST_F(DocumentsTest, AfterTwoStarsAGlobMatchesWholeNames) {
  write("in/train_old/valid.txt", "valid");
  write("in/{a,b} [1]/train.md", "odd");
  write("in/x/train1.txt", "one");
  write("in/run/run.toml", "");
  write("in/run/train.txt", "a run's own");
  EXPECT_EQ(read({{path("in/**/*/train*.txt")}}), "one\n");
  EXPECT_EQ(read({{path("in/**/train*.txt")}}), "one\n");
  EXPECT_EQ(read({{path("in/**/train*.{txt,md}")}}), "one\n#odd\n");
  EXPECT_EQ(read({{path("in/**/x/**/*")}}), "one\n");
  EXPECT_EQ(read({{path("in/**/*")}}), "valid\n#one\n#odd\n");
}

TEST_F(DocumentsTest, ARowWithoutTheTextDoesNotGiveAnotherKeyInItsPlace) {
  EXPECT_TRUE(
      refused("a.jsonl", "{\"id\": \"1\", \"text\": \"a\"}\n{\"id\": \"2\"}", "line 2: this row gives 'id'"));
  EXPECT_TRUE(refused("b.jsonl", "{\"id\": \"1\"}\n{\"id\": \"2\", \"text\": \"a\"}", "the one before 'id'"));
  EXPECT_EQ(read("c.jsonl", "{\"body\": \"a\"}\n{\"Body\": \"b\"}"), "a#b");
}

TEST_F(DocumentsTest, EverySpellingOfATableGivesItsRows) {
  for (const char* table : {
           "id,text\n1,\"a, \"\"b\"\"\nc\"\n2,d\n",
           "\r\nid;Text\r\n\r\n1;\"a, \"\"b\"\"\r\nc\"\r\n;\r\n2;d;;",
           "sep=|\ntext|id\n\"a, \"\"b\"\"\nc\"|1\n|7\nd\n",
           "Export of Monday\n\nid\ttext\n1\t\"a, \"\"b\"\"\nc\"\nid\ttext\n2\td\n",
           "id, text\n1, \"a, \"\"b\"\"\nc\"\n2, d\n",
           ",tweet\n0,\"a, \"\"b\"\"\nc\"\n1,d\n",
       }) {
    EXPECT_EQ(read("a.CSV", table), "a, \"b\"\nc#d") << table;
  }
  EXPECT_EQ(read("a.csv", "tweet\nWell, yes; no\n\"Hi,\" I said\n"), "Well, yes; no#\"Hi,\" I said");
  EXPECT_EQ(read("a.tsv", "title\tbody\nA\tone, two\n", {.column = "body"}), "one, two");
}

TEST_F(DocumentsTest, RefusesAnAmbiguousOrBrokenTable) {
  EXPECT_TRUE(refused("a.csv", "kind,body\ntext,b\n", "the columns are 'kind', 'body'; choose"));
  EXPECT_TRUE(refused("a.csv", "id,text\n1,b\n", "no column 'txt'", {.column = "txt"}));
  EXPECT_TRUE(refused("a.csv", "My posts\nid,body\n1,a\n2,b\n", "--column"));
  EXPECT_TRUE(refused("a.csv", "id,text\n1,\"a\nb\"\n2,well, no\n", "line 4: the row has 3 fields"));
  EXPECT_TRUE(refused("a.csv", "id,text\n1,a\n2,\"b\n3,c\n", "line 3: a quote opens"));
  EXPECT_TRUE(refused("a.csv", "id,text\n", "is empty"));
}

TEST_F(DocumentsTest, ReadsJsonRowsAndChats) {
  EXPECT_EQ(
      read("a.jsonl", "{\"id\": 1, \"text\": \"\\u00e9\\n\"}\n\n{\"text\": null}\n\"b\"\n{\"line\": \"c\"}"),
      "é\n#b#c");
  EXPECT_EQ(read("a.json", "[\n{\"q\": \"a\", \"r\": \"b\"},\n{\"r\": \"c\"}\n]", {.column = "r"}), "b#c");
  EXPECT_EQ(read("a.jsonl", R"({"id": 1, "messages": [{"role": "user", "content": "Hi"}, )"
                            R"({"role": "bot", "content": [{"type": "text", "text": "Yes?"}]}]})"
                            "\n"
                            R"({"conversations": [{"from": "human", "value": "Bye"}]})"),
            "user: Hi\nbot: Yes?#human: Bye");
  EXPECT_TRUE(refused("a.jsonl", "{\"text\": \"a\"}\n{\"text\": \"b", "line 2: this is not JSON"));
  EXPECT_TRUE(refused("a.jsonl", R"({"q": "a", "r": "b"})", "line 1: the columns are 'q', 'r'"));
  EXPECT_TRUE(refused("a.jsonl", R"({"text": 3})", "a JSON number"));
  EXPECT_TRUE(refused("a.json", R"([{"messages": [1]}])", "row 1: a list must be a chat"));
}

TEST_F(DocumentsTest, RefusesALineBeyondTheLimit) {
  EXPECT_TRUE(
      refused("a.jsonl", std::string(max_record_bytes + 1, 'x'), "line 1: the line is longer than 64 MiB"));
}

}  // namespace
}  // namespace headroom::data
