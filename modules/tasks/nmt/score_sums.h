#pragma once

#include <algorithm>
#include <functional>
#include <string_view>
#include <vector>

#include "data/translation_scores.h"

namespace headroom::tasks {

// BLEU's statistics and then chrF's, summed over sentences.
struct ScoreSums {
  static constexpr size_t bleu_size = std::tuple_size_v<data::BleuStatistics>;
  static constexpr size_t chrf_size = std::tuple_size_v<data::ChrfStatistics>;

  // `tokenize` is as --bleu-tokenize takes it.
  void add(std::string_view translation, std::string_view reference, std::string_view tokenize) {
    const auto words = tokenize == "none" ? data::BleuWords::none : data::BleuWords::v13a;
    const auto add_at = [&](size_t first, const auto& terms) {
      std::transform(terms.begin(), terms.end(), &sums[first], &sums[first], std::plus());
    };
    add_at(0, data::bleu_statistics(translation, reference, words));
    add_at(bleu_size, data::chrf_statistics(translation, reference));
  }

  [[nodiscard]] double bleu() const { return data::bleu(std::span(sums).first<bleu_size>()); }
  [[nodiscard]] double chrf() const { return data::chrf(std::span(sums).last<chrf_size>()); }

  std::vector<double> sums = std::vector<double>(bleu_size + chrf_size);
};

}  // namespace headroom::tasks
