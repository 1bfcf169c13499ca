#include "data/token_writer.h"

#include <algorithm>

#include "data/token_file.h"
#include "runtime/error.h"
#include "runtime/log.h"

namespace headroom::data {
namespace {

constexpr size_t job_bytes = size_t{1} << 19;
constexpr size_t max_word_bytes = size_t{16} << 20;  // merging takes up to 30 times a word's size
constexpr int max_threads = 32;                      // more would wait for the one that reads

}  // namespace

TokenWriter::TokenWriter(const ByteBpe& bpe, int threads, File& out)
    : bpe_(bpe), threads_(std::clamp(threads, 1, max_threads)), out_(out) {}

void TokenWriter::append(std::string_view text, const fs::path& origin) {
  for (size_t start = 0; start < text.size(); start += job_bytes) {
    pending_ += text.substr(start, job_bytes);
    if (pending_.size() < searched_ + job_bytes) continue;
    if (const size_t cut = bpe_.last_cut(std::string_view(pending_).substr(searched_))) {
      submit(searched_ + cut);
    } else if (pending_.size() > max_word_bytes) {
      throw BadInput("{} has a word of more than {}, the limit; break it up with spaces or line ends",
                     origin.string(), format_bytes(max_word_bytes));
    } else {
      searched_ = pending_.size();
    }
  }
}

void TokenWriter::finish() {
  submit(pending_.size());
  while (!jobs_.empty()) write_oldest();
  clear_status();
}

void TokenWriter::submit(size_t bytes) {
  // A job that holds a huge word runs beside no other such job, so memory does not grow with the threads.
  const size_t most_running = searched_ > 0 ? 0 : threads_ - 1;
  while (jobs_.size() > most_running) write_oldest();
  jobs_.push_back(std::async(std::launch::async, [&bpe = bpe_, text = pending_.substr(0, bytes)] {
    return TokenFile::pack(bpe.encode(text), bpe.size());
  }));
  pending_.erase(0, bytes);
  searched_ = 0;
  submitted_ += static_cast<int64_t>(bytes);
  if (stopwatch_.seconds() > 2) show_status(fmt::format("Tokenizing: {} so far", format_bytes(submitted_)));
}

void TokenWriter::write_oldest() {
  out_.write(jobs_.front().get());
  jobs_.pop_front();
}

}  // namespace headroom::data
