#include "train/metrics.h"

#include <cmath>
#include <fstream>

#include "runtime/log.h"

namespace headroom::train {

Metrics::Metrics(const fs::path& run, int64_t kept_bytes, std::string_view item_name, int64_t print_every)
    : file_(run / "metrics.jsonl", File::Mode::append),
      events_(run),
      item_name_(item_name),
      print_every_(print_every) {
  fs::resize_file(file_.path(), std::min(kept_bytes, file_.size()));
  std::ifstream kept(file_.path());
  for (std::string line; std::getline(kept, line);) events_.add(line);
}

void Metrics::write(std::string_view line) {
  file_.write(line);
  events_.add(line);
}

void Metrics::add(const UpdateRecord& update, int64_t last_step, double time_left) {
  const std::string norm =
      std::isfinite(update.gradient_norm) ? fmt::format("{:.6g}", update.gradient_norm) : "null";
  write(
      fmt::format(R"({{"step":{},"loss":{},"lr":{},"grad_norm":{},"items":{},"seconds":{:.6f},"memory":{}}})"
                  "\n",
                  update.step, update.loss, update.lr, norm, update.items, update.seconds, update.memory));

  // The first update pays for warming up, so the second replaces it.
  const double weight = 1.0 / static_cast<double>(std::clamp<int64_t>(seen_++, 1, 20));
  loss_ = std::lerp(loss_, update.loss, weight);
  seconds_ = std::lerp(seconds_, update.seconds, weight);
  items_ = std::lerp(items_, static_cast<double>(update.items), weight);
  const double steps_time = seconds_ * static_cast<double>(last_step - update.step);
  const std::string total = last_step < Schedule::endless ? "/" + format_count(last_step) : "";
  const std::string progress = fmt::format(
      "step {}{}  loss {:.3f}  {} {}/s  memory {}  {} left", format_count(update.step), total, loss_,
      format_count(std::llround(items_ / seconds_)), item_name_, format_bytes(update.memory),
      format_seconds(std::max(0.0, std::min(steps_time, time_left))));
  if (print_every_ == 0) return show_status(progress);
  if (update.step % print_every_ == 0) log_line(progress);
}

int64_t Metrics::sync() {
  file_.sync();
  return file_.size();
}

std::string Metrics::line_of(const Score& validation) {
  std::string line = fmt::format(R"({{"step":{},"val_loss":{})", validation.step, validation.loss);
  for (const auto& [name, value] : validation.others) line += fmt::format(R"(,"{}":{})", name, value);
  return line + "}\n";
}

}  // namespace headroom::train
