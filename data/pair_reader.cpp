#include "data/pair_reader.h"

#include <xxhash.h>

#include "runtime/log.h"

namespace headroom::data {
namespace {

TextReader open_side(const fs::path& path, const std::string& encoding) {
  return {path, encoding, LoneReturn::is_text};
}

std::string count_lines(TextReader& reader) {
  std::string line;
  while (reader.next_line(line)) {
  }
  if (reader.line_number() == 0) throw BadInput("{} is empty", reader.path().string());
  return format_count(reader.line_number());
}

}  // namespace

std::vector<PairFiles> pair_files(const std::vector<std::string>& sources,
                                  const std::vector<std::string>& targets, std::string_view option_names) {
  if (sources.size() != targets.size()) {
    throw BadInput("{} name {} and {} files; each source file needs its translation", option_names,
                   sources.size(), targets.size());
  }
  std::vector<PairFiles> files;
  files.reserve(sources.size());
  for (size_t i = 0; i < sources.size(); ++i) files.push_back({sources[i], targets[i]});
  return files;
}

PairReader::PairReader(const PairFiles& files, const std::string& encoding)
    : source_(open_side(files.source, encoding)), target_(open_side(files.target, encoding)) {}

bool PairReader::next(TextPair& pair) {
  const bool more = source_.next_line(pair.source);
  if (target_.next_line(pair.target) != more || source_.line_number() == 0) {
    const std::string sources = count_lines(source_);
    throw BadInput("{} has {} lines but {} has {}; each line needs its translation", target_.path().string(),
                   count_lines(target_), source_.path().string(), sources);
  }
  if (!more) return false;
  hash_ = XXH3_64bits_withSeed(pair.source.data(), pair.source.size(), hash_);
  hash_ = XXH3_64bits_withSeed(pair.target.data(), pair.target.size(), hash_);
  return true;
}

std::vector<TextPair> read_pairs(const std::vector<PairFiles>& files, const std::string& encoding) {
  std::vector<TextPair> pairs;
  for (const PairFiles& corpus : files) {
    PairReader reader(corpus, encoding);
    for (TextPair pair; reader.next(pair);) pairs.push_back(pair);
  }
  return pairs;
}

}  // namespace headroom::data
