#include "report/scores.h"

#include <yaml-cpp/binary.h>

#include "report/html.h"
#include "runtime/json.h"

namespace headroom::report {
namespace {

constexpr size_t most_classes = 30, most_errors = 30;

std::string text_of(const Json& object, const char* key) {
  return escaped(object.at(key).get<std::string>());
}

std::string matrix(std::string_view title, const Json& all) {
  std::vector<Json> classes(all.begin(), all.end());
  if (classes.size() < 2) return "";
  std::string html =
      fmt::format("<h2>{}</h2><p>A row is a true class, and a numbered column a guess.", title);
  if (classes.size() > most_classes) {
    std::ranges::stable_sort(classes, {}, [](const Json& each) {
      return std::pair(each.at("guessed").empty(), each.at("f1").get<double>());
    });
    classes.resize(most_classes);
    html += fmt::format(" These are the {} worst of {}.", most_classes, all.size());
  }
  html += R"(<div class="wide"><table class="matrix"><tr><th><th><th>Precision<th>Recall<th>F1)";
  for (size_t i = 0; i < classes.size(); ++i)
    html += fmt::format(R"(<th title="{}">{})", text_of(classes[i], "name"), i);
  for (size_t i = 0; i < classes.size(); ++i) {
    const Json& row = classes[i];
    html += fmt::format(R"(<tr><th>{}<th class="name">{})", i, text_of(row, "name"));
    for (const char* score : {"precision", "recall", "f1"})
      html += fmt::format("<td>{:.3f}", row.at(score).get<double>());
    double total = 0;
    for (const Json& count : row.at("guessed")) total += count.get<double>();
    for (size_t j = 0; j < classes.size(); ++j) {
      const double count = row.at("guessed").value(classes[j].at("name").get<std::string>(), 0.0);
      html += count == 0
                  ? "<td>"
                  : fmt::format(R"html(<td style="background:rgb({}/{:.2f})">{:.0f})html",
                                i == j ? "40 130 220" : "230 100 30", 0.12 + 0.6 * count / total, count);
    }
  }
  return html + "</table></div>\n";
}

std::string pictures(const fs::path& run, const Json& mistakes) {
  std::string html;
  for (size_t i = 0; i < mistakes.size(); ++i) {
    const fs::path file = run / "mistakes" / fmt::format("{}.png", i + 1);
    const std::string png = fs::exists(file) ? read_file(file) : "";
    html += fmt::format(
        R"(<figure><img alt="" src="data:image/png;base64,{}"><figcaption><b>{}</b>, taken for {} ({:.0f}%)<br><small>{}</small></figcaption></figure>)",
        YAML::EncodeBase64(reinterpret_cast<const unsigned char*>(png.data()), png.size()),
        text_of(mistakes[i], "label"), text_of(mistakes[i], "guess"),
        100 * mistakes[i].at("probability").get<double>(), text_of(mistakes[i], "file"));
  }
  return html.empty() ? "" : R"(<h2>The worst mistakes</h2><div class="pictures">)" + html + "</div>\n";
}

std::string misreadings(std::vector<Json> errors) {
  if (errors.empty()) return "";
  std::ranges::stable_sort(errors, std::greater(),
                           [](const Json& error) { return error.at("confidence").get<double>(); });
  errors.resize(std::min(errors.size(), most_errors));
  std::string html =
      R"(<h2>The surest mistakes</h2><table class="texts"><tr><th>Labelled<th>Read as<th>Where)";
  for (const Json& error : errors) {
    html += fmt::format("<tr><td><b>{}</b><br>{}<td><b>{}</b><br>{}<td><small>{}</small>",
                        text_of(error, "intent"), text_of(error, "text"), text_of(error, "guessed_intent"),
                        text_of(error, "guessed_text"), text_of(error, "place"));
  }
  return html + "</table>\n";
}

}  // namespace

std::string scores_section(const fs::path& run) {
  const fs::path path = run / "scores.json";
  if (!fs::exists(path)) return "";
  return read_json(path, [&](const Json& scores) {
    std::string html;
    for (const auto& [part, title] :
         {std::pair("validation", "Validation images"), {"test", "Test images"}}) {
      if (scores.contains(part)) html += matrix(title, scores.at(part).at("classes"));
    }
    if (scores.contains("intents")) {
      const std::string_view note = scores.value("held_out", true) ? "" : ", on the training examples";
      html += matrix(fmt::format("Intents{}", note), scores.at("intents")) +
              matrix(fmt::format("Entities by token{}", note), scores.at("entities"));
    }
    return html + pictures(run, scores.value("mistakes", Json::array())) +
           misreadings(scores.value("errors", std::vector<Json>()));
  });
}

}  // namespace headroom::report
