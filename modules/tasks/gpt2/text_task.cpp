#include "tasks/gpt2/text_task.h"

#include "data/utf8.h"
#include "formats/hub.h"
#include "runtime/random.h"

namespace headroom::tasks {

TextTask::TextTask(LanguageModel& model, const data::TokenCorpus& corpus, TextTaskSpec spec)
    : model_(model),
      corpus_(corpus),
      spec_(std::move(spec)),
      targets_(corpus.size() - spec_.held_out - 1),
      window_(std::min(spec_.context, targets_)),
      windows_((targets_ + window_ - 1) / window_) {}

train::MemoryNeed TextTask::memory_need(at::ScalarType type) const {
  const models::Gpt2Config& config = model_.network.config();
  auto need = train::MemoryNeed::of(model_.network, type, config.vocabulary,
                                    std::max(window_, std::min(spec_.context, spec_.held_out)));
  // A sample's keys and values.
  need.decoding =
      static_cast<int64_t>(at::elementSize(type)) * config.layers * config.positions * 2 * config.width;
  need.attention_width = config.layers * config.width / 2;
  return need;
}

void TextTask::export_model(const fs::path& folder) const {
  model_.save(folder);
  model_.save_adapters(folder, spec_.base);
}

void TextTask::load_weights() {
  if (spec_.weights.empty()) return model_.parameters.initialise(spec_.seed);
  model_.load_weights(formats::find_model(spec_.weights));
}

double TextTask::updates_per_epoch() const {
  return static_cast<double>(windows_) / static_cast<double>(spec_.batch_size);
}

// An epoch is every window once, shuffled. After the first, the cuts between windows fall elsewhere.
std::vector<train::Slot> TextTask::training_slots(int64_t update) const {
  std::vector<train::Slot> slots;
  for (int64_t i = update * spec_.batch_size; i < (update + 1) * spec_.batch_size; ++i) {
    const int64_t epoch = i / windows_;
    const int64_t window = permute(i % windows_, windows_, random_bits(spec_.seed, Stream::order, epoch));
    const int64_t shift =
        epoch == 0
            ? 0
            : static_cast<int64_t>(random_bits(spec_.seed, Stream::shift, epoch) % window_) - window_ / 2;
    slots.push_back({std::clamp<int64_t>(window * window_ + shift, 0, targets_ - window_), window_, window_});
  }
  return slots;
}

// Each held-out token is a target once.
std::vector<train::Slot> TextTask::validation_slots() const {
  std::vector<train::Slot> slots;
  for (int64_t start = targets_; start < corpus_.size() - 1; start += spec_.context) {
    const int64_t length = std::min(spec_.context, corpus_.size() - 1 - start);
    slots.push_back({start, length, length});
  }
  return slots;
}

train::Batch TextTask::load(std::span<const train::Slot> slots) const {
  std::vector<ops::Packing::Sequence> sequences;
  std::vector<int32_t> ids, targets, window;
  for (const train::Slot& slot : slots) {
    window.resize(slot.tokens + 1);
    corpus_.copy(slot.example, window);
    ids.insert(ids.end(), window.begin(), window.end() - 1);
    targets.insert(targets.end(), window.begin() + 1, window.end());
    sequences.push_back({.length = slot.tokens, .key = slot.key});
  }
  return {{ops::Packing::of(sequences)}, {ops::int_tensor(ids), ops::int_tensor(targets)}};
}

ops::Tensor TextTask::loss(const ops::Context& context, const train::Batch& batch) const {
  return model_.network.loss(context, batch.tensors[0], batch.tensors[1], batch.packings[0]);
}

// The seeds are always the same, so samples differ only by what was learnt.
std::string TextTask::sample(const ops::Context& context) const {
  decode::Request request{.prompt = model_.tokenizer.encode(spec_.samples.prompt),
                          .length = spec_.samples.length};
  if (request.prompt.empty()) {
    request.prompt.resize(std::min<int64_t>(4, targets_));
    corpus_.copy(0, request.prompt);
  }
  std::string text;
  decode::Decoder decoder = model_.decoder(context);
  for (int64_t i = 0; i < spec_.samples.count; ++i) {
    if (i > 0) text += "\n====================\n";
    data::Utf8Stream characters;
    for (const int32_t token : request.prompt) text += characters.push(model_.tokenizer.bytes(token));
    request.seed = spec_.seed + i;
    decode::generate(decoder, request, [&](std::string_view piece) { text += piece; });
  }
  return text;
}

}  // namespace headroom::tasks
