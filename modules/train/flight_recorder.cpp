#include "train/flight_recorder.h"

#include <unistd.h>

#include <condition_variable>
#include <csignal>

#include "runtime/host.h"
#include "runtime/interrupt.h"
#include "runtime/nvidia_driver.h"

namespace headroom::train {
namespace {

constexpr size_t readings_kept = 5;

std::atomic<const File*> current = nullptr;

void record_crash(int signal) {
  const std::array digits{signal < 10 ? ' ' : static_cast<char>('0' + signal / 10),
                          static_cast<char>('0' + signal % 10)};
  if (const File* file = current.exchange(nullptr))
    std::ignore =
        pwrite(file->descriptor(), digits.data(), digits.size(), FlightRecord::signal_prefix.size());
  raise(signal);  // the handler has been reset
}

void remove_record() {
  if (const File* file = current.exchange(nullptr)) unlink(file->path().c_str());
}

void watch_for_ends() {
  struct sigaction action{};
  action.sa_handler = record_crash;
  action.sa_flags = SA_RESETHAND;
  for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT}) sigaction(signal, &action, nullptr);
  std::at_quick_exit(remove_record);
}

}  // namespace

FlightRecorder::FlightRecorder(const fs::path& path, const std::vector<int>& gpus, std::string doing)
    : file_(path, File::Mode::create),
      note_(std::move(doing), 0),
      record_{.host = host_name(), .boot_id = boot_id(), .on_gpu = !gpus.empty()} {
  for (const int gpu : gpus) cards_.push_back(probe_gpu(gpu).bus_id);
  static std::once_flag once;
  std::call_once(once, watch_for_ends);
  current = &file_;
  write();
  fsync(File(fs::absolute(path).parent_path(), File::Mode::read).descriptor());
  writer_ = std::jthread([this](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any sleep;
    while (!sleep.wait_for(lock, stop, std::chrono::seconds(1), [&] { return stop.stop_requested(); }))
      write();
  });
}

FlightRecorder::~FlightRecorder() { remove_record(); }

void FlightRecorder::note(std::string doing, int64_t step) {
  const std::lock_guard lock(noting_);
  note_ = {std::move(doing), step};
}

void FlightRecorder::write() {
  const std::lock_guard lock(writing_);
  {
    const std::lock_guard note_lock(noting_);
    std::tie(record_.doing, record_.step) = note_;
  }
  record_.time = std::time(nullptr);
  record_.interrupted = pending_interrupt();
  record_.resident = host_memory_resident();
  record_.memory_left = std::max<int64_t>(0, host_memory_left());
  record_.out_of_memory_kills = out_of_memory_kills();
  std::vector<CardReading> readings;
  for (const std::string& card : cards_) {
    if (const auto reading = read_card(card)) readings.push_back(*reading);
  }
  if (!readings.empty()) record_.readings.push_back(readings);
  if (record_.readings.size() > readings_kept) record_.readings.erase(record_.readings.begin());

  // In place, so it needs no room on a full disk. A failure costs only the record, and must not stop the run.
  std::string text = record_.text();
  text.resize(length_ = std::max(length_, text.size()), ' ');
  if (current != nullptr && pwrite(file_.descriptor(), text.data(), text.size(), 0) > 0)
    fdatasync(file_.descriptor());
}

}  // namespace headroom::train
