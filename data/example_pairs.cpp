#include "data/example_pairs.h"

#include <array>

#include "runtime/random.h"

namespace headroom::data {
namespace {

struct Phrase {
  std::string_view english;
  std::string_view german;
};

enum Gender : uint8_t { masculine, feminine, neuter };

struct Noun {
  std::string_view english;
  std::string_view german;
  Gender gender;
};

struct Verb {
  std::string_view present;
  std::string_view plain;
  std::string_view german_present;
  std::string_view german_plain;
};

constexpr auto actors = std::to_array<Noun>({{"dog", "Hund", masculine},
                                             {"baker", "Bäcker", masculine},
                                             {"king", "König", masculine},
                                             {"fox", "Fuchs", masculine},
                                             {"woman", "Frau", feminine},
                                             {"cat", "Katze", feminine},
                                             {"queen", "Königin", feminine},
                                             {"goat", "Ziege", feminine},
                                             {"child", "Kind", neuter},
                                             {"girl", "Mädchen", neuter},
                                             {"horse", "Pferd", neuter}});
constexpr auto things = std::to_array<Noun>({{"key", "Schlüssel", masculine},
                                             {"hat", "Hut", masculine},
                                             {"chair", "Stuhl", masculine},
                                             {"letter", "Brief", masculine},
                                             {"lamp", "Lampe", feminine},
                                             {"bottle", "Flasche", feminine},
                                             {"bag", "Tasche", feminine},
                                             {"flower", "Blume", feminine},
                                             {"book", "Buch", neuter},
                                             {"boat", "Boot", neuter},
                                             {"picture", "Bild", neuter},
                                             {"shirt", "Hemd", neuter}});
constexpr auto adjectives = std::to_array<Phrase>({{"small", "klein"},
                                                   {"big", "groß"},
                                                   {"white", "weiß"},
                                                   {"black", "schwarz"},
                                                   {"wet", "nass"},
                                                   {"beautiful", "schön"},
                                                   {"heavy", "schwer"},
                                                   {"strange", "seltsam"}});
constexpr auto verbs = std::to_array<Verb>({{"sees", "see", "sieht", "sehen"},
                                            {"finds", "find", "findet", "finden"},
                                            {"buys", "buy", "kauft", "kaufen"},
                                            {"carries", "carry", "trägt", "tragen"},
                                            {"hides", "hide", "versteckt", "verstecken"},
                                            {"paints", "paint", "malt", "malen"},
                                            {"loses", "lose", "verliert", "verlieren"}});
constexpr auto places = std::to_array<Phrase>({{"", ""},
                                               {"", ""},
                                               {" in the garden", " im Garten"},
                                               {" in the kitchen", " in der Küche"},
                                               {" at the market", " auf dem Markt"},
                                               {" behind the house", " hinter dem Haus"}});

// German articles and adjective endings, by definiteness, case (nominative or accusative) and gender.
struct Inflection {
  std::string_view article;
  std::string_view ending;
};
constexpr std::array<Inflection, 12> inflections{{{"ein", "er"},
                                                  {"eine", "e"},
                                                  {"ein", "es"},  //
                                                  {"einen", "en"},
                                                  {"eine", "e"},
                                                  {"ein", "es"},  //
                                                  {"der", "e"},
                                                  {"die", "e"},
                                                  {"das", "e"},  //
                                                  {"den", "en"},
                                                  {"die", "e"},
                                                  {"das", "e"}}};

class Writer {
 public:
  // The sentence's forms move the German verb about, so word-for-word translation fails.
  TextPair sentence() {
    const TextPair who = noun_phrase(pick(actors), false);
    const TextPair what = noun_phrase(pick(things), true);
    const Verb& verb = pick(verbs);
    const Phrase& where = pick(places);
    constexpr auto forms =
        std::to_array<Phrase>({{"{0} {1} {3}{4}.", "{0} {1} {3}{4}."},
                               {"{0} wants to {2} {3}{4}.", "{0} will {3}{4} {2}."},
                               {"today {0} {1} {3}{4}.", "heute {1} {0} {3}{4}."},
                               {"can {0} {2} {3}{4}?", "kann {0} {3}{4} {2}?"},
                               {"I know that {0} {1} {3}{4}.", "ich weiß, dass {0} {3}{4} {1}."}});
    const Phrase& form = pick(forms);
    return {fill(form.english, who.source, verb.present, verb.plain, what.source, where.english),
            fill(form.german, who.target, verb.german_present, verb.german_plain, what.target, where.german)};
  }

 private:
  size_t draw(size_t count) { return random_bits(0, Stream::example, draws_++) % count; }

  template <class Item, size_t Count>
  const Item& pick(const std::array<Item, Count>& items) {
    return items[draw(Count)];
  }

  static std::string fill(std::string_view form, const auto&... parts) {
    std::string text = fmt::format(fmt::runtime(form), parts...);
    text[0] = static_cast<char>(std::toupper(text[0]));
    return text;
  }

  TextPair noun_phrase(const Noun& noun, bool accusative) {
    const size_t definite = draw(2);
    const Inflection& inflection = inflections[6 * definite + (accusative ? 3 : 0) + noun.gender];
    TextPair phrase{definite == 1 ? "the " : "a ", fmt::format("{} ", inflection.article)};
    if (draw(2) == 1) {
      const Phrase& adjective = pick(adjectives);
      phrase.source += fmt::format("{} ", adjective.english);
      phrase.target += fmt::format("{}{} ", adjective.german, inflection.ending);
    }
    phrase.source += noun.english;
    phrase.target += noun.german;
    return phrase;
  }

  uint64_t draws_ = 0;
};

}  // namespace

PairFiles write_example_pairs(const fs::path& folder) {
  Writer writer;
  TextPair text;
  for (int line = 0; line < 20'000; ++line) {
    const TextPair pair = writer.sentence();
    text.source += pair.source + '\n';
    text.target += pair.target + '\n';
  }
  fs::create_directories(folder);
  PairFiles files{folder / "example.en", folder / "example.de"};
  write_file(files.source, text.source);
  write_file(files.target, text.target);
  return files;
}

}  // namespace headroom::data
