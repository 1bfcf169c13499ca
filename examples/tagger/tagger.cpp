// A whole new task: tagging each word of a sentence. The loop adds the memory plan, checkpoints, ranks and
// the report. The data has a sentence a line, as in "the/DET gulls/NOUN cry/VERB".

#include "data/text_reader.h"
#include "data/vocabulary.h"
#include "formats/safetensors.h"
#include "nn/block.h"
#include "nn/sinusoid_embedding.h"
#include "runtime/random.h"
#include "settings/command.h"
#include "train/trainer.h"

using namespace headroom;

struct Corpus {
  explicit Corpus(const fs::path& path) : fingerprint(hash_file(path)) {
    data::TextReader reader(path, "utf-8", data::LoneReturn::ends_line);
    for (std::string line; reader.next_line(line);) {
      train::Slot sentence{.example = std::ssize(words)};
      data::for_each_word(line, [&](std::string_view pair) {
        const size_t slash = pair.rfind('/');
        if (slash == std::string::npos) reader.fail(reader.line_number(), "'{}' has no /TAG", pair);
        words.emplace_back(pair.substr(0, slash));
        tags.emplace_back(pair.substr(slash + 1));
      });
      sentence.tokens = sentence.count = std::ssize(words) - sentence.example;
      if (sentence.tokens > longest) reader.fail(reader.line_number(), "it has over {} words", longest);
      if (sentence.tokens > 0) (reader.line_number() % 10 == 0 ? held_out : trained).push_back(sentence);
    }
    if (trained.empty()) throw BadInput("{} has no sentences", path.string());
  }

  static constexpr int64_t longest = 256;
  std::string fingerprint;
  std::vector<std::string> words, tags;
  std::vector<train::Slot> trained, held_out;
};

class Tagger : public train::Task {
 public:
  Tagger(const Corpus& corpus, const train::TrainSettings& settings, fs::path weights)
      : corpus_(corpus), settings_(settings), weights_(std::move(weights)) {}

  ops::Parameters& parameters() override { return parameters_; }
  train::MemoryNeed memory_need(at::ScalarType type) const override {
    return {4 * nn::Block::bytes_per_token(spec_, at::elementSize(type)), tags_.size(), Corpus::longest};
  }
  void load_weights() override {
    if (weights_.empty()) return parameters_.initialise(settings_.seed);
    const auto files = formats::TensorFiles::of_model(weights_);
    for (const auto& [name, value] : parameters_.values()) files.read(name, value);
    parameters_.refresh_copies();
  }
  void export_model(const fs::path& folder) const override {
    formats::write_tensors(folder / "model.safetensors", parameters_.values());
    write_file(folder / "words.txt", words_.text());
    write_file(folder / "tags.txt", tags_.text());
  }

  std::string data_fingerprint() const override { return corpus_.fingerprint; }
  std::string_view item_name() const override { return "words"; }
  double updates_per_epoch() const override { return 1.0 * corpus_.trained.size() / *settings_.batch_size; }
  std::vector<train::Slot> validation_slots() const override { return corpus_.held_out; }
  std::vector<train::Slot> training_slots(int64_t update) const override {
    std::vector<train::Slot> slots;
    const int64_t count = std::ssize(corpus_.trained), batch = *settings_.batch_size;
    for (int64_t i = update * batch; i < (update + 1) * batch; ++i)
      slots.push_back(corpus_.trained[permute(i % count, count, random_bits(settings_.seed, i / count))]);
    return slots;
  }
  train::Batch load(std::span<const train::Slot> slots) const override {
    std::vector<ops::Packing::Sequence> sentences;
    std::vector<int32_t> ids, targets;
    for (const train::Slot& slot : slots) {
      sentences.push_back({.length = slot.tokens, .key = slot.key});
      for (int64_t i = slot.example; i < slot.example + slot.tokens; ++i) {
        ids.push_back(words_.id_of(corpus_.words[i]));
        targets.push_back(tags_.id_of(corpus_.tags[i]));
      }
    }
    return {{ops::Packing::of(sentences)}, {ops::int_tensor(ids), ops::int_tensor(targets)}};
  }

  ops::Tensor loss(const ops::Context& context, const train::Batch& batch) const override {
    nn::Stream x = embed_(context, batch.tensors[0], batch.packings[0]);  // [words, width]
    for (const nn::Block& block : blocks_) block(context, x, batch.packings[0]);
    return ops::linear_cross_entropy(context, norm_(context, x), head_.weight, head_.bias, batch.tensors[1]);
  }

 private:
  const Corpus& corpus_;
  const train::TrainSettings& settings_;
  fs::path weights_;
  data::Vocabulary words_{corpus_.words}, tags_{corpus_.tags};
  nn::BlockSpec spec_{.width = 128,
                      .heads = 4,
                      .hidden = 512,
                      .activation = ops::Activation::relu,
                      .epsilon = 1e-5,
                      .dropout = settings_.dropout,
                      .deviation = 0.02,
                      .branch_deviation = 0.01};
  ops::Parameters parameters_;
  nn::SinusoidEmbedding embed_{parameters_, parameters_.add({"words", {words_.size(), spec_.width}, 0, 0.05}),
                               settings_.dropout};
  std::array<nn::Block, 2> blocks_{{{parameters_, "block.0", spec_}, {parameters_, "block.1", spec_}}};
  nn::LayerNorm norm_{parameters_, "norm", spec_.width, spec_.epsilon};
  nn::Head head_{parameters_, "head", spec_.width, tags_.size(), 0.02};
};

int main(int argc, char** argv) {
  return settings::run_command([&] {
    std::string file;
    train::TrainSettings train{.out = "runs/tagger", .batch_size = 32, .lr = 2e-3, .dropout = 0.1};
    settings::Options options("tagger-train", "Trains a tagger of words.");
    options.add(file, {.name = "file", .help = "Sentences of word/TAG pairs", .positional = true});
    declare(options, train);
    options.parse(argc, argv);
    train::RunFolder run(options, train, "tagger");
    if (!train.steps && !train.epochs && !train.max_time) train.epochs = 10;
    const Machine machine = train::open_machine(train);
    const Corpus corpus(file);
    Tagger task(corpus, train, run.own_model());
    train::run_trainer(task, train, machine, run);
  });
}
