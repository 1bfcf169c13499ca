#include "data/example_text.h"

#include <array>
#include <map>
#include <vector>

#include "data/download.h"
#include "runtime/log.h"
#include "runtime/random.h"

namespace headroom::data {
namespace {

constexpr size_t example_bytes = 150'000;

// <name> stands for one choice of that rule.
const std::map<std::string_view, std::vector<std::string_view>> grammar{
    {"entry",
     {"WIND: <wind>. SEA: <sea>. SKY: <sky>.\nMORNING: <morning> <chore>\nAFTERNOON: <afternoon>\n"
      "NIGHT: <night>\nREMARK: <remark>\n<closing>\n\n"}},
    {"wind", {"<point>, <force>", "<point>, <force>, backing later", "<force> from the <point>"}},
    {"point", {"north", "north-east", "east", "south-east", "south", "south-west", "west", "north-west"}},
    {"force", {"light", "gentle", "fresh", "steady", "strong", "gusty", "rising", "easing"}},
    {"sea",
     {"like glass", "a long slow swell", "short and choppy", "white to the horizon", "grey and restless",
      "green over the reef", "quiet", "loud in the caves"}},
    {"sky",
     {"clear", "high thin cloud", "low and heavy", "showers, then sun", "fog until noon", "washed clean",
      "the colour of pewter", "red at dawn"}},
    {"morning",
     {"Put out the lamp at sunrise and found <birds> on <place>.", "Woke to the sound of <sound>.",
      "Took my tea to <place> and watched <vessel> <sailing>.", "The tide had left <find> below <place>.",
      "Counted <number> <animals> from <place> before breakfast.",
      "The cat was up before me, keeping an eye on <birds>."}},
    {"chore",
     {"<mended> <gear>, which <fault>.", "<mended> <gear> and then <pastime>.",
      "Meant to see to <gear>, but <pastime> instead.", "Carried <number> cans of oil up the stairs.",
      "Polished the lens until it threw rainbows on the wall."}},
    {"afternoon",
     {"Sighted <vessel> to the <point>, and watched her <sailing>. <greeting>",
      "The supply boat brought <supply> and <supply>, but no <lack>.",
      "Walked to <place> at low water and came back with <find>.",
      "A shower kept me indoors, so I <pastime>. <supper>",
      "<mended> <gear> while the light was good. <supper>",
      "Sat for an hour by <place> with <birds> for company. <supper>"}},
    {"greeting",
     {"She dipped her flag, and I waved my cap.", "Someone on deck was singing.",
      "She gave two blasts of her horn for thanks.", "I wished her a quiet passage.",
      "Her crew had hung their washing in the rigging."}},
    {"supper", {"Supper was <dish>.", "Made <dish>, and the cat approved.", "Had <dish> by the stove."}},
    {"night",
     {"Lit the lamp at dusk. <dark>", "Lit the lamp early, and <pastime> between rounds. <dark>",
      "Wound the clockwork at midnight, to the sound of <sound>.",
      "Fog came in from the <point>, so I rang the bell until <vessel> was safely past.",
      "Saw the lights of <vessel> far to the <point>. <dark>"}},
    {"dark",
     {"The stars came out by the handful.", "The moon laid a road across the water.",
      "Moths gathered at the glass like a congregation.", "Nothing to hear but <sound>.",
      "The beam went round, and the dark made way for it.",
      "The whole bay glowed green where the waves broke."}},
    {"remark",
     {"<subject> <wisdom>.", "<subject> <wisdom>, and so, I suppose, does a keeper.",
      "I begin to think that nothing is better than <dish> and the sound of <sound>.",
      "Must remember to ask the mainland for <lack>.",
      "If the weather holds, I shall see to <gear> tomorrow."}},
    {"subject",
     {"The sea", "A good lamp", "The tide", "An old boat", "The wind", "A small island", "The cat"}},
    {"wisdom",
     {"keeps its own hours", "asks for patience and little else", "always has the last word",
      "does its best work unwatched", "improves on acquaintance", "never tells the same story twice"}},
    {"closing", {"The light is burning. All is well."}},
    {"place",
     {"the gallery", "the landing", "the north ledge", "the garden wall", "the boathouse",
      "the shingle beach", "the old signal mast", "the tide pools"}},
    {"birds",
     {"a pair of puffins", "a row of cormorants", "one very wet heron", "a family of eider ducks",
      "an impudent gull", "a tired swallow", "three oystercatchers"}},
    {"animals", {"seals", "gannets", "porpoises", "terns", "rabbits", "wild geese"}},
    {"number", {"two", "three", "four", "five", "six", "seven", "nine", "eleven", "twelve"}},
    {"sound",
     {"rain on the lantern roof", "the bell buoy", "seals singing on the reef", "the kettle",
      "shingle rolling in the surf", "wind in the chimney", "geese going over"}},
    {"vessel",
     {"a herring boat", "the mail steamer", "a timber schooner", "a small red yawl", "the pilot cutter",
      "a coal barge", "a tall barque", "the island ferry"}},
    {"sailing",
     {"round the point", "beat up against the tide", "run for the harbour", "slip into the haze",
      "stand well clear of the rocks", "shake out her sails"}},
    {"find",
     {"a green glass float", "half an oar", "a crate of oranges", "a heap of good driftwood",
      "a bottle with no message", "a coil of sound rope", "one left boot"}},
    {"mended", {"Mended", "Cleaned", "Painted", "Oiled", "Took apart", "Inspected", "Made peace with"}},
    {"gear",
     {"the fog bell", "the weather vane", "the rain gauge", "the boat winch", "the stair rail",
      "the storm shutters", "the hen house door", "the water pump"}},
    {"fault",
     {"had been complaining all week", "the last gale had shaken loose", "the salt had got into",
      "should now see out the year", "needed less than I had feared"}},
    {"pastime",
     {"wrote a long letter home", "read a chapter of the almanac", "darned my socks", "practised the fiddle",
      "worked on the model ship", "sketched the headland", "baked bread"}},
    {"supply",
     {"a sack of flour", "new wicks", "a bundle of letters", "a wheel of cheese", "last month's papers",
      "a jar of marmalade", "seed potatoes", "a tin of ginger biscuits"}},
    {"lack", {"tea", "candles", "soap", "ink", "onions", "fiddle strings", "matches"}},
    {"dish",
     {"fried mackerel", "barley soup", "potatoes and butter", "crab on toast", "pancakes",
      "a stew of whatever was left", "porridge with honey"}},
};

// `draws` counts the choices made so far.
std::string expand(std::string_view rule, uint64_t& draws) {
  std::string text = fmt::format("<{}>", rule);
  for (size_t open = 0; (open = text.find('<', open)) != std::string::npos;) {
    const size_t close = text.find('>', open);
    const auto& choices = grammar.at(std::string_view(text).substr(open + 1, close - open - 1));
    text.replace(open, close - open + 1, choices[random_bits(0, Stream::example, draws++) % choices.size()]);
  }
  return text;
}

}  // namespace

void fetch_shakespeare(const fs::path& destination) {
  const std::string url =
      "https://raw.githubusercontent.com/karpathy/char-rnn/master/data/tinyshakespeare/input.txt";
  log("Downloading Tiny Shakespeare (1.1 MB) from {}", url);
  download(url, "86c4e6aa9db7c042ec79f339dcb96d42b0075e16b8fc2e86bf0ca57e2dc565ed", destination);
}

std::string example_text() {
  constexpr std::array weekdays{"Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"};
  std::string text;
  uint64_t draws = 0;
  for (size_t day = 0; text.size() < example_bytes; ++day) {
    text += fmt::format("== KEEPER'S LOG, DAY {}, {} ==\n", day + 1, weekdays[day % weekdays.size()]);
    text += expand("entry", draws);
  }
  return text;
}

}  // namespace headroom::data
