// nmt_scores TRANSLATIONS REFERENCES TOKENIZE prints BLEU and chrF, for the comparison with sacreBLEU.

#include "data/pair_reader.h"
#include "tasks/nmt/score_sums.h"

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  headroom::tasks::ScoreSums sums;
  for (const auto& [translation, reference] : headroom::data::read_pairs({{argv[1], argv[2]}}, "utf-8"))
    sums.add(translation, reference, argv[3]);
  fmt::print("{} {}\n", sums.bleu(), sums.chrf());
}
