#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

// Corpus scores from 0 to 100, equal to sacreBLEU's defaults. Add the sentences' statistics up, then score.

namespace headroom::data {

// How BLEU cuts a line into words: as mteval-v13a does, or only at white space.
enum class BleuWords : uint8_t { v13a, none };

using BleuStatistics = std::array<double, 10>;
BleuStatistics bleu_statistics(std::string_view translation, std::string_view reference, BleuWords words);
double bleu(std::span<const double, 10> totals);

using ChrfStatistics = std::array<double, 18>;
ChrfStatistics chrf_statistics(std::string_view translation, std::string_view reference);
double chrf(std::span<const double, 18> totals);

}  // namespace headroom::data
