#include "report/page.h"

#include <fstream>
#include <map>

#include "report/html.h"
#include "report/plot.h"
#include "report/scores.h"
#include "runtime/json.h"
#include "runtime/log.h"

namespace headroom::report {
namespace {

// The policy lets no script run and nothing be fetched.
constexpr std::string_view head = R"(<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<style>
:root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif }
body { max-width: 62rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { margin-bottom: 0 } h2 { margin-top: 2rem } h3 { margin-bottom: .3rem; font-size: 1rem } figure { margin: 0 }
pre { white-space: pre-wrap; background: #8882; padding: .7rem; margin: 0; border-radius: 4px }
.plots, .pictures { display: grid; gap: 1.2rem; grid-template-columns: repeat(auto-fill, minmax(min(24rem, 100%), 1fr)) }
.pictures { grid-template-columns: repeat(auto-fill, minmax(9rem, 1fr)) } img { width: 100% }
figcaption span { margin-left: .6rem; white-space: nowrap } small { opacity: .7 }
text { font-size: 11px; fill: currentColor; opacity: .7 } .grid { stroke: #8884 }
polyline { fill: none; stroke: currentColor; stroke-width: 1.5 } circle { fill: currentColor }
.c0 { color: #2882dc } .c1 { color: #e6641e } .c2 { color: #2a9d58 } .c3 { color: #a05ad2 }
table { border-collapse: collapse } td, th { padding: .2rem .45rem; border-bottom: 1px solid #8883 }
.wide { overflow-x: auto } .matrix { text-align: right; white-space: nowrap } .name, .texts { text-align: left }
</style>
)";

// A crash may have damaged a line, which is passed over.
void for_each_record(const fs::path& path, const std::function<void(const Json&)>& visit) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    try {
      visit(Json::parse(unless_too_deep(line, path)));
    } catch (const Json::exception&) {
      continue;
    }
  }
}

struct History {
  explicit History(const fs::path& run) {
    for_each_record(run / "metrics.jsonl", [&](const Json& record) {
      step = record.at("step");
      const auto add = [&](Curve& curve, double value) { curve.add(static_cast<double>(step), value); };
      if (record.contains("val_loss")) {
        for (const auto& [name, value] : record.items()) {
          if (name != "step" && value.is_number()) add(name == "val_loss" ? validation : scores[name], value);
        }
        return;
      }
      const double taken = record.value("seconds", 0.0);
      seconds += taken;
      add(loss, record.value("loss", 0.0));
      add(rate, record.value("lr", 0.0));
      add(speed, record.value("items", 0.0) / taken);
      add(memory, record.value("memory", 0.0) / (1 << 20));
    });
  }

  [[nodiscard]] std::string plots() const {
    std::vector<Line> score_lines;
    score_lines.reserve(scores.size());
    for (const auto& [name, curve] : scores) score_lines.push_back({name, curve.points()});
    return R"(<div class="plots">)" +
           plot("Loss", {{"training", loss.points()}, {"validation", validation.points()}}) +
           plot("Validation scores", score_lines) + plot("Learning rate", {{"", rate.points()}}) +
           plot("Speed, items a second", {{"", speed.points()}}) +
           plot("Peak memory, MiB", {{"", memory.points()}}) + "</div>\n";
  }

  int64_t step = 0;
  double seconds = 0;
  Curve loss, validation, rate, speed, memory;
  std::map<std::string, Curve> scores;
};

std::string samples(const fs::path& run, int64_t last_step) {
  constexpr size_t shown = 5;
  std::map<int64_t, std::string, std::greater<>> latest;
  for_each_record(run / "samples.jsonl", [&](const Json& record) {
    if (const int64_t step = record.at("step"); step <= last_step) latest[step] = record.value("text", "");
    if (latest.size() > shown) latest.erase(std::prev(latest.end()));
  });
  std::string html = latest.empty() ? "" : "<h2>Samples</h2>";
  for (const auto& [step, text] : latest)
    html += fmt::format("<h3>Step {}</h3><pre>{}</pre>\n", format_count(step), escaped(text));
  return html;
}

std::string listing(std::string_view title, const fs::path& file) {
  return fs::exists(file) ? fmt::format("<h2>{}</h2><pre>{}</pre>\n", title, escaped(read_file(file))) : "";
}

// `notice` is HTML.
void write(const fs::path& run, Stage stage, std::string_view notice) {
  const History history(run);
  const bool training = stage == Stage::training;
  std::string html(head);
  if (training) html += R"(<meta http-equiv="refresh" content="10">)";
  html += fmt::format("<title>{0}</title><h1>{0}</h1><p>{1} step {2}, after {3} of updates</p>{4}\n",
                      escaped(fs::canonical(run).filename().string()), training ? "Training, at" : "Ended at",
                      format_count(history.step), format_seconds(history.seconds), notice);
  html += history.plots() + (stage == Stage::scored ? scores_section(run) : "") + samples(run, history.step);
  write_file(run / "report.html",
             html + listing("Memory plan", run / "plan.txt") + listing("Settings", run / "run.toml"));
}

}  // namespace

void write_page(const fs::path& run, Stage stage) { write(run, stage, ""); }

void write_failure(const fs::path& run, std::string_view message) {
  try {
    write(run, Stage::stopped, fmt::format("<pre>error: {}</pre>", escaped(message)));
  } catch (const std::exception& error) {
    log("warning: the report is out of date: {}", error.what());
  }
}

void add_sample(const fs::path& run, int64_t step, const std::string& text) {
  const Json record{{"step", step}, {"text", text}};
  File(run / "samples.jsonl", File::Mode::append)
      .write(record.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n");
}

}  // namespace headroom::report
