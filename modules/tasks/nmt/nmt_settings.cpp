#include "tasks/nmt/nmt_settings.h"

#include "tasks/limits.h"

namespace headroom::tasks {
namespace {

using enum settings::Scope;

void declare_data(settings::Options& options, NmtSettings& s) {
  constexpr double longest = decode::longest_sentence - 1;
  options.add(s.src, {"src", "Source sentences, one a line; repeat it for several corpora", run});
  options.add(s.tgt, {"tgt", "Their translations, line by line", run});
  options.add(s.weights, {"weights", "Each corpus's share, as in 3,1 (default: as large as it is)", run});
  options.add(s.valid_src, {"valid-src", "Source sentences for validation (default: held-out pairs)", run});
  options.add(s.valid_tgt, {"valid-tgt", "Their translations", run});
  options.add(s.valid_pairs,
              {"valid-pairs", "Pairs to hold out (default: a twentieth, at most 1,000)", fixed, 0, 50000});
  options.add(s.encoding, {"encoding", "Of the text files, such as windows-1252", run});
  options.add(s.vocab_size, {"vocab-size", "Subwords to learn for both languages", fixed, 64, 256000});
  options.add(s.src_vocab, {"src-vocab", "The source's vocabulary file, in place of learnt subwords", run});
  options.add(s.tgt_vocab, {"tgt-vocab", "The same for the target", run});
  options.add(s.src_spm, {"src-spm", "The source's sentencepiece model, in place of a learnt one", run});
  options.add(s.tgt_spm, {"tgt-spm", "The same for the target", run});
  options.add(s.max_src_length,
              {"max-src-length", "Pairs with more source tokens are dropped", run, 1, longest});
  options.add(s.max_tgt_length, {"max-tgt-length", "The same for the target", run, 1, longest});
  options.add(s.batch_unit, {.name = "batch-unit",
                             .help = "What --batch-size counts of the target",
                             .scope = run,
                             .choices = {"tokens", "pairs"}});
}

void declare_model(settings::Options& options, NmtSettings& s) {
  options.add(s.model, {"model",
                        "transformer-mini, transformer-small, transformer, transformer-big, or a run to "
                        "fine-tune (default: to suit the corpus)",
                        fixed});
  options.add(s.layers, {"layers", "Of the encoder, and of the decoder", fixed, 1, max_layers});
  options.add(s.encoder_layers, {"encoder-layers", "Of the encoder alone", fixed, 1, max_layers});
  options.add(s.decoder_layers, {"decoder-layers", "Of the decoder alone", fixed, 1, max_layers});
  options.add(s.width, {"width", "The model's width", fixed, 4, max_width});
  options.add(s.heads, {"heads", "Attention heads", fixed, 1, max_heads});
  options.add(s.ffn, {"ffn", "The feed-forward layers' width", fixed, 1, max_hidden});
  options.add(s.embeddings, {.name = "embeddings",
                             .help = "Whether one matrix serves both inputs and the output",
                             .scope = fixed,
                             .choices = {"auto", "shared", "separate"}});
  options.add(s.source_end, {"source-end", "End each source with </s>; --source-end=false does not", fixed});
  options.add(s.attention_dropout, {"attention-dropout", "The share of attention dropped", run, 0, 0.99});
  options.add(s.ffn_dropout, {"ffn-dropout", "The share dropped after the ReLU", run, 0, 0.99});
  options.add(s.label_smoothing, {"label-smoothing", "The wrong tokens' share of the target", run, 0, 0.9});
}

}  // namespace

void declare(settings::Options& options, decode::SearchSettings& search) {
  constexpr double longest = decode::longest_sentence;
  options.add(search.beam, {"beam", "Hypotheses kept while translating; 1 is greedy", run, 1, 64});
  options.add(search.length_penalty, {"length-penalty", "Higher favours longer translations", run, 0, 10});
  options.add(search.min_length, {"min-length", "The fewest tokens of a translation", run, 0, longest});
  options.add(search.max_length,
              {"max-length", "The most (default: twice the source's, and 10)", run, 1, longest});
}

void declare_bleu_tokenize(settings::Options& options, std::string& name) {
  options.add(name, {.name = "bleu-tokenize",
                     .help = "How BLEU cuts a line into words",
                     .scope = run,
                     .choices = {"13a", "none"}});
}

void declare(settings::Options& options, NmtSettings& s) {
  declare_data(options, s);
  declare_model(options, s);
  declare(options, s.tuning);
  declare(options, s.search);
  declare_bleu_tokenize(options, s.bleu_tokenize);
  options.add(s.best_by, {.name = "best-by",
                          .help = "What picks the best model, and stops a run early",
                          .scope = run,
                          .choices = {"bleu", "loss"}});
  train::declare(options, s.train);
}

}  // namespace headroom::tasks
