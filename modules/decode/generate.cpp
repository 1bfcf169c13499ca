#include "decode/generate.h"

#include "data/utf8.h"
#include "decode/stop_filter.h"
#include "runtime/interrupt.h"
#include "runtime/random.h"

namespace headroom::decode {

void generate(Decoder& decoder, const Request& request, const std::function<void(std::string_view)>& write) {
  const c10::InferenceMode no_graph;
  std::vector<int32_t> tokens = request.prompt;
  if (tokens.empty()) tokens.push_back(decoder.tokenizer.end_of_text());
  nn::KvCache& cache = decoder.cache;
  cache.length = 0;
  int64_t unread = std::min(std::ssize(tokens), cache.capacity());
  data::Utf8Stream characters;
  StopFilter filter(request.stops);

  for (int64_t i = 0; i < request.length && !filter.stopped() && pending_interrupt() == 0; ++i) {
    if (cache.length == cache.capacity()) {
      // Positions are absolute, so sliding means reading the window again. It slides a quarter at a time.
      cache.length = 0;
      unread = cache.capacity() - cache.capacity() / 4;
    }
    const nn::Tensor logits = decoder.next_logits(std::span(tokens).last(unread), cache).cpu();
    const std::span known(logits.data_ptr<float>(), decoder.tokenizer.size());
    const int32_t token =
        sample(known, tokens, request.sampling, to_unit(random_bits(request.seed, Stream::sampling, i)));
    if (token == decoder.tokenizer.end_of_text()) break;
    tokens.push_back(token);
    unread = 1;
    write(filter.push(characters.push(decoder.tokenizer.bytes(token))));
  }
  write(filter.push(characters.finish()));
  write(filter.finish());
}

}  // namespace headroom::decode
