#include "tasks/nmt/translation_task.h"

#include <cmath>

#include "runtime/random.h"
#include "tasks/nmt/recipe.h"
#include "tasks/nmt/score_sums.h"

namespace headroom::tasks {

TranslationTask::TranslationTask(TranslationModel& model, TranslationData data, const NmtSettings& settings,
                                 fs::path weights)
    : model_(model), data_(std::move(data)), settings_(settings), weights_(std::move(weights)) {}

train::MemoryNeed TranslationTask::memory_need(at::ScalarType type) const {
  int64_t longest = slot_of(0, data_.corpus.longest()).tokens;
  for (const train::Slot& slot : validation_slots()) longest = std::max(longest, slot.tokens);
  const models::Seq2SeqConfig& config = model_.config.network;
  auto need = train::MemoryNeed::of(model_.network, type, config.target_vocabulary, longest);
  need.loaded = 32;
  need.decoding = Translator(model_, {.type = type}, {.search = settings_.search}).bytes_for(longest);
  need.attention_width = (config.encoder_layers + 3 * config.decoder_layers / 2) * config.width;
  return need;
}

std::string TranslationTask::validation_fingerprint() const {
  uint64_t hash = 0;
  for (const auto& [ids, reference] : data_.validation) {
    for (const int32_t id : ids.source) hash = random_bits(hash, id);
    for (const int32_t id : ids.target) hash = random_bits(hash, ~id);
  }
  return fmt::format("{:016x}, beam {}, {}", hash, settings_.search.beam, settings_.bleu_tokenize);
}

void TranslationTask::load_weights() {
  if (weights_.empty()) return model_.parameters.initialise(settings_.train.seed);
  model_.load_weights(weights_);
}

train::Slot TranslationTask::slot_of(int64_t example, data::PairLengths lengths) const {
  const int64_t source = lengths.source + (model_.config.source_end ? 1 : 0);
  return {example, std::max(source, lengths.target + 1), lengths.target + 1};
}

data::TokenPair TranslationTask::pair_of(const train::Slot& slot) const {
  return slot.example < 0 ? data_.validation[~slot.example].ids : data_.corpus.pair(slot.example);
}

std::vector<train::Slot> TranslationTask::training_slots(int64_t update) const {
  std::vector<train::Slot> slots;
  for (const int64_t pair : data_.batches.pairs(update))
    slots.push_back(slot_of(pair, data_.corpus.lengths(pair)));
  return slots;
}

// By length, so that the translations of a batch end together.
std::vector<train::Slot> TranslationTask::validation_slots() const {
  std::vector<train::Slot> slots;
  for (int64_t i = 0; i < std::ssize(data_.validation); ++i) {
    const data::TokenPair& pair = data_.validation[i].ids;
    slots.push_back(slot_of(~i, {std::ssize(pair.source), std::ssize(pair.target)}));
  }
  std::ranges::stable_sort(slots, {}, &train::Slot::tokens);
  return slots;
}

train::Batch TranslationTask::load(std::span<const train::Slot> slots) const {
  SentencePacker sources, targets;
  std::vector<int32_t> labels;
  for (const train::Slot& slot : slots) {
    const data::TokenPair pair = pair_of(slot);
    sources.add(pair.source, false, model_.config.source_end, slot.key);
    targets.add(pair.target, true, false, slot.key);
    labels.insert(labels.end(), pair.target.begin(), pair.target.end());
    labels.push_back(data::end_id);
  }
  const models::Sentences source = sources.packed(), target = targets.packed();
  return {{source.packing, target.packing}, {source.ids, target.ids, ops::int_tensor(labels)}};
}

ops::Tensor TranslationTask::loss(const ops::Context& context, const train::Batch& batch) const {
  const auto side = [&](size_t i) { return models::Sentences{batch.tensors[i], batch.packings[i]}; };
  return model_.network.loss(context, side(0), side(1), batch.tensors[2],
                             context.training ? settings_.label_smoothing : 0);
}

// It takes no more memory than training on the same slots would.
std::vector<std::vector<Translation>> TranslationTask::translate(const ops::Context& context,
                                                                 std::span<const train::Slot> slots) const {
  const int64_t per_token =
      model_.network.kept_per_token(static_cast<int64_t>(at::elementSize(context.type)), context.recompute);
  TranslatorSpec spec{.search = settings_.search,
                      .batch_size = std::ssize(slots),
                      .memory = 4 * context.loss_rows * model_.config.network.target_vocabulary};
  std::vector<std::vector<int32_t>> sources;
  for (const train::Slot& slot : slots) {
    sources.push_back(pair_of(slot).source);
    spec.memory += slot.tokens * per_token;
  }
  return Translator(model_, context, spec).translate(sources);
}

train::Statistics TranslationTask::evaluate(const ops::Context& context, std::span<const train::Slot> slots,
                                            const train::Batch& batch) const {
  const auto total_loss = loss(context, batch).item<double>();
  ScoreSums scores;
  if (std::isfinite(total_loss)) {
    const auto translations = translate(context, slots);
    for (size_t i = 0; i < slots.size(); ++i) {
      scores.add(translations[i][0].text, data_.validation[~slots[i].example].reference,
                 settings_.bleu_tokenize);
    }
  }
  scores.sums.insert(scores.sums.begin(), total_loss);
  return scores.sums;
}

std::map<std::string, double> TranslationTask::scores(const train::Statistics& totals) const {
  const ScoreSums sums{{totals.begin() + 1, totals.end()}};
  return {{"bleu", sums.bleu()}, {"chrf", sums.chrf()}};
}

std::string TranslationTask::quicker_way() const { return quicker_command(settings_, data_.corpus.size()); }

// Always the same sentence, so samples differ only by what was learnt.
std::string TranslationTask::sample(const ops::Context& context) const {
  const std::vector<train::Slot> slots = data_.validation.empty() ? training_slots(0) : validation_slots();
  const auto chosen = std::span(slots).subspan(slots.size() / 2, 1);
  return fmt::format("{}\n  -> {}", model_.tokenizer.source.decode(pair_of(chosen[0]).source),
                     translate(context, chosen)[0][0].text);
}

}  // namespace headroom::tasks
