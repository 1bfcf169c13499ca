#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace headroom::decode {

// Passes streamed text on up to the first stop text, holding back whatever may yet turn out to start one.
class StopFilter {
 public:
  explicit StopFilter(std::vector<std::string> stops) : stops_(std::move(stops)) { std::erase(stops_, ""); }

  std::string push(std::string_view text) {
    if (stopped_) return "";
    held_ += text;
    size_t end = std::string::npos;
    for (const std::string& stop : stops_) end = std::min(end, held_.find(stop));
    stopped_ = end != std::string::npos;
    if (stopped_) return std::exchange(held_, "").substr(0, end);

    const auto may_start = [&](const std::string& stop) {
      return stop.starts_with(std::string_view(held_).substr(end));
    };
    for (end = 0; end < held_.size() && std::ranges::none_of(stops_, may_start);) ++end;
    return std::exchange(held_, held_.substr(end)).substr(0, end);
  }

  std::string finish() { return std::exchange(held_, ""); }
  [[nodiscard]] bool stopped() const { return stopped_; }

 private:
  std::vector<std::string> stops_;
  std::string held_;
  bool stopped_ = false;
};

}  // namespace headroom::decode
