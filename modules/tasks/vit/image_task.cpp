#include "tasks/vit/image_task.h"

#include <ATen/ops/empty.h>

#include "data/image_augment.h"
#include "formats/hub.h"
#include "runtime/error.h"
#include "tasks/scores/class_scores.h"
#include "tasks/vit/classifier_weights.h"

namespace headroom::tasks {
namespace {

// A batch's tensors, after the pixels.
constexpr size_t targets_at = 1, branch_scales_at = 2;

constexpr int largest_shifted = 48;  // larger pictures are cropped
constexpr int64_t sampled = 8;       // images in a sample

}  // namespace

ImageTask::ImageTask(Classifier& model, const data::ImageSet& images, ImageTaskSpec spec)
    : model_(model),
      images_(images),
      spec_(std::move(spec)),
      order_(images.training_counts(), spec_.recipe.balance, spec_.seed) {}

train::MemoryNeed ImageTask::memory_need(at::ScalarType type) const {
  const models::VitConfig& config = model_.network.config();
  auto need = train::MemoryNeed::of(model_.network, type, /*classes=*/1, config.tokens());
  const int64_t working = need.per_token - need.kept(ops::Recompute::none);
  need.per_token += 24 * config.classes / config.tokens();  // logits are for each image
  need.loaded = config.patch_values() + 8 + 4 * config.classes / config.tokens();
  need.decoding = std::min(sampled, model_.pictures_at_once()) * config.tokens() * working;
  need.attention_width = config.layers * config.width;
  return need;
}

void ImageTask::load_weights() {
  if (spec_.weights.empty()) return initialise_weights(model_, spec_.seed);
  kept_head_ = tasks::load_weights(model_, formats::find_model(spec_.weights));
}

void ImageTask::export_model(const fs::path& folder) const {
  save(model_, folder);
  save_adapters(model_, folder, spec_.base);
}

void ImageTask::save_model(const fs::path& folder) const { save(model_, folder); }

double ImageTask::updates_per_epoch() const {
  return static_cast<double>(images_.train.size()) / static_cast<double>(spec_.batch_size);
}

std::vector<train::Slot> ImageTask::training_slots(int64_t update) const {
  std::vector<train::Slot> slots(spec_.batch_size, {0, model_.network.config().tokens(), 1});
  for (int64_t i = 0; i < spec_.batch_size; ++i) slots[i].example = update * spec_.batch_size + i;
  return slots;
}

std::vector<train::Slot> ImageTask::validation_slots() const {
  std::vector<train::Slot> slots(images_.validation.size(), {0, model_.network.config().tokens(), 1});
  for (int64_t i = 0; i < std::ssize(slots); ++i) slots[i].example = ~i;
  return slots;
}

// Another draw stands in for an image that turns out to be bad.
ImageTask::Picture ImageTask::augmented(int64_t draw, Dice& dice) const {
  const ImageRecipe& recipe = spec_.recipe;
  data::Framing framing = model_.framing();
  const bool shifts = framing.side <= largest_shifted;
  if (recipe.crop) framing.detail = 1;
  if (recipe.crop && !shifts)
    framing.box = [&](int width, int height) { return data::random_box(width, height, dice); };

  for (int attempt = 0; attempt < 1000; ++attempt, draw = dice.below(INT32_MAX)) {
    const data::ImageFile& file = images_.train[order_[draw]];
    std::optional<data::Image> image = images_.read(file, framing);
    if (!image) continue;
    if (recipe.crop && shifts) image = data::random_shift(*image, dice);
    if (recipe.flip && dice.chance(0.5)) image = data::mirror(std::move(*image));
    if (recipe.rand_augment) image = data::rand_augment(std::move(*image), dice);
    return {std::move(*image), file.label};
  }
  throw BadInput("none of the training images can be read any more");
}

data::Image ImageTask::training_picture(int64_t draw, std::span<float> target) const {
  const ImageRecipe& recipe = spec_.recipe;
  Dice dice(random_bits(spec_.seed, Stream::augment, draw));
  Picture picture = augmented(draw, dice);
  std::ranges::fill(target, recipe.smoothing / static_cast<double>(target.size()));
  double foreign = 0;
  if (dice.chance(recipe.mix)) {
    const Picture partner = augmented(dice.below(INT32_MAX), dice);
    foreign = data::mix(picture.image, partner.image, dice);
    target[partner.label] += static_cast<float>((1 - recipe.smoothing) * foreign);
  }
  target[picture.label] += static_cast<float>((1 - recipe.smoothing) * (1 - foreign));
  return std::move(picture.image);
}

std::optional<data::Image> ImageTask::validation_picture(int64_t index, std::span<float> target) const {
  const data::ImageFile& file = images_.validation[index];
  std::optional<data::Image> image = images_.read(file, model_.framing());
  if (image) target[file.label] = 1;
  return image;
}

ops::Tensor ImageTask::branch_scales(std::span<const uint64_t> keys) const {
  const int64_t layers = model_.network.config().layers;
  ops::Tensor scales = at::empty({2 * layers, std::ssize(keys)}, at::kFloat);
  auto* scale = scales.data_ptr<float>();
  for (int64_t branch = 0; branch < 2 * layers; ++branch) {
    const int64_t block = branch / 2;
    const double rate = spec_.recipe.drop_path * static_cast<double>(block) /
                        static_cast<double>(std::max<int64_t>(1, layers - 1));
    for (const uint64_t key : keys)
      *scale++ =
          to_unit(random_bits(key, Stream::augment, branch)) < rate ? 0 : static_cast<float>(1 / (1 - rate));
  }
  return scales;
}

train::Batch ImageTask::load(std::span<const train::Slot> slots) const {
  const int64_t classes = model_.network.config().classes;
  std::vector<uint64_t> keys(slots.size());
  std::ranges::transform(slots, keys.begin(), &train::Slot::key);
  const ops::Tensor targets = at::empty({std::ssize(slots), classes}, at::kFloat);
  train::Batch batch = model_.pack(keys, [&](int64_t i) -> std::optional<data::Image> {
    const std::span target(targets.data_ptr<float>() + i * classes, classes);
    std::ranges::fill(target, 0);
    const int64_t example = slots[i].example;
    return example < 0 ? validation_picture(~example, target) : training_picture(example, target);
  });
  batch.tensors.push_back(targets);
  if (spec_.recipe.drop_path > 0) batch.tensors.push_back(branch_scales(keys));
  return batch;
}

ops::Tensor ImageTask::loss(const ops::Context& context, const train::Batch& batch) const {
  models::VitInput input = model_.input(context, batch);
  if (spec_.recipe.drop_path > 0) input.branch_scales = batch.tensors[branch_scales_at].to(context.type);
  return model_.network.loss(context, input, batch.tensors[targets_at]);
}

train::Statistics ImageTask::evaluate(const ops::Context& context, std::span<const train::Slot> slots,
                                      const train::Batch& batch) const {
  const ops::Tensor logs = model_.network.logits(context, model_.input(context, batch)).log_softmax(1).cpu();
  const ops::Tensor guesses = logs.argmax(1), targets = batch.tensors[targets_at].cpu();
  ClassCounts counts(images_.classes.size());
  double loss = 0;
  for (int64_t i = 0; i < std::ssize(slots); ++i) {
    const int32_t label = images_.validation[~slots[i].example].label;
    if (targets.accessor<float, 2>()[i][label] == 0) continue;  // the image turned out to be bad
    loss -= logs.accessor<float, 2>()[i][label];
    counts.add(label, guesses.accessor<int64_t, 1>()[i]);
  }
  counts.numbers.insert(counts.numbers.begin(), loss);
  return std::move(counts.numbers);
}

// Over the images that could be read.
double ImageTask::mean_loss(const train::Statistics& totals) const {
  return totals[0] / std::max(1.0, ClassCounts(std::span(totals).subspan(1)).items());
}

std::map<std::string, double> ImageTask::scores(const train::Statistics& totals) const {
  return ClassCounts(std::span(totals).subspan(1)).scores();
}

// The guesses for a few images, which are always the same ones.
std::string ImageTask::sample(const ops::Context& context) const {
  const std::vector<data::ImageFile>& files = images_.validation.empty() ? images_.train : images_.validation;
  const int64_t count = std::min(sampled, std::ssize(files));
  const auto file = [&](int64_t i) { return files[i * std::ssize(files) / count]; };
  std::string text;
  model_.classify(
      context, count, [&](int64_t i) { return images_.read(file(i), model_.framing()); },
      [&](int64_t i, const ops::Tensor& logits) {
        text += fmt::format("{}{}", text.empty() ? "" : "\n", model_.describe(file(i), logits, 1));
      });
  return text;
}

}  // namespace headroom::tasks
