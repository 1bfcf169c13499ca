#include "data/example_intents.h"

#include <fmt/format.h>

#include <array>
#include <set>
#include <vector>

#include "runtime/random.h"

namespace headroom::data {
namespace {

constexpr std::array cities{"Oslo",  "Lisbon", "New York", "Cape Town", "Nairobi", "Lima",
                            "Hanoi", "Prague", "San Jose", "Dublin",    "Kyoto",   "Zürich",
                            "Quito", "Mumbai", "Sydney",   "NYC"};
constexpr std::array days{"today",     "tomorrow",    "tonight",      "Monday",        "Friday",
                          "next week", "next Sunday", "this weekend", "the 3rd of May"};
constexpr std::array openings{"", "", "", "please ", "hi, ", "ok ", "now "};

struct Intent {
  const char* name;
  std::vector<const char*> patterns;
};

std::vector<Intent> intents() {
  return {
      {"greet",
       {"hello", "hi there", "good morning", "hey", "good evening!", "hello, is anyone there?", "hi"}},
      {"goodbye", {"bye", "goodbye", "see you later", "that is all, bye", "good night", "I have to go"}},
      {"thank", {"thanks", "thank you", "thanks a lot!", "that helped, thank you", "many thanks", "cheers"}},
      {"book_trip",
       {"book a flight from {from} to {to}", "I need a ticket to {to} for {day}",
        "get me to {to} from {from}", "I want to travel from {from} {day}",
        "find a train from {from} to {to} {day}", "can I fly to {to}?"}},
      {"cancel_trip",
       {"cancel booking {code}", "I no longer want to go to {to}", "call off my trip {day}",
        "cancel my flight from {from}", "drop the reservation {code}", "I want a refund for {code}"}},
      {"check_booking",
       {"is booking {code} confirmed?", "when does my flight to {to} leave?", "show my trips for {day}",
        "what is the status of {code}", "is my train from {from} on time?"}},
      {"ask_weather",
       {"what is the weather in {city}?", "will it rain in {city} {day}", "is it cold in {city}",
        "do I need a coat {day}?", "show the forecast for {city} for {day}"}}};
}

}  // namespace

std::string example_intents() {
  Dice dice(random_bits(0, Stream::example));
  const auto pick = [&](const auto& list) { return list[dice.below(std::ssize(list))]; };
  const auto city_as = [&](const char* role) {
    return fmt::format(R"([{}]{{"entity": "city", "role": "{}"}})", pick(cities), role);
  };
  std::string text = "version: \"3.1\"\nnlu:\n";
  for (const Intent& intent : intents()) {
    std::set<std::string> examples;
    for (int i = 0; i < 80; ++i) {
      const std::string from = city_as("origin"), to = city_as("destination");
      const std::string city = fmt::format("[{}](city)", pick(cities)),
                        day = fmt::format("[{}](day)", pick(days));
      const std::string code = fmt::format("[{}](booking)", 100'000 + dice.below(900'000));
      const std::string opening = pick(openings);
      examples.insert(opening + fmt::format(fmt::runtime(pick(intent.patterns)), fmt::arg("from", from),
                                            fmt::arg("to", to), fmt::arg("city", city), fmt::arg("day", day),
                                            fmt::arg("code", code)));
    }
    text += fmt::format("- intent: {}\n  examples: |\n", intent.name);
    for (const std::string& example : examples) text += fmt::format("    - {}\n", example);
  }
  return text +
         "- synonym: New York\n  examples: |\n    - NYC\n- regex: booking\n  examples: |\n    - "
         "\\b\\d{6}\\b\n";
}

}  // namespace headroom::data
