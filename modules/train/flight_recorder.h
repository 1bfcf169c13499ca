#pragma once

#include <atomic>
#include <mutex>
#include <thread>

#include "train/flight_record.h"

namespace headroom::train {

// Keeps a FlightRecord on the disk, at most a second old, and removes it at any end that the program sees
// coming. A process has one at a time.
class FlightRecorder {
 public:
  // `gpus` are the cards to read, as CUDA numbers them. The first record is on the disk when it returns.
  FlightRecorder(const fs::path& path, const std::vector<int>& gpus, std::string doing);
  ~FlightRecorder();

  // It does not wait for the disk.
  void note(std::string doing, int64_t step = 0);
  // Puts the record on the disk now.
  void write();

 private:
  File file_;
  std::vector<std::string> cards_;
  std::mutex noting_, writing_;
  std::pair<std::string, int64_t> note_;
  FlightRecord record_;
  size_t length_ = 0;
  std::jthread writer_;
};

}  // namespace headroom::train
