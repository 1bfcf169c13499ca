#include "tasks/nlu/interpreter.h"

#include <numeric>

#include "formats/safetensors.h"
#include "runtime/error.h"

namespace headroom::tasks {
namespace {

static_assert(data::max_utterance_tokens <= nn::SinusoidEmbedding::places);

models::DietConfig network_config(const NluConfig& config, double dropout) {
  const auto [width, layers, heads] = config.sizes;
  if (width % 2 != 0) throw BadInput("--width must be even, and {} is not", width);
  const data::FeatureNames& names = config.featurizer.names();
  models::DietConfig network{.width = width,
                             .layers = layers,
                             .heads = heads,
                             .dropout = dropout,
                             .token_features = std::ssize(names.singles),
                             .all_features = std::ssize(names.singles) + std::ssize(names.pairs),
                             .intents = std::ssize(config.labels.intents),
                             .tags = ops::begin_tag(std::ssize(config.labels.types))};
  for (const auto& values : config.labels.values) network.attributes.push_back(std::ssize(values));
  return network;
}

}  // namespace

Interpreter::Interpreter(NluConfig settings, double dropout)
    : config(std::move(settings)), network(parameters, network_config(config, dropout)) {}

void Interpreter::load_weights(const fs::path& folder) {
  const auto files = formats::TensorFiles::of_model(folder);
  files.refuse_extra_layer(fmt::format("h.{}.ln_1.weight", config.sizes.layers));
  for (const auto& entry : parameters.entries()) files.read(entry.spec.name, entry.parameter.value);
  parameters.refresh_copies();
}

void Interpreter::save(const fs::path& folder) const {
  config.write(folder);
  std::map<std::string, at::Tensor> tensors;
  for (const auto& entry : parameters.entries()) tensors[entry.spec.name] = entry.parameter.value;
  formats::write_tensors(folder / "model.safetensors", tensors);
}

std::vector<std::string> Interpreter::row_names(const std::string& parameter) const {
  const Labels& labels = config.labels;
  if (parameter.starts_with("intents.")) return labels.intents;
  if (parameter.starts_with("attributes.")) return labels.values.at(std::stoi(parameter.substr(11)));
  std::vector<std::string> names;
  if (parameter.starts_with("features.")) {
    const auto& [singles, pairs] = config.featurizer.names();
    names = singles;
    if (parameter == "features.utterances") names.insert(names.end(), pairs.begin(), pairs.end());
  } else if (parameter.starts_with("tags.") || parameter == "transitions") {
    names = {"O"};
    for (const std::string& type : labels.types) names.insert(names.end(), {"B-" + type, "I-" + type});
  }
  return names;
}

void Interpreter::adopt_weights(const fs::path& folder) {
  const Interpreter other(NluConfig::read(folder));
  const auto files = formats::TensorFiles::of_model(folder);
  for (size_t i = 0; i < parameters.entries().size(); ++i) {
    const std::string& name = parameters.entries()[i].spec.name;
    const at::Tensor& value = parameters.entries()[i].parameter.value;
    const std::vector<std::string> ours = row_names(name), theirs = other.row_names(name);
    if (ours == theirs) {
      files.read(name, value);
      continue;
    }
    std::unordered_map<std::string_view, int32_t> their_rows;
    for (int32_t row = 0; row < std::ssize(theirs); ++row) their_rows[theirs[row]] = row;
    std::vector<int32_t> to, from;
    for (int32_t row = 0; row < std::ssize(ours); ++row) {
      if (!their_rows.contains(ours[row])) continue;
      to.push_back(row);
      from.push_back(their_rows[ours[row]]);
    }
    const auto rows = [&](const std::vector<int32_t>& list) {
      return ops::int_tensor(list).to(value.device(), at::kLong);
    };
    const at::Tensor learnt = value.new_empty(other.parameters.entries().at(i).spec.shape);
    files.read(name, learnt);
    at::Tensor kept = learnt.index_select(0, rows(from));
    if (name == "transitions")
      kept = value.index_select(0, rows(to)).index_copy_(1, rows(to), kept.index_select(1, rows(from)));
    value.index_copy_(0, rows(to), kept);
  }
  parameters.refresh_copies();
}

// Its role and group are the likeliest of those that training met with its type.
FoundEntity Interpreter::entity_at(const models::DietOutput& output, int64_t first, int64_t end) const {
  const Labels& labels = config.labels;
  const std::string& type = labels.types[(output.paths.tags[first] - 1) / 2];
  FoundEntity best{};
  double best_score = -1;
  for (auto kind = labels.kinds.lower_bound({type}); kind != labels.kinds.end() && kind->type == type;
       ++kind) {
    FoundEntity entity{{.kind = *kind}};
    double score = 0;
    for (size_t i = 0; i < attributes.size(); ++i) {
      const auto chances = output.attributes[i].accessor<float, 2>();
      const int32_t value = index_in(labels.values[i], *kind.*attributes[i].member);
      for (int64_t row = first; row < end; ++row) entity.attribute_confidences[i] += chances[row][value];
      score += entity.attribute_confidences[i] /= static_cast<double>(end - first);
    }
    if (score <= best_score) continue;
    best = entity;
    best_score = score;
  }
  const auto probabilities = output.paths.probabilities.begin();
  best.confidence = *std::min_element(probabilities + first, probabilities + end);
  return best;
}

std::vector<Reading> Interpreter::read(const ops::Context& context, const train::Batch& batch) const {
  const models::DietOutput output = network.predict(context, UtterancePacker::input(batch));
  const ops::Packing& packing = batch.packings[0];
  const std::vector<int32_t>& tags = output.paths.tags;
  std::vector<Reading> readings(packing.count());
  for (int64_t i = 0; i < packing.count(); ++i) {
    Reading& reading = readings[i];
    const float* confidences = output.intents.data_ptr<float>() + i * output.intents.size(1);
    reading.confidences.assign(confidences, confidences + output.intents.size(1));
    reading.intent =
        static_cast<int32_t>(std::ranges::max_element(reading.confidences) - reading.confidences.begin());
    const int64_t start = packing.host_offsets[i];
    for (int64_t first = start, end = start + 1; first < packing.end(i); first = end++) {
      if (tags[first] == 0) continue;
      while (end < packing.end(i) && tags[end] == tags[first] + 1) ++end;
      reading.entities.emplace_back(entity_at(output, first, end)).tokens = {
          static_cast<size_t>(first - start), static_cast<size_t>(end - start)};
    }
  }
  return readings;
}

std::vector<Reading> Interpreter::read(const ops::Context& context,
                                       std::span<const data::Utterance> utterances) const {
  constexpr size_t tokens_at_once = 512;
  const at::Device device = parameters.flat().value.device();
  std::vector<Reading> readings(utterances.size());
  for (size_t next = 0; next < utterances.size();) {
    UtterancePacker packer;
    std::vector<size_t> packed;
    for (size_t tokens = 0; next < utterances.size() && tokens < tokens_at_once; ++next) {
      if (utterances[next].tokens.empty()) continue;
      tokens += utterances[next].tokens.size();
      const auto features = config.featurizer(utterances[next]);
      packer.add(features);
      packed.push_back(next);
    }
    if (packed.empty()) break;
    std::vector<Reading> some = read(context, packer.packed().to(device));
    for (size_t i = 0; i < packed.size(); ++i) {
      if (!std::isfinite(some[i].confidences[0]))
        throw Failure(
            "the model's output is not a finite number: its weights are damaged, or need --precision fp32");
      readings[packed[i]] = std::move(some[i]);
    }
  }
  return readings;
}

}  // namespace headroom::tasks
