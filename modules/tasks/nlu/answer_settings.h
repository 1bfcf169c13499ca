#pragma once

#include "settings/options.h"

namespace headroom::tasks {

// How an intent's confidences become an answer.
struct AnswerSettings {
  double fallback_threshold = 0;
  double ambiguity_threshold = 0;
  int64_t ranking_length = 10;
};

inline void declare(settings::Options& options, AnswerSettings& s) {
  using enum settings::Scope;
  options.add(s.fallback_threshold,
              {"fallback-threshold", "Answer nlu_fallback below this confidence", fixed, 0, 1});
  options.add(
      s.ambiguity_threshold,
      {"ambiguity-threshold", "The same where the best two intents are closer than this", fixed, 0, 1});
  options.add(s.ranking_length, {"ranking-length", "How many intents an answer ranks; 0: all", fixed});
}

}  // namespace headroom::tasks
