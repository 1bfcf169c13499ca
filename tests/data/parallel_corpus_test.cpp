#include "data/parallel_corpus.h"

#include <unistd.h>
#include <zlib.h>

#include <cmath>
#include <set>

#include "data/example_pairs.h"
#include "data/pair_batches.h"
#include "data/subwords.h"
#include "tests/support.h"

namespace headroom::data {
namespace {

using namespace std::string_literals;
using Tokens = std::vector<std::string>;

class PairTest : public FolderTest {
 protected:
  PairFiles files(std::string_view source, std::string_view target, const std::string& name = "train") {
    return {write(name + ".en", source), write(name + ".de", target)};
  }

  std::string gzip(const std::string& name, std::string_view contents, const char* mode = "wb") {
    gzFile file = gzopen(path(name).c_str(), mode);
    gzwrite(file, contents.data(), contents.size());
    gzclose(file);
    return path(name);
  }

  [[nodiscard]] ParallelCorpus corpus(const std::vector<PairFiles>& corpora,
                                      const CorpusSpec& spec = {}) const {
    return {{corpora}, PairSurvey({corpora}), words, spec};
  }

  // Pair i has 1 + i % `lengths` target tokens.
  PairFiles numbered(int pairs, int lengths, const std::string& name = "train") {
    std::string source, target;
    for (int i = 0; i < pairs; ++i) {
      source += "a\n";
      for (int token = 0; token <= i % lengths; ++token) target += "b ";
      target += '\n';
    }
    return files(source, target, name);
  }

  SentenceTokenizer letters{Vocabulary({"a", "b", "c"}), nullptr};
  PairTokenizer words{letters, letters};
};

TEST_F(PairTest, HowAFileIsSavedDoesNotCount) {
  const std::string target = write("train.de", "c\nb ä a\n");
  const auto fingerprint = [&](const std::string& source) {
    return corpus({{source, target}}).fingerprint();
  };
  const std::string clean = fingerprint(write("clean", "a b\nc\n"));
  EXPECT_EQ(fingerprint(write("my tëxt.TXT",
                              "\xEF\xBB\xBF"
                              "a b\r\nc")),
            clean);
  EXPECT_EQ(fingerprint(write("wide",
                              "\xFF\xFE"
                              "a\0 \0b\0\r\0\n\0c\0"s)),
            clean);
  EXPECT_EQ(fingerprint(write("spaced", " a \t b \nc\n")), clean);
  gzip("parts.gz", "a b\n");
  EXPECT_EQ(fingerprint(gzip("parts.gz", "c\n", "ab")), clean);
  EXPECT_NE(fingerprint(write("other", "a c\nc\n")), clean);
}

TEST_F(PairTest, OnlyALineFeedEndsALine) {
  const auto pairs = read_pairs({files("a\rb\na\u2028b\na\fb\na\0b\n"s, "1\n2\n3\n4\n")}, "utf-8");
  ASSERT_EQ(pairs.size(), 4);
  EXPECT_EQ(pairs[3].target, "4");
  EXPECT_EQ(letters.encode(pairs[0].source), (std::vector{3, 4}));
  EXPECT_EQ(letters.encode(pairs[3].source), (std::vector{3, 4}));
}

TEST_F(PairTest, BadFilesAreNamedWithTheCause) {
  const auto refused = [&](const PairFiles& pair, std::string_view message) {
    return refuses([&] { PairSurvey({{pair}}); }, message);
  };
  EXPECT_TRUE(refused(files("a\nb\nc\n", "a\n"), "train.de has 1 lines but " + path("train.en") + " has 3"));
  EXPECT_TRUE(refused(files("a\n", "a\nb"), "train.de has 2 lines but"));
  EXPECT_TRUE(refused(files("a\n", ""), "train.de is empty"));
  EXPECT_TRUE(refused(files("", ""), "train.en is empty"));
  EXPECT_TRUE(refused(files("a\n\n", " \nb\n"), "one side is empty"));
  EXPECT_TRUE(refused(files("a\nb\n", "a\n\xE4 b\n"), "train.de, line 2"));
  EXPECT_TRUE(refused({path("missing"), path("train.de")}, "missing"));
  EXPECT_TRUE(refused({"/dev/null", path("train.de")}, "a pipe or a device"));
  const std::string whole = read_file(gzip("whole.gz", "a\nb\n"));
  EXPECT_TRUE(refused({write("cut.gz", whole.substr(0, whole.size() - 6)), path("whole.gz")}, "cut short"));
  EXPECT_TRUE(refuses([] { pair_files({"a", "b"}, {"c"}, "--src and --tgt"); }, "name 2 and 1 files"));
}

TEST_F(PairTest, ALineFromAPipeComesWithoutWaitingForMore) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  ASSERT_EQ(::write(ends[1], "a\n", 2), 2);
  TextReader reader(fmt::format("/dev/fd/{}", ends[0]), "utf-8", LoneReturn::is_text);
  std::string line;
  EXPECT_TRUE(reader.line_ready() && reader.next_line(line) && line == "a");
  EXPECT_FALSE(reader.line_ready());
  ASSERT_EQ(::write(ends[1], "b\r\n", 3), 3);
  EXPECT_TRUE(reader.line_ready() && reader.next_line(line) && line == "b");
  close(ends[1]);
  EXPECT_FALSE(reader.next_line(line));
  close(ends[0]);
}

TEST_F(PairTest, AVocabularyIsReadWithOrWithoutAColumn) {
  const Tokens expected{"<blank>", "<s>", "</s>", "the", "7", "<unk>"};
  for (const char* text : {"<blank>\n<s>\n</s>\nthe\n7\n", "the\r\n\r\n7\r\nthe", "the 90\n7 12\n",
                           "   90 the\n   12 7\n", "<unk>\t0\n<s>\t0\n</s>\t0\nthe\t-3.5\n7\t-1e1\n"}) {
    EXPECT_EQ(Vocabulary::read(write("vocabulary", text)).tokens(), expected) << text;
  }
  EXPECT_TRUE(refuses([&] { Vocabulary::read(write("text", "a\nthe cat\n")); }, "text, line 2"));
  EXPECT_TRUE(refuses([&] { Vocabulary::read(write("bare", "<blank>\n<s>\n</s>\n")); }, "is empty"));
  EXPECT_EQ(letters.encode("a </s> z"), (std::vector{3, 6, 6}));
  EXPECT_EQ(letters.decode(std::vector{1, 3, 6, 2}), "a <unk>");
}

TEST_F(PairTest, UnusablePairsAreDroppedTogetherAndCounted) {
  const std::string huge = std::string(300'000, 'a');
  const PairFiles text = files("a\n\nb\na a a\nc\n" + huge + "\nb c\n", "b\nc\n\nc\na\na\nc c\n");
  testing::internal::CaptureStderr();
  const ParallelCorpus kept = corpus({text}, {.longest = {2, 2}, .held_out = {{"c", "a"}}});
  const std::string said = testing::internal::GetCapturedStderr();
  EXPECT_NE(said.find("2 with an empty side, 2 too long (over 2 source or 2 target tokens), 1 held out"),
            said.npos);
  ASSERT_EQ(kept.size(), 2);
  EXPECT_EQ(kept.pair(1).source, (std::vector{4, 5}));
  EXPECT_EQ(kept.pair(1).target, (std::vector{5, 5}));
  EXPECT_EQ(kept.target_tokens(), 5);

  EXPECT_TRUE(refuses([&] { (void)corpus({files("a a\n", "b\n")}, {.longest = {1, 1}}); }, "no pair left"));
  EXPECT_TRUE(
      refuses([&] { (void)corpus({files("a\n", "x y b\n")}); }, "67% of the tokens in " + path("train.de")));
  EXPECT_EQ(validation_pairs({{"a a a", "b"}, {"a", "b z"}}, words, {2, 2}).at(0).reference, "b z");
  EXPECT_TRUE(refuses([&] { validation_pairs({{"a", ""}}, words, {2, 2}); }, "no validation pair"));
}

TEST_F(PairTest, SubwordsGiveTheTextBackAndSurviveSaving) {
  const ParallelText text{{write_example_pairs(path("example"))}};
  PairSurvey survey(text);
  const std::vector<TextPair> held = survey.hold_out();
  EXPECT_GT(held.size(), 900);
  const PairTokenizer learnt = PairTokenizer::learn(survey.sample, 200);
  EXPECT_EQ(learnt.source.size(), 200);
  learnt.save(path("example"));
  const PairTokenizer loaded = PairTokenizer::load(path("example"));
  EXPECT_EQ(loaded.target.fingerprint(), PairTokenizer::learn(survey.sample, 200).target.fingerprint());

  std::set<std::string> held_sources;
  for (const TextPair& pair : held) held_sources.insert(pair.source);
  const ParallelCorpus ids(text, survey, loaded, {.held_out = held, .threads = 3});
  int64_t next = 0;
  for (const TextPair& pair : read_pairs(text.corpora, "utf-8")) {
    if (held_sources.contains(pair.source)) continue;
    ASSERT_EQ(learnt.source.decode(ids.pair(next).source), pair.source);
    ASSERT_EQ(learnt.target.decode(ids.pair(next++).target), pair.target);
  }
  EXPECT_EQ(next, ids.size());
}

TEST_F(PairTest, AnAlphabetLargerThanTheVocabularyIsKeptWhole) {
  const std::string line = "今天天气很好，我们去公园散步吧！ＡＢ…";
  const PairTokenizer learnt = PairTokenizer::learn({{line, "abc def"}}, 8);
  EXPECT_EQ(learnt.source.decode(learnt.source.encode(line)), line);
  EXPECT_TRUE(refuses([&] { Subwords::read(write("page.model", "<html>")); }, "not a sentencepiece model"));
}

TEST_F(PairTest, EachPassHasEveryPairOnceAndUpdatesKeepTheBudget) {
  const ParallelCorpus pairs = corpus({numbered(1000, 20)});
  const PairBatches batches(pairs, {.size = 300});
  EXPECT_DOUBLE_EQ(batches.updates_per_epoch(), 11500.0 / 300);
  std::vector<int64_t> stream;
  for (int64_t update = 0; stream.size() < 5000; ++update) {
    int64_t tokens = 0;
    for (const int64_t pair : batches.pairs(update))
      tokens += pairs.lengths(stream.emplace_back(pair)).target + 1;
    EXPECT_NEAR(tokens, 300, 20);
  }
  for (auto pass = stream.begin(); pass < stream.begin() + 5000; pass += 1000) {
    EXPECT_EQ(std::set(pass, pass + 1000).size(), 1000);
    EXPECT_TRUE(pass == stream.begin() || !std::equal(pass, pass + 10, pass - 1000));
  }
  for (const int64_t update : {150, 3, 38})
    EXPECT_EQ(PairBatches(pairs, {.size = 300}).pairs(update), batches.pairs(update));
  EXPECT_NE(PairBatches(pairs, {.size = 300, .seed = 2}).pairs(0), batches.pairs(0));
  EXPECT_EQ(PairBatches(pairs, {.size = 2500, .counts_pairs = true}).pairs(7).size(), 2500);
  for (int update = 0; update < 50; ++update)
    EXPECT_EQ(PairBatches(pairs, {.size = 1}).pairs(update).size(), 1);
}

TEST_F(PairTest, WeightsAreSharesOfThePairs) {
  const ParallelCorpus pairs = corpus({numbered(100, 3, "short"), numbered(900, 30, "long")});
  const auto share_of_first = [&](const std::vector<double>& weights) {
    const PairBatches batches(pairs, {.size = 200, .weights = weights});
    double first = 0, all = 0;
    for (int update = 0; update < 500; ++update) {
      for (const int64_t pair : batches.pairs(update)) first += pair < 100 ? 1 : 0, ++all;
    }
    return first / all;
  };
  EXPECT_NEAR(share_of_first({}), 0.1, 0.005);
  EXPECT_NEAR(share_of_first({3, 1}), 0.75, 0.005);
  EXPECT_EQ(share_of_first({0, 1}), 0);
  EXPECT_TRUE(refuses([&] { share_of_first({1}); }, "1 weights for 2 corpora"));
  EXPECT_TRUE(refuses([&] { share_of_first({-1, 2}); }, "weight -1"));
  EXPECT_TRUE(refuses([&] { share_of_first({INFINITY, 2}); }, "weight inf"));
  EXPECT_TRUE(refuses([&] { share_of_first({0, 0}); }, "weight 0"));
}

}  // namespace
}  // namespace headroom::data
