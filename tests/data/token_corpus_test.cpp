#include "data/token_corpus.h"

#include <unistd.h>

#include <array>
#include <future>

#include "data/example_text.h"
#include "data/token_cache.h"
#include "tests/data/fixtures.h"

namespace headroom::data {
namespace {

using Ids = std::vector<int32_t>;

Ids ids_of(const TokenCorpus& corpus) {
  Ids ids(corpus.size());
  corpus.copy(0, ids);
  return ids;
}

class TokenCorpusTest : public DataTest {
 protected:
  [[nodiscard]] TokenCorpus open(const std::string& file, int threads = 2) const {
    return {{{file}}, bpe, threads};
  }

  [[nodiscard]] std::vector<fs::path> entries() const {
    return {fs::directory_iterator(path(".cache/tokens")), {}};
  }

  const ByteBpe bpe{write_model("model", {{"t", "h"}, {"th", "e"}, {"Ġ", "the"}, {"Ċ", "Ċ"}})};
};

TEST_F(TokenCorpusTest, JoinsDocumentsWithTheEndOfText) {
  const TokenCorpus corpus({{write("a.txt", "the\n"), write("b.csv", "text\na the\nb\n")}}, bpe, 1);
  EXPECT_EQ(ids_of(corpus), (Ids{257, '\n', 260, 'a', 258, 260, 'b'}));
  Ids window(2);
  corpus.copy(4, window);
  EXPECT_EQ(window, (Ids{258, 260}));
  EXPECT_THROW(corpus.copy(6, window), Failure);
}

TEST_F(TokenCorpusTest, ThreadsGiveTheIdsOfOneCall) {
  std::string text;
  for (int copy = 0; copy < 12; ++copy) text += example_text() + "<|endoftext|>";
  text += std::string(1'200'000, 'x') + " the end\n";
  const Ids expected = bpe.encode(text);
  for (const int threads : {1, 3}) {
    fs::remove_all(path(".cache"));
    EXPECT_TRUE(ids_of(open(write("a.txt", text), threads)) == expected);
  }
}

TEST_F(TokenCorpusTest, KeepsIdsBeyond16Bits) {
  write("model/added_tokens.json", R"({"[PAD]": 70000})");
  EXPECT_EQ(ids_of({{{write("a.txt", "a[PAD]\n")}}, ByteBpe(path("model")), 1}), (Ids{'a', 70000, '\n'}));
}

TEST_F(TokenCorpusTest, FingerprintDependsOnTheIdsAlone) {
  const std::string clean = open(write("a.txt", "a\nb\n")).fingerprint();
  EXPECT_EQ(open(write("twin.txt",
                       "\xEF\xBB\xBF"
                       "a\r\nb"))
                .fingerprint(),
            clean);
  EXPECT_NE(open(write("other.txt", "a\nc\n")).fingerprint(), clean);
}

TEST_F(TokenCorpusTest, NoticesAnEditThatKeepsSizeAndTime) {
  const std::string file = write("a.txt", "a\n");
  const fs::file_time_type written = fs::last_write_time(file);
  EXPECT_EQ(ids_of(open(file)), (Ids{'a', '\n'}));
  fs::last_write_time(write("a.txt", "b\n"), written);
  EXPECT_EQ(ids_of(open(file)), (Ids{'b', '\n'}));
}

TEST_F(TokenCorpusTest, RebuildsATornEntry) {
  const std::string file = write("a.txt", "ab\n");
  const Ids expected = ids_of(open(file));
  for (const char* torn : {"", "abc", "abcdef"}) {
    write(entries().at(0), torn);
    EXPECT_EQ(ids_of(open(file)), expected);
    EXPECT_EQ(entries().size(), 1);
  }
}

TEST_F(TokenCorpusTest, RacingWritersLeaveOneEntry) {
  const std::string file = write("a.txt", example_text());
  std::array<std::future<Ids>, 4> racers;
  for (auto& racer : racers) racer = std::async(std::launch::async, [&] { return ids_of(open(file)); });
  for (auto& racer : racers) EXPECT_TRUE(racer.get() == bpe.encode(example_text()));
  EXPECT_EQ(entries().size(), 1);
}

TEST_F(TokenCorpusTest, ReadsAPipeAndKeepsNothing) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  ASSERT_EQ(::write(ends[1], "the\n", 4), 4);
  close(ends[1]);
  EXPECT_EQ(ids_of(open(fmt::format("/dev/fd/{}", ends[0]))), (Ids{257, '\n'}));
  close(ends[0]);
  EXPECT_TRUE(entries().empty());
}

TEST_F(TokenCorpusTest, RefusesAWordBeyondTheLimitAndKeepsNothing) {
  EXPECT_TRUE(refuses([&] { return open(write("a.txt", std::string(17 << 20, 'x'))); }, "more than 16 MiB"));
  EXPECT_TRUE(entries().empty());
}

TEST_F(TokenCorpusTest, CacheFillsOnceAndEvictsWhatWasUsedLongestAgo) {
  const TokenCache cache(path(".cache/tokens"), 25);
  const std::string abandoned = write(".cache/tokens/.0.draft", "x");
  std::string filled;
  for (const char key : std::string_view("abacab")) {
    for (const fs::path& entry : entries()) {
      fs::last_write_time(entry, fs::last_write_time(entry) - std::chrono::hours(10));
    }
    const auto tokens = cache.get({key}, 256, [&](File& out) {
      filled += key;
      out.write("0123456789");
    });
    EXPECT_EQ(tokens->size(), 5);
  }
  EXPECT_EQ(filled, "abcb");
  EXPECT_FALSE(fs::exists(abandoned));
  EXPECT_EQ(entries().size(), 2);
}

}  // namespace
}  // namespace headroom::data
