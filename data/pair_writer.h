#pragma once

#include "data/pair_reader.h"
#include "data/sentence_tokenizer.h"

namespace headroom::data {

// Stands in a record for any greater length. The side's tokens are then cut to this many.
inline constexpr int32_t overlong = 4096;

// What a file of records is packed for: it holds both vocabularies' ids, and lengths.
int32_t record_range(const PairTokenizer& tokenizer);

// Tokenizes on several threads into a TokenFile with a record a line: the source's length, the target's, and
// then their ids.
void write_pair_records(PairReader& reader, const PairTokenizer& tokenizer, int threads, File& out);

}  // namespace headroom::data
