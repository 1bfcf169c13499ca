#include "data/byte_bpe.h"

#include <algorithm>
#include <random>

#include "data/utf8.h"
#include "data/word_split.h"
#include "tests/data/fixtures.h"

namespace headroom::data {
namespace {

using Ids = std::vector<int32_t>;
using Words = std::vector<std::string_view>;
using ByteBpeTest = DataTest;

TEST(Utf8, RefusesOverlongSurrogateAndOutOfRangeForms) {
  EXPECT_TRUE(is_utf8("aé€😀\xF4\x8F\xBF\xBF"));
  for (const char* bad :
       {"\x80", "\xC0\xAF", "\xE0\x9F\xBF", "\xED\xA0\x80", "\xF4\x90\x80\x80", "\xE2\x82"}) {
    EXPECT_FALSE(is_utf8(bad));
  }
}

TEST(Utf8, StreamGivesTheSameTextHoweverItIsCut) {
  // The Unicode Standard's example of replacing maximal subparts, then a whole emoji and half of one.
  const std::string_view bytes = "\x61\xF1\x80\x80\xE1\x80\xC2\x62\x80\x63\x80\xBF\x64😀\xF0\x9F";
  Utf8Stream stream;
  for (size_t piece = 1; piece <= bytes.size(); ++piece) {
    std::string text;
    for (size_t at = 0; at < bytes.size(); at += piece) {
      text += stream.push(bytes.substr(at, piece));
      EXPECT_TRUE(is_utf8(text));
    }
    EXPECT_EQ(text + stream.finish(), "a���b�c��d😀�");
  }
}

Words words_of(std::string_view text) {
  Words words;
  for (size_t at = 0; at < text.size(); at += words.back().size()) {
    words.push_back(text.substr(at, word_end(text, at) - at));
  }
  return words;
}

TEST(WordSplit, FollowsThePattern) {
  EXPECT_EQ(words_of("We'll pay 42€, I'M 'sure"),
            (Words{"We", "'ll", " pay", " 42", "€,", " I", "'", "M", " '", "sure"}));
  EXPECT_EQ(words_of("a   b\n\nc \td  "), (Words{"a", "  ", " b", "\n", "\n", "c", " ", "\t", "d", "  "}));
  // U+180E is no space; U+10D4A became a letter in Unicode 16.
  EXPECT_EQ(words_of("!\u180E\u00A0x\U00010D4A"), (Words{"!\u180E", "\u00A0", "x\U00010D4A"}));
}

// The textbook algorithm: join the leftmost place of the best merge that applies, again and again.
std::vector<std::string> merge_slowly(const std::string& word, const Merges& merges) {
  std::vector<std::string> parts;
  for (const char letter : word) parts.emplace_back(1, letter);
  for (size_t rank = 0; rank < merges.size();) {
    const auto pair = std::ranges::adjacent_find(parts, [&](const auto& a, const auto& b) {
      return a == merges[rank].first && b == merges[rank].second;
    });
    if (pair == parts.end()) {
      ++rank;
      continue;
    }
    *pair += pair[1];
    parts.erase(pair + 1);
    rank = 0;
  }
  return parts;
}

TEST_F(ByteBpeTest, MergesLikeTheTextbookAlgorithm) {
  const Merges merges{{"b", "c"}, {"a", "a"},   {"a", "b"},  {"aa", "bc"},
                      {"c", "a"}, {"aa", "aa"}, {"ab", "ca"}};
  const ByteBpe bpe(write_model("model", merges));
  std::mt19937 random(1);
  for (int trial = 0; trial < 500; ++trial) {
    std::string word(1 + random() % 40, ' ');
    for (char& letter : word) letter = "aabc"[random() % 4];
    std::vector<std::string> parts;
    for (const int32_t id : bpe.encode(word)) parts.emplace_back(bpe.bytes(id));
    ASSERT_EQ(parts, merge_slowly(word, merges)) << word;
  }
}

TEST_F(ByteBpeTest, EncodesBytesAndTheEndOfText) {
  const ByteBpe bpe(write_model("model", {{"Ġ", "a"}}));
  EXPECT_EQ(bpe.size(), 258);
  EXPECT_EQ(bpe.end_of_text(), 257);
  EXPECT_EQ(bpe.encode("é a<|endoftext|> a\u00AD\n"), (Ids{0xC3, 0xA9, 256, 257, 256, 0xC2, 0xAD, '\n'}));
  EXPECT_EQ(bpe.encode(""), Ids{});
  EXPECT_EQ(bpe.bytes(258), "");
  EXPECT_TRUE(refuses([&] { return bpe.encode("ab\xFF"); }, "byte 3"));
}

TEST_F(ByteBpeTest, EncodesAMegabyteWithoutASpace) {
  const ByteBpe bpe(write_model("model", {{"a", "a"}, {"aa", "aa"}}));
  EXPECT_EQ(bpe.encode(std::string(1 << 20, 'a')), Ids(1 << 18, 257));
}

std::string tokenizer_json(std::string_view merges, std::string_view splitter = "ByteLevel") {
  return fmt::format(
      R"({{"added_tokens": [{{"id": 5, "content": "<|endoftext|>"}}, {{"id": 6, "content": "[PAD]"}},
                           {{"id": 7, "content": "a b", "lstrip": true, "rstrip": true}}],
                         "pre_tokenizer": {{"type": "{}"}},
                         "model": {{"merges": {}, "vocab": {{"a": 0, "b": 1, "Ġ": 2, "bb": 3, "Ġbb": 4}}}}}})",
      splitter, merges);
}

TEST_F(ByteBpeTest, ReadsBothSpellingsOfTokenizerJsonAndWhatItSaved) {
  write("old/tokenizer.json", tokenizer_json(R"(["b b", "Ġ bb"])"));
  write("new/tokenizer.json", tokenizer_json(R"([["b", "b"], ["Ġ", "bb"]])"));
  const ByteBpe first(path("old"));
  first.save(path("saved"));
  for (const char* name : {"old", "new", "saved"}) {
    const ByteBpe bpe(path(name));
    EXPECT_EQ(bpe.encode("b bb[PAD]b  a b  bb<|endoftext|>"), (Ids{1, 4, 6, 1, 7, 3, 5}));
    EXPECT_EQ(bpe.size(), 8);
    EXPECT_EQ(bpe.fingerprint(), first.fingerprint());
  }
  EXPECT_NE(ByteBpe(write_model("other", {})).fingerprint(), first.fingerprint());
  EXPECT_TRUE(refuses([&] { return first.encode("c"); }, "no token for the byte 0x63"));
}

TEST_F(ByteBpeTest, RefusesOtherTokenizersAndBrokenFiles) {
  const auto load = [&] { return ByteBpe(path("model")); };
  EXPECT_TRUE(refuses(load, "has no tokenizer"));
  write_model("model", {});
  write("model/merges.txt", "a b\n");
  EXPECT_TRUE(refuses(load, "merges.txt: merge 1 needs 'ab'"));
  write("model/vocab.json", "<html>");
  EXPECT_TRUE(refuses(load, "vocab.json is not the JSON expected"));
  write("model/tokenizer.json", tokenizer_json("[]", "Metaspace"));
  EXPECT_TRUE(refuses(load, "not GPT-2's byte-level BPE"));
  write("model/tokenizer.json", R"({"model": {"type": "Unigram", "vocab": [["a", -1.5]]}})");
  EXPECT_TRUE(refuses(load, "not GPT-2's byte-level BPE"));
}

TEST_F(ByteBpeTest, ACutNeverChangesTheIds) {
  write_model("model", {{"Ġ", "Ġ"}, {"Ġ", "s"}, {"'", "s"}, {"s", "s"}, {"!", "'"}, {"Ċ", "Ċ"}, {"1", "1"}});
  write("model/tokenizer_config.json",
        R"({"pad_token": "s 1", "mask_token": {"content": "[M]", "lstrip": true, "rstrip": true}})");
  const ByteBpe bpe(path("model"));
  const Words pieces{" ", " ", "s", "'", "!", "\n", "1", "é", "\u3000", "[M]", "<|endoftext|>"};
  std::mt19937 random(2);
  int cuts = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    std::string text;
    while (text.size() < 80) text += pieces[random() % pieces.size()];
    const size_t start = random() % 20;
    const size_t cut = bpe.last_cut(text.substr(start, 30 + random() % 30));
    if (cut == 0) continue;
    ++cuts;
    Ids ids = bpe.encode(text.substr(0, start + cut));
    std::ranges::copy(bpe.encode(text.substr(start + cut)), std::back_inserter(ids));
    ASSERT_EQ(ids, bpe.encode(text)) << text;
  }
  EXPECT_GT(cuts, 1500);
}

}  // namespace
}  // namespace headroom::data
