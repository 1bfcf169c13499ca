#include "data/rasa_data.h"

#include <algorithm>

#include "data/featurizer.h"
#include "tests/support.h"

namespace headroom::data {
namespace {

using Words = std::vector<std::string>;

Words words_of(const std::string& text) {
  const Utterance utterance(text);
  Words words;
  for (const Span token : utterance.tokens) words.emplace_back(token.of(text));
  return words;
}

TEST(Tokens, SplitLettersDigitsAndSymbols) {
  EXPECT_EQ(words_of(" Pay $20,\tDan's 5pm\u00A0bill!"),
            (Words{"Pay", "$", "20", ",", "Dan", "'", "s", "5", "pm", "bill", "!"}));
  EXPECT_EQ(words_of(" \u200B\u3000"), Words{});
}

TEST(Tokens, KeepMarksAndEmojiWhole) {
  EXPECT_EQ(words_of("नमस्ते दिल्ली। cafe\u0301"), (Words{"नमस्ते", "दिल्ली", "।", "cafe\u0301"}));
  EXPECT_EQ(words_of("ที่นี่ 去北京ok"), (Words{"ที่", "นี่", "去", "北", "京", "ok"}));
  EXPECT_EQ(words_of("hi👍🏽👩\u200D💻🇳🇴🇸🇪"), (Words{"hi", "👍🏽", "👩\u200D💻", "🇳🇴", "🇸🇪"}));
}

TEST(Tokens, StopAtTheLimits) {
  EXPECT_FALSE(Utterance(std::string(max_utterance_tokens, '!')).too_long);
  const Utterance many(std::string(max_utterance_tokens + 1, '!'));
  EXPECT_TRUE(many.too_long);
  EXPECT_EQ(many.tokens.size(), max_utterance_tokens);
  std::string word = "a";
  for (int i = 0; i < 20'000; ++i) word += "é";
  EXPECT_EQ(Utterance(word).tokens, (std::vector<Span>{{0, max_utterance_bytes - 1}}));
}

TEST(Tokens, FoldCaseAndUnicodeForms) { EXPECT_EQ(folded("CAFE\u0301 Straße ＡＢ"), "café strasse ab"); }

class RasaFiles : public FolderTest {
 protected:
  RasaData read(std::string_view text) { return read_rasa_data({{write("nlu.yml", text), true}}, "utf-8"); }
  RasaData read_example(const std::string& example) {
    return read("nlu:\n- intent: a\n  examples: |\n    - hi\n    - " + example);
  }
};

TEST_F(RasaFiles, EveryKindOfMarkIsRead) {
  const RasaData data = read_example(
      R"x([é] #1: "[Oslo](city)", [the Apple](city:New York) [2]{"entity": "n", "role": "r", "group": 1, "value": 2.5})x"
      R"( [x][{"entity": "first"}, {"entity": "second"}]?)");
  const Utterance& example = data.examples.at(1);
  EXPECT_EQ(example.text, R"([é] #1: "Oslo", the Apple 2 x?)");
  EXPECT_EQ(
      example.entities,
      (std::vector<Entity>{
          {{7, 8}, {"city"}}, {{10, 12}, {"city"}}, {{12, 13}, {"n", "r", "1"}}, {{13, 14}, {"first"}}}));
  EXPECT_EQ(data.synonyms, (std::map<std::string, std::string>{{"the apple", "New York"}, {"2", "2.5"}}));
  EXPECT_TRUE(example.origin.ends_with("nlu.yml, line 5"));
}

TEST_F(RasaFiles, AnEntityInsideAWordTakesTheWordAndIsReported) {
  testing::internal::CaptureStderr();
  const RasaData data = read_example("two [card](item)s, [Dan](name)'s [5](n)kg");
  const std::string messages = testing::internal::GetCapturedStderr();
  EXPECT_EQ(data.examples.at(1).entities,
            (std::vector<Entity>{{{1, 2}, {"item"}}, {{3, 4}, {"name"}}, {{6, 7}, {"n"}}}));
  EXPECT_NE(messages.find("nlu.yml, line 5: the item 'card' starts or ends inside a word"),
            std::string::npos);
  EXPECT_EQ(std::ranges::count(messages, '\n'), 1);
}

TEST_F(RasaFiles, AFolderIsMergedAndOnlyNluIsRead) {
  write("data/a.YML",
        "\xEF\xBB\xBF---\r\nstories:\r\n- story: s\r\nnlu:\r\n- intent: no\r\n  examples: |\r\n    # "
        "note\r\n\r\n    - nope");
  write("data/more/b.yaml",
        "nlu:\n- intent: faq/hours\n  metadata: {a: b}\n  examples:\n  - text: |\n      when?\n    metadata: "
        "{c: d}\n"
        "- synonym: NY\n  examples: |\n    - Big Apple\n- regex: zip\n  examples: |\n    - [0-9]{5}\n"
        "- lookup: city\n  examples: |\n    - Oslo\n");
  write("data/rules.yml", "rules:\n- rule: r\n  steps:\n  - intent: other\n");
  write("data/empty.yml", "");
  write("data/notes.txt", "nlu: [");
  const RasaData data = read_rasa_data(find_input_files({path("data")}), "utf-8");
  ASSERT_EQ(data.examples.size(), 2);
  EXPECT_EQ(data.examples[0].intent + data.examples[0].text, "nonope");
  EXPECT_EQ(data.examples[1].intent + data.examples[1].text, "faq/hourswhen?");
  EXPECT_EQ(data.synonyms.at("big apple"), "NY");
  EXPECT_EQ(data.hints.regexes.at("zip"), Words{"[0-9]{5}"});
  EXPECT_EQ(data.hints.lookups.at("city"), Words{"Oslo"});
}

TEST_F(RasaFiles, AMistakeIsRefusedWithItsLine) {
  const std::vector<std::pair<std::string, const char*>> examples{
      {"[a]{'entity': 'b'}", "line 5: {'entity': 'b'} is not JSON"},
      {R"([a]{"entity": "b")", "is not JSON"},
      {R"([a]{"role": "b"})", "names no entity"},
      {R"([a]{"entity": "b", "rol": "c"})", "may have only"},
      {std::string(2000, '?'), "line 5: an example may have 1,024 tokens"}};
  for (const auto& test : examples) EXPECT_TRUE(refuses([&] { read_example(test.first); }, test.second));

  const std::vector<std::pair<const char*, const char*>> files{
      {"stories: []", "has no `nlu` key"},
      {"nlu:\n  intent: a", "line 1: nlu must be a list"},
      {"nlu:\n- intent: a\n  example: |\n    - hi", "line 3: unknown key example"},
      {"nlu:\n- intent: a\n  examples: |\n    - hi\n  intent: b", "line 5: this intent needs a dash"},
      {"nlu:\n- intent: a\n  examples: >\n    - hi\n    - ho", "line 3: > would join"},
      {"nlu:\n- intent: a\n  examples:\n  - note: hi", "line 4: this example is not plain text"},
      {"nlu:\n- intent: a\n  examples: |\n- hi", "line 4: an item of nlu must name"},
      {"nlu:\n- regex: a\n  examples: |\n    - (", "line 4: `(` is not a regular expression"},
      {"nlu: []\n---\nnlu: []", "several YAML documents"},
      {"version:\u00a0'3.1'\nnlu:\n- intent: a", "line 1: this has a no-break space"},
      {"nlu:\n- intent: a\n  examples: |\n    - note:\u00a0hi\n- b: c: d", "stopped at line 5"},
      {"nlu:\n- intent: [", "not valid YAML"}};
  for (const auto& test : files) EXPECT_TRUE(refuses([&] { read(test.first); }, test.second));
}

TEST(Featurizer, GivesKnownFeaturesAndHints) {
  const Hints hints{.regexes = {{"code", {R"((?P<digits>\d{2})-\d)"}}, {"slow", {"(a+)+$"}}},
                    .lookups = {{"city", {"new york", "Cape Town"}}}};
  const Featurizer featurizer(hints, std::vector{Utterance("to New York 12-3")});
  const auto names = [&](const std::vector<int32_t>& ids) {
    Words words;
    for (const int32_t id : ids) words.push_back(featurizer.names().singles.at(id));
    return words;
  };
  const auto tokens = featurizer(Utterance("TO cape town 99-9 " + std::string(60, 'a') + "b"));
  EXPECT_EQ(names({0, tokens[0].word}), (Words{"any", "w to"}));
  EXPECT_EQ(names(tokens[0].grams), (Words{"g  t", "g to", "g o ", "g  to", "g to ", "g  to "}));
  EXPECT_GE(tokens[0].pair, std::ssize(featurizer.names().singles));
  EXPECT_EQ(tokens[1].word, -1);
  EXPECT_EQ(names(tokens[1].traits), (Words{"t lower", "t starts lookup city"}));
  EXPECT_EQ(names(tokens[2].traits), (Words{"t lower", "t inside lookup city"}));
  EXPECT_EQ(names(tokens[3].traits), (Words{"t digits 2", "t starts regex code"}));
  EXPECT_EQ(names(tokens[4].traits), (Words{"t symbol", "t joined", "t inside regex code"}));
}

}  // namespace
}  // namespace headroom::data
