#include "data/pair_writer.h"

#include <deque>
#include <future>

#include "data/subwords.h"
#include "data/token_file.h"
#include "runtime/log.h"
#include "runtime/stopwatch.h"

namespace headroom::data {
namespace {

constexpr size_t job_bytes = size_t{1} << 19;
constexpr size_t max_line_bytes = size_t{1} << 18;  // a longer line is not worth tokenizing
constexpr size_t max_remembered_ids = size_t{1} << 23;  // for a language, over all threads
constexpr int max_threads = 8;  // more would wait for the one that reads

// One thread's tokenizer for one language. Most words recur, and finding one here is far quicker than
// sentencepiece.
class Encoder {
 public:
  Encoder(const SentenceTokenizer& tokenizer, size_t capacity) : tokenizer_(tokenizer), capacity_(capacity) {}

  // Returns how many ids it appended.
  int32_t append(std::string_view line, std::vector<int32_t>& ids) {
    const size_t start = ids.size();
    if (line.size() > max_line_bytes) {
      ids.resize(start + overlong);
    } else if (tokenizer_.subwords() != nullptr && tokenizer_.subwords()->splits_word_by_word()) {
      for_each_word(line, [&](std::string_view word) { append_word(word, ids); });
    } else {
      std::ranges::copy(tokenizer_.encode(line), std::back_inserter(ids));
    }
    ids.resize(std::min(ids.size(), start + overlong));
    return static_cast<int32_t>(ids.size() - start);
  }

 private:
  void append_word(std::string_view word, std::vector<int32_t>& ids) {
    if (const int32_t at = places_.find(word); at >= 0) {
      std::copy_n(remembered_.begin() + at + 1, remembered_[at], std::back_inserter(ids));
      return;
    }
    const std::vector<int32_t> pieces = tokenizer_.encode(word);
    ids.insert(ids.end(), pieces.begin(), pieces.end());
    if (remembered_.size() + pieces.size() >= capacity_) return;  // the common words have come by now
    places_.set(word, static_cast<int32_t>(remembered_.size()));
    remembered_.push_back(static_cast<int32_t>(pieces.size()));
    remembered_.insert(remembered_.end(), pieces.begin(), pieces.end());
  }

  const SentenceTokenizer& tokenizer_;
  size_t capacity_;
  SpellingIndex places_;
  std::vector<int32_t> remembered_;  // for each word: a count, and that many ids
};

struct Worker {
  Encoder source;
  Encoder target;

  std::vector<int32_t> records(const std::vector<TextPair>& pairs) {
    std::vector<int32_t> ids;
    for (const TextPair& pair : pairs) {
      const size_t head = ids.size();
      ids.resize(head + 2);
      const std::array lengths{source.append(pair.source, ids), target.append(pair.target, ids)};
      std::ranges::copy(lengths, &ids[head]);
    }
    return ids;
  }
};

std::vector<TextPair> read_job(PairReader& reader) {
  std::vector<TextPair> pairs;
  size_t bytes = 0;
  for (TextPair pair; bytes < job_bytes && reader.next(pair);) {
    bytes += sizeof(pair) + pair.source.size() + pair.target.size();
    pairs.push_back(pair);
  }
  return pairs;
}

}  // namespace

int32_t record_range(const PairTokenizer& tokenizer) {
  return std::max({tokenizer.source.size(), tokenizer.target.size(), overlong + 1});
}

void write_pair_records(PairReader& reader, const PairTokenizer& tokenizer, int threads, File& out) {
  const Stopwatch stopwatch;
  threads = std::clamp(threads, 1, max_threads);
  const size_t capacity = max_remembered_ids / threads;
  std::vector<Worker> workers(threads, {{tokenizer.source, capacity}, {tokenizer.target, capacity}});
  std::deque<std::future<std::string>> jobs;
  const auto leave_running = [&](size_t count) {
    for (; jobs.size() > count; jobs.pop_front()) out.write(jobs.front().get());
  };
  int64_t lines = 0;
  for (size_t job = 0;; ++job) {
    std::vector<TextPair> pairs = read_job(reader);
    if (pairs.empty()) break;
    lines += std::ssize(pairs);
    leave_running(workers.size() - 1);
    Worker& worker = workers[job % workers.size()];
    jobs.push_back(std::async(std::launch::async, [&worker, &tokenizer, pairs = std::move(pairs)] {
      return TokenFile::pack(worker.records(pairs), record_range(tokenizer));
    }));
    if (stopwatch.seconds() > 2) show_status(fmt::format("Tokenizing: {} pairs so far", format_count(lines)));
  }
  leave_running(0);
  clear_status();
}

}  // namespace headroom::data
