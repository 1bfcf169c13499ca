#include "tasks/nlu/nlu_task.h"

#include <fmt/ranges.h>

#include "runtime/random.h"
#include "tasks/nlu/answer.h"
#include "tasks/nlu/nlu_scores.h"

namespace headroom::tasks {
namespace {

constexpr FeatureDropout feature_dropout{.words = 0.2, .features = 0.5, .bag = 0.5};
constexpr double swapped_share = 0.25;  // of entities

// A label that the model lacks adds nothing to the loss, or reads as no entity.
struct TargetLists {
  void add(const data::Utterance& example, const Labels& labels) {
    intents.push_back(index_in(labels.intents, example.intent));
    const size_t start = tags.size();
    tags.resize(start + example.tokens.size(), 0);
    for (std::vector<int32_t>& list : values) list.resize(tags.size(), -1);
    for (const auto& [tokens, kind] : example.entities) {
      const int32_t type = index_in(labels.types, kind.type);
      if (type < 0) continue;
      const size_t first = start + tokens.begin;
      std::fill_n(&tags[first], tokens.size(), ops::inside_tag(type));
      tags[first] = ops::begin_tag(type);
      for (size_t i = 0; i < attributes.size(); ++i)
        std::fill_n(&values[i][first], tokens.size(), index_in(labels.values[i], kind.*attributes[i].member));
    }
  }

  std::vector<int32_t> intents, tags;
  std::array<std::vector<int32_t>, attributes.size()> values;
};

}  // namespace

NluTask::NluTask(Interpreter& model, const NluData& data, NluTaskSpec spec)
    : model_(model), data_(data), spec_(std::move(spec)) {
  features_.reserve(data.train.size());
  for (const data::Utterance& example : data.train) {
    const Features& features = features_.emplace_back(model.config.featurizer(example));
    for (const auto& [tokens, kind] : example.entities)
      values_[{example.intent, kind.type, tokens.size()}].push_back(&features[tokens.begin]);
  }
}

train::MemoryNeed NluTask::memory_need(at::ScalarType type) const {
  size_t longest = 0, tokens = 0, features = 0;
  for (const auto* examples : {&data_.train, &data_.validation}) {
    for (const data::Utterance& example : *examples) longest = std::max(longest, example.tokens.size());
  }
  for (const Features& example : features_) {
    tokens += example.size();
    for (const data::TokenFeatures& token : example) features += 3 + token.grams.size() + token.traits.size();
  }
  const Labels& labels = model_.config.labels;
  return {.per_token = model_.network.bytes_per_token(static_cast<int64_t>(at::elementSize(type)),
                                                      static_cast<int64_t>(features / tokens)),
          .classes = std::max(
              {std::ssize(labels.intents), std::ssize(labels.values[0]), std::ssize(labels.values[1])}),
          .longest_slot = static_cast<int64_t>(longest)};
}

void NluTask::load_weights() {
  if (!spec_.weights.empty() && !spec_.adopts) return model_.load_weights(spec_.weights);
  model_.parameters.initialise(spec_.seed);
  if (spec_.adopts) model_.adopt_weights(spec_.weights);
}

double NluTask::updates_per_epoch() const {
  return static_cast<double>(data_.train.size()) / static_cast<double>(spec_.batch_size);
}

std::vector<train::Slot> NluTask::training_slots(int64_t update) const {
  const int64_t count = std::ssize(data_.train);
  std::vector<train::Slot> slots;
  for (int64_t draw = update * spec_.batch_size; draw < (update + 1) * spec_.batch_size; ++draw)
    slots.push_back(slot(permute(draw % count, count, random_bits(spec_.seed, Stream::order, draw / count))));
  return slots;
}

std::vector<train::Slot> NluTask::validation_slots() const {
  std::vector<train::Slot> slots;
  slots.reserve(data_.validation.size());
  for (int64_t i = 0; i < std::ssize(data_.validation); ++i) slots.push_back(slot(~i));
  return slots;
}

// The model then learns an entity from its surroundings as well as from its words.
NluTask::Features NluTask::with_other_values(const train::Slot& slot) const {
  const data::Utterance& original = example(slot.example);
  Features features = features_[slot.example];
  Dice dice(random_bits(slot.key, Stream::example));
  for (const auto& [tokens, kind] : original.entities) {
    if (!dice.chance(swapped_share)) continue;
    const auto& others = values_.at({original.intent, kind.type, tokens.size()});
    std::copy_n(others[dice.below(std::ssize(others))], tokens.size(), &features[tokens.begin]);
  }
  return features;
}

train::Batch NluTask::load(std::span<const train::Slot> slots) const {
  UtterancePacker packer;
  TargetLists targets;
  for (const train::Slot& slot : slots) {
    targets.add(example(slot.example), model_.config.labels);
    if (slot.example >= 0 && spec_.noisy) {
      packer.add(with_other_values(slot), feature_dropout, slot.key);
    } else {
      packer.add(model_.config.featurizer(example(slot.example)));
    }
  }
  train::Batch batch = packer.packed();
  batch.tensors.insert(batch.tensors.end(),
                       {ops::int_tensor(targets.intents), ops::int_tensor(targets.tags)});
  for (const std::vector<int32_t>& values : targets.values) batch.tensors.push_back(ops::int_tensor(values));
  return batch;
}

ops::Tensor NluTask::loss(const ops::Context& context, const train::Batch& batch) const {
  const auto targets = std::span(batch.tensors).subspan(UtterancePacker::tensor_count);
  return model_.network.loss(context, UtterancePacker::input(batch),
                             {targets[0], targets[1], targets.subspan(2)});
}

train::Statistics NluTask::evaluate(const ops::Context& context, std::span<const train::Slot> slots,
                                    const train::Batch& batch) const {
  NluCounts counts;
  const std::vector<Reading> readings = model_.read(context, batch);
  for (size_t i = 0; i < slots.size(); ++i)
    counts.add(example(slots[i].example), readings[i], model_.config.labels);
  counts.numbers.insert(counts.numbers.begin(), loss(context, batch).item<double>());
  return std::move(counts.numbers);
}

std::map<std::string, double> NluTask::scores(const train::Statistics& totals) const {
  return NluCounts(std::span(totals).subspan(1)).scores();
}

// The readings of a few examples, which are always the same ones.
std::string NluTask::sample(const ops::Context& context) const {
  const std::vector<data::Utterance>& examples = data_.validation.empty() ? data_.train : data_.validation;
  const size_t count = std::min<size_t>(8, examples.size());
  std::vector<std::string> lines;
  for (size_t i = 0; i < count; ++i) {
    const data::Utterance& chosen = examples[i * examples.size() / count];
    const Reading reading = model_.read(context, {&chosen, 1})[0];
    const std::vector<data::Entity> entities(reading.entities.begin(), reading.entities.end());
    lines.push_back(model_.config.labels.intents[reading.intent] + "\t" + with_marks(chosen, entities));
  }
  return fmt::to_string(fmt::join(lines, "\n"));
}

}  // namespace headroom::tasks
