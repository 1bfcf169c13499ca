#include "tasks/vit/classifier_config.h"

#include <strings.h>

#include <charconv>

#include "formats/model_config.h"
#include "tasks/limits.h"

namespace headroom::tasks {
namespace {

constexpr int pillow_bilinear = 2, pillow_bicubic = 3;

void read_preprocessing(const formats::ModelConfig& file, ClassifierConfig& config) {
  file.expect("do_center_crop", false);
  file.expect("do_rescale", true);
  if (file.json.value("resample", pillow_bilinear) == pillow_bicubic) {
    config.filter = data::Filter::bicubic;
  } else {
    file.expect("resample", pillow_bilinear);
  }
  const auto read = [&](const char* key, std::array<double, 3>& into, double neutral) {
    if (!file.json.value("do_normalize", true)) return into.fill(neutral);
    if (!file.json.contains(key)) return;
    if (file.json[key].is_number()) return into.fill(file.json[key]);
    into = file.json[key];
  };
  read("image_mean", config.mean, 0);
  read("image_std", config.deviation, 1);
  if (std::ranges::min(config.deviation) <= 0) throw BadInput("{} has an image_std of 0", file.path.string());
  // Another factor comes to the same as another mean and deviation.
  const double factor = 255 * file.json.value("rescale_factor", 1.0 / 255);
  for (double& mean : config.mean) mean /= factor;
  for (double& deviation : config.deviation) deviation /= factor;
}

ClassifierConfig read_network(const formats::ModelConfig& file) {
  file.expect("model_type", "vit");
  file.expect("num_channels", 3);
  file.expect("qkv_bias", true);
  ClassifierConfig config;
  models::VitConfig& network = config.network;
  network.width = file.size("hidden_size", network.width, max_width);
  network.layers = file.size("num_hidden_layers", network.layers, max_layers);
  network.heads = file.size("num_attention_heads", network.heads, max_heads);
  network.hidden = file.size("intermediate_size", network.hidden, max_hidden);
  network.image_size = file.size("image_size", network.image_size, max_image_size);
  network.patch = file.size("patch_size", network.patch, std::min(max_patch, network.image_size));
  network.activation = file.activation("hidden_act", network.activation);
  network.epsilon = file.json.value("layer_norm_eps", network.epsilon);

  // transformers leaves out the names of two classes that have none of their own.
  const auto names = file.json.value("id2label", nlohmann::json{{"0", "LABEL_0"}, {"1", "LABEL_1"}});
  for (size_t i = 0; i < names.size(); ++i) config.labels.push_back(names.at(std::to_string(i)));
  network.classes = std::ssize(config.labels);
  return config;
}

}  // namespace

ClassifierConfig ClassifierConfig::read(const fs::path& folder) {
  ClassifierConfig config = formats::ModelConfig::read(folder / "config.json", "ViT", read_network);
  // A model that was saved without its image processor most likely used the default one.
  if (const fs::path path = folder / "preprocessor_config.json"; fs::exists(path))
    formats::ModelConfig::read(path, "ViT", [&](const auto& file) { read_preprocessing(file, config); });
  return config;
}

void ClassifierConfig::write(const fs::path& folder) const {
  nlohmann::json json{{"model_type", "vit"},
                      {"architectures", {"ViTForImageClassification"}},
                      {"hidden_size", network.width},
                      {"num_hidden_layers", network.layers},
                      {"num_attention_heads", network.heads},
                      {"intermediate_size", network.hidden},
                      {"image_size", network.image_size},
                      {"patch_size", network.patch},
                      {"hidden_act", formats::activation_name(network.activation)},
                      {"layer_norm_eps", network.epsilon}};
  for (size_t i = 0; i < labels.size(); ++i) {
    json["id2label"][std::to_string(i)] = labels[i];
    json["label2id"][labels[i]] = i;
  }
  write_json(folder / "config.json", json);

  const nlohmann::json preprocessing{
      {"image_processor_type", "ViTImageProcessor"},
      {"size", {{"height", network.image_size}, {"width", network.image_size}}},
      {"resample", filter == data::Filter::bicubic ? pillow_bicubic : pillow_bilinear},
      {"image_mean", mean},
      {"image_std", deviation}};
  write_json(folder / "preprocessor_config.json", preprocessing);
}

std::optional<models::VitConfig> vit_preset(const std::string& name) {
  static const std::array<std::pair<std::string_view, models::VitConfig>, 5> sizes{
      {{"Ti/", {192, 12, 3, 768}},
       {"S/", {384, 12, 6, 1536}},
       {"B/", {768, 12, 12, 3072}},
       {"L/", {1024, 24, 16, 4096}},
       {"H/", {1280, 32, 16, 5120}}}};
  for (auto [prefix, config] : sizes) {
    if (strncasecmp(name.c_str(), std::string(prefix).c_str(), prefix.size()) != 0) continue;
    const char* end = name.data() + name.size();
    const auto parsed = std::from_chars(name.data() + prefix.size(), end, config.patch);
    if (parsed.ptr != end || parsed.ec != std::errc() || fs::is_directory(name)) continue;
    if (config.patch < 4 || config.patch > 32) throw BadInput("the patch of {} is outside 4 to 32", name);
    return config;
  }
  return {};
}

std::string pretrained_vit(const std::string& name) {
  constexpr std::array<std::pair<const char*, const char*>, 5> weights{
      {{"Ti/16", "WinKawaks/vit-tiny-patch16-224"},
       {"S/16", "WinKawaks/vit-small-patch16-224"},
       {"B/16", "google/vit-base-patch16-224"},
       {"L/16", "google/vit-large-patch16-224-in21k"},
       {"H/14", "google/vit-huge-patch14-224-in21k"}}};
  if (!vit_preset(name)) return name;
  for (const auto& [preset, hub_name] : weights) {
    if (strcasecmp(preset, name.c_str()) == 0) return hub_name;
  }
  throw BadInput("Headroom knows of no weights for {}; give --from-scratch, a Hub name or a folder", name);
}

}  // namespace headroom::tasks
