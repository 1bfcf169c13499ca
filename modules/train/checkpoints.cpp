#include "train/checkpoints.h"

#include <set>

#include "runtime/json.h"
#include "runtime/log.h"

template <class T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(json& value, const std::optional<T>& optional) {
    value = optional ? json(*optional) : json();
  }
  static void from_json(const json& value, std::optional<T>& optional) {
    optional = value.is_null() ? std::nullopt : std::optional(value.get<T>());
  }
};

namespace headroom::train {

void to_json(nlohmann::json& json, const Plan& plan) {
  json = {{"micro_batch", plan.micro_batch},
          {"loss_rows", plan.loss_rows},
          {"recompute", plan.recompute},
          {"copies", plan.copies},
          {"packed_moments", plan.packed_moments}};
}

// Version 0.1 wrote only the first two.
void from_json(const nlohmann::json& json, Plan& plan) {
  plan = {json.at("micro_batch"), json.at("loss_rows")};
  plan.recompute = std::min(json.value("recompute", plan.recompute), ops::Recompute::all);
  plan.copies = json.value("copies", plan.copies);
  plan.packed_moments = json.value("packed_moments", plan.packed_moments);
}

void to_json(nlohmann::json& json, const Score& score) {
  json = {
      {"step", score.step}, {"loss", score.loss}, {"others", score.others}, {"validation", score.validation}};
}

// Only the last may be missing, from an older run.
void from_json(const nlohmann::json& json, Score& score) {
  score = {json.at("step"), json.at("loss"), json.at("others"), json.value("validation", "")};
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Schedule, last_step, last_held, longest_warmup)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ModelOrigin, step, validation, averaged)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(State, step, applied, seconds, loss_scale, since_overflow, schedule,
                                   length, plan, planned_for, baseline, latest, best, stale, metrics_bytes)

namespace {

// Newest first. With `drafts`, also what an interrupted save left.
std::set<fs::path, std::greater<>> list_checkpoints(const fs::path& run, bool drafts = false) {
  std::set<fs::path, std::greater<>> folders;
  std::error_code none_yet;
  for (const fs::path& folder : fs::directory_iterator(run / "checkpoints", none_yet)) {
    const std::string name = folder.filename();
    const std::string_view stem = std::string_view(name).substr(drafts && name.starts_with('.') ? 1 : 0);
    // A copy that the user has made under another name is theirs.
    const bool ours = stem.starts_with("step-") && stem.size() >= 15 &&
                      (stem.size() == 15 || stem.substr(15) == ".new" || stem.substr(15) == ".old");
    if (ours && (stem.size() == 15 || name.starts_with('.'))) folders.insert(folder);
  }
  return folders;
}

State read_verified(const fs::path& folder) {
  return read_json(folder / "state.json", [&](const nlohmann::json& json) {
    for (const auto& [name, hash] : json.at("checksums").items()) {
      if (hash_file(folder / name) != hash.get<std::string>())
        throw BadInput("{} does not match its checksum", name);
    }
    return json.get<State>();
  });
}

}  // namespace

bool has_checkpoints(const fs::path& run) { return !list_checkpoints(run).empty(); }

std::optional<Checkpoint> find_checkpoint(const fs::path& run) {
  for (const fs::path& folder : list_checkpoints(run)) {
    try {
      return Checkpoint{folder, read_verified(folder)};
    } catch (const BadInput& error) {
      log("warning: passing over the damaged checkpoint {}: {}", folder.string(), error.what());
    }
  }
  return {};
}

fs::path save_checkpoint(const fs::path& run, const State& state, const fs::path& previous, int64_t kept,
                         const std::function<void(const fs::path&)>& fill) {
  // Going first, the others make room on a disk that is nearly full. `previous` is known to be whole.
  for (int64_t older = 0; const fs::path& other : list_checkpoints(run, true)) {
    const bool earlier = other < previous && !other.filename().string().starts_with('.');
    if (other != previous && !(earlier && ++older <= kept - 2)) fs::remove_all(other);
  }
  fs::path folder = run / "checkpoints" / fmt::format("step-{:010}", state.step);
  write_folder(folder, [&](const fs::path& draft) {
    fill(draft);
    nlohmann::json json = state;
    for (const fs::path& file : fs::directory_iterator(draft))
      json["checksums"][file.filename()] = hash_file(file);
    write_json(draft / "state.json", json);
  });
  if (kept == 1 && previous != folder) fs::remove_all(previous);
  return folder;
}

std::optional<ModelOrigin> find_model_origin(const fs::path& run) {
  const fs::path file = run / "model/headroom.json";
  if (!fs::exists(file)) return {};
  return read_json(file, [](const nlohmann::json& json) { return json.get<ModelOrigin>(); });
}

void save_model(const fs::path& run, const ModelOrigin& origin,
                const std::function<void(const fs::path&)>& fill) {
  write_folder(run / "model", [&](const fs::path& draft) {
    fill(draft);
    write_json(draft / "headroom.json", nlohmann::json(origin));
  });
}

}  // namespace headroom::train
