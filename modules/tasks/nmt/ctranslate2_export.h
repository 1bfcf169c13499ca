#pragma once

#include "data/sentence_tokenizer.h"
#include "models/seq2seq.h"
#include "runtime/json.h"

namespace headroom::tasks {

// Writes model.bin and its vocabularies, and returns the keys that CTranslate2 needs in config.json, except
// add_source_eos.
Json export_ctranslate2(const fs::path& folder, const models::Seq2SeqConfig& config,
                        const ops::Parameters& parameters, const data::PairTokenizer& tokenizer);

}  // namespace headroom::tasks
