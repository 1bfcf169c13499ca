#pragma once

// What a program was doing a moment ago, and what to make of that if it never ended.

#include <optional>

#include "runtime/files.h"
#include "runtime/nvml.h"

namespace headroom::train {

struct FlightRecord {
  int signal = 0;       // that crashed it
  int interrupted = 0;  // the signal that had asked it to stop
  std::string host, boot_id;
  int64_t time = 0;  // Unix's
  std::string doing;
  int64_t step = 0;  // 0 where there are none
  bool on_gpu = false;
  int64_t resident = 0, memory_left = 0;  // on the host, in bytes
  int64_t out_of_memory_kills = 0;
  std::vector<std::vector<CardReading>> readings;  // a second apart, oldest first; then by card

  // JSON that starts with `signal_prefix` and two characters for the signal, so a handler can fill those in.
  [[nodiscard]] std::string text() const;
  static constexpr std::string_view signal_prefix = R"({"signal":)";
};

struct Verdict {
  std::string text;
  bool suspects_power = false;  // of the supply, under a GPU's load
};

// Explains the record that an unclean end has left; nothing if there is no such file.
std::optional<Verdict> explain_unclean_end(const fs::path& record);

}  // namespace headroom::train
