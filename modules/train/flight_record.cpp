#include "train/flight_record.h"

#include <fmt/chrono.h>

#include <cstring>

#include "runtime/host.h"
#include "runtime/json.h"
#include "runtime/log.h"

namespace headroom {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CardReading, bus_id, watts, watts_limit, lowest_watts_limit, celsius,
                                   megahertz, percent_busy, throttles)

namespace train {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FlightRecord, signal, interrupted, host, boot_id, time, doing, step,
                                   on_gpu, resident, memory_left, out_of_memory_kills, readings)

namespace {

bool any_reading(const FlightRecord& record, const std::function<bool(const CardReading&)>& test) {
  return std::ranges::any_of(record.readings,
                             [&](const auto& cards) { return std::ranges::any_of(cards, test); });
}

// A supply trips within milliseconds of the load's arrival, so there may be no reading of it.
bool was_under_load(const FlightRecord& record) {
  const auto busy = [](const CardReading& card) {
    return card.percent_busy >= 50 || card.watts > card.watts_limit / 2;
  };
  return record.on_gpu && (record.readings.size() < 3 || any_reading(record, busy));
}

Verdict explain_restart(const FlightRecord& record) {
  std::string text = "The computer has restarted since, without a clean shutdown.";
  if (!was_under_load(record))
    return {text +
            " If it switched off by itself, check its cooling and its power supply or battery; --gentle "
            "lowers the load."};
  text +=
      " That happened under load, so suspect the power supply: a GPU's brief peaks can trip one that is "
      "small or old. Give each of the card's sockets its own cable.";
  const auto hot = [](const CardReading& card) {
    return card.celsius >= 88 || std::ranges::contains(card.throttles, "overheating");
  };
  if (any_reading(record, hot)) text += " The card was also very hot: clean its fans, and give it air.";
  for (const CardReading& card :
       record.readings.empty() ? std::vector<CardReading>() : record.readings.back()) {
    const int watts = std::max(card.lowest_watts_limit, static_cast<int>(card.watts_limit * int64_t{7} / 10));
    if (watts < card.watts_limit)
      text += fmt::format(
          "\nTo lower the card's power limit until the next restart: sudo nvidia-smi -i {} -pl {}",
          card.bus_id, watts);
  }
  return {text, true};
}

Verdict find_cause(const FlightRecord& record) {
  if (record.signal != 0) {
    return {
        fmt::format("It crashed with signal {} ({}). Try --kernels reference, and report it with the output "
                    "of headroom-doctor --json.",
                    record.signal, strsignal(record.signal))};
  }
  if (record.interrupted != 0)
    return {
        "It had been asked to stop, and was ended before it had saved. Give it longer, or lower "
        "--save-interval."};
  if (record.boot_id != boot_id()) {
    if (record.host == host_name()) return explain_restart(record);
    return {fmt::format(
        "That was on another computer or in another container ({}), so the cause cannot be told from here.",
        record.host)};
  }
  if (out_of_memory_kills() > record.out_of_memory_kills || record.memory_left < (256 << 20)) {
    return {fmt::format(
        "It was most likely killed for want of memory. Close other programs, or give a --memory below {}MiB.",
        record.resident >> 20)};
  }
  return {
      "It was killed from outside, as by kill -9 or a job's time limit: the computer has not restarted, and "
      "memory did not run out."};
}

}  // namespace

std::string FlightRecord::text() const {
  nlohmann::json json = *this;
  json.erase("signal");
  return fmt::format("{}{:2},{}\n", signal_prefix, signal,
                     json.dump(-1, ' ', false, Json::error_handler_t::replace).substr(1));
}

std::optional<Verdict> explain_unclean_end(const fs::path& path) {
  if (!fs::exists(path)) return {};
  FlightRecord record;
  try {
    record = read_json(path, [](const nlohmann::json& json) { return json.get<FlightRecord>(); });
  } catch (const BadInput&) {
    return Verdict{"The last run ended uncleanly, and its record was cut short."};
  }
  Verdict verdict = find_cause(record);
  verdict.text = fmt::format(
      "The last run ended uncleanly at {:%F %T} UTC, while {}{}.\n{}\nLast readings: it held {} of memory, "
      "with {} left",
      std::chrono::sys_seconds(std::chrono::seconds(record.time)), record.doing,
      record.step > 0 ? " at step " + format_count(record.step) : "", verdict.text,
      format_bytes(record.resident), format_bytes(record.memory_left));
  for (size_t i = 0; i < record.readings.size(); ++i) {
    for (const CardReading& card : record.readings[i])
      verdict.text += fmt::format("\n  {} s before, GPU {}: {}", record.readings.size() - 1 - i, card.bus_id,
                                  card.describe());
  }
  return verdict;
}

}  // namespace train
}  // namespace headroom
