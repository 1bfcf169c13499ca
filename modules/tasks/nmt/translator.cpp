#include "tasks/nmt/translator.h"

#include <ATen/Parallel.h>

#include <atomic>

#include "runtime/random.h"

namespace headroom::tasks {

Translator::Translator(const TranslationModel& model, const ops::Context& context, const TranslatorSpec& spec)
    : model_(model), context_(context), spec_(spec), search_(spec.search) {
  if (spec.sampling) search_.beam = search_.n_best = 1;
}

// A line that is longer than the model has seen is cut at each sentence's end, and wherever else it must be.
std::vector<std::span<const int32_t>> Translator::parts_of(std::span<const int32_t> line) const {
  const auto longest = static_cast<size_t>(model_.config.longest_source);
  const bool cuts = line.size() > longest;
  const auto ends_sentence = [&](int32_t id) {
    const std::string& token = model_.tokenizer.source.vocabulary().tokens()[id];
    return token.ends_with('.') || token.ends_with('?') || token.ends_with('!') || token.ends_with("。");
  };
  constexpr size_t shortest = 8;  // a stop before this is more likely an abbreviation's
  std::vector<std::span<const int32_t>> parts;
  for (size_t length = 1; !line.empty(); ++length) {
    if (length == line.size() || length == longest ||
        (cuts && length >= shortest && ends_sentence(line[length - 1]))) {
      parts.push_back(line.first(length));
      line = line.subspan(std::exchange(length, 0));
    }
  }
  return parts;
}

int64_t Translator::bytes_for(int64_t source_tokens) const {
  const models::Seq2SeqConfig& config = model_.config.network;
  const auto element = static_cast<int64_t>(at::elementSize(context_.type));
  const int64_t length = source_tokens + 1;
  const int64_t cached =
      (length + search_.beam * search_.limit(length)) * config.decoder_layers * 2 * config.width;
  const int64_t in_flight = (length + search_.beam) * (8 * config.width + 2 * config.hidden);
  // The logits, a dense copy, and their logarithms.
  const int64_t logits = 3 * search_.beam * ops::padded_rows(config.target_vocabulary);
  return element * cached + 4 * (in_flight + logits);
}

void Translator::run(std::span<Job* const> batch) const {
  SentencePacker packer;
  std::optional<decode::Draws> draws;
  if (spec_.sampling) draws = {*spec_.sampling};
  for (const Job* job : batch) {
    packer.add(job->source, false, model_.config.source_end);
    if (draws) draws->seeds.push_back(job->seed);
  }
  const at::Device device = model_.parameters.flat().value.device();
  const models::Sentences sources = packer.packed();
  const models::Seq2Seq& network = model_.network;
  const ops::Tensors memory =
      network.encode(context_, {ops::send(sources.ids, device), sources.packing.to(device)});
  const decode::SourcedDecoder decoder{*context_.kernels, sources.packing,
                                       [&](int64_t rows) { return network.make_cache(rows); },
                                       [&](const nn::DecoderStep& step, const ops::Tensor& cache) {
                                         return network.next_logits(context_, step, memory, cache);
                                       }};
  auto found = decode::search(decoder, search_, draws);
  for (size_t i = 0; i < batch.size(); ++i) batch[i]->found = std::move(found[i]);
}

void Translator::run_in_batches(std::vector<Job>& jobs) const {
  std::vector<Job*> order;
  order.reserve(jobs.size());
  for (Job& job : jobs) order.push_back(&job);
  std::ranges::stable_sort(order, std::greater(), [](const Job* job) { return job->source.size(); });

  // A step's products are too small to share well, so where there are enough batches each core takes its own.
  const int64_t cores = model_.parameters.flat().value.is_cpu() ? at::get_num_threads() : 1;
  const bool plenty =
      std::ssize(jobs) >= 2 * cores * spec_.batch_size && cores * bytes_for(*order[0]) <= spec_.memory;
  const int64_t workers = plenty ? cores : 1;
  std::vector<std::span<Job* const>> batches;
  for (std::span<Job* const> rest = order; !rest.empty();) {
    const auto most = std::min<size_t>(rest.size(), spec_.batch_size);
    size_t count = 1;
    for (int64_t bytes = bytes_for(*rest[0]); count < most; ++count) {
      bytes += bytes_for(*rest[count]);
      if (bytes > spec_.memory / workers) break;
    }
    batches.push_back(rest.first(count));
    rest = rest.subspan(count);
  }

  std::atomic<size_t> next = 0;
  const auto work = [&](int64_t /*first*/, int64_t /*end*/) {
    for (size_t i = next++; i < batches.size(); i = next++) run(batches[i]);
  };
  // Inside parallel_for, even one of a single part, LibTorch's own ops take one thread.
  if (workers == 1) return work(0, 1);
  at::parallel_for(0, workers, 1, work);
}

std::vector<std::vector<Translation>> Translator::translate(const std::vector<std::vector<int32_t>>& lines,
                                                            int64_t first_line) const {
  const int64_t n_best = spec_.search.n_best;
  std::vector<Job> jobs;
  for (size_t line = 0; line < lines.size(); ++line) {
    for (const auto part : parts_of(lines[line])) {
      for (int64_t draw = 0; draw < n_best; draw += search_.n_best) {
        const uint64_t seed =
            random_bits(spec_.seed, first_line + line, part.data() - lines[line].data(), draw);
        jobs.push_back({part, line, draw, seed});
      }
    }
  }
  run_in_batches(jobs);

  // A line's nth translation joins its parts' nth.
  std::vector<std::vector<decode::Hypothesis>> joined(lines.size(), std::vector<decode::Hypothesis>(n_best));
  for (const Job& job : jobs) {
    for (int64_t n = 0; n < search_.n_best; ++n) {
      const decode::Hypothesis& part = job.found[std::min(n, std::ssize(job.found) - 1)];
      decode::Hypothesis& whole = joined[job.line][job.draw + n];
      whole.tokens.insert(whole.tokens.end(), part.tokens.begin(), part.tokens.end());
      whole.score += part.score;
    }
  }
  std::vector<std::vector<Translation>> translations(lines.size());
  for (size_t line = 0; line < lines.size(); ++line) {
    for (const decode::Hypothesis& whole : joined[line])
      translations[line].push_back({model_.tokenizer.target.decode(whole.tokens), whole.score});
  }
  return translations;
}

}  // namespace headroom::tasks
