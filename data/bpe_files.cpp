#include "data/bpe_files.h"

#include <algorithm>
#include <array>
#include <optional>

#include "data/spelling_index.h"
#include "data/text_reader.h"
#include "data/utf8.h"
#include "runtime/json.h"

namespace headroom::data {
namespace {

using nlohmann::json;
using Event = json::parse_event_t;

constexpr int64_t max_id = (1 << 22) - 1;
constexpr const char* gpt2_end_of_text = "<|endoftext|>";

// The files spell a visible Latin-1 byte as itself, and the 68 others as U+0100 onwards.
constexpr auto byte_of_letter = [] {
  std::array<int, 256 + 68> bytes{};
  bytes.fill(-1);
  int next = 256;
  for (int byte = 0; byte < 256; ++byte) {
    const bool visible = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    bytes[visible ? byte : next++] = byte;
  }
  return bytes;
}();

// Nothing if the spelling has a letter that stands for no byte.
std::optional<std::string> spelled_bytes(std::string_view spelling) {
  std::string bytes;
  for (size_t at = 0; at < spelling.size(); ++at) {
    size_t letter = static_cast<uint8_t>(spelling[at]);
    if (letter >= 0xE0) return std::nullopt;
    if (letter >= 0x80) letter = ((letter & 0x1F) << 6) | (spelling[++at] & 0x3F);
    if (letter >= byte_of_letter.size() || byte_of_letter[letter] < 0) return std::nullopt;
    bytes += static_cast<char>(byte_of_letter[letter]);
  }
  return bytes;
}

// Null if `object` lacks the key, or is no object.
const json& member(const json& object, const char* key) {
  static const json absent;
  const auto found = object.find(key);
  return found == object.end() ? absent : *found;
}

bool is_set(const json& value) {
  if (value.is_string()) return !value.get_ref<const std::string&>().empty();
  return !value.is_null() && value != false && value != 0;
}

class Reader {
 public:
  explicit Reader(fs::path folder) : folder_(std::move(folder)) {
    files_.byte_ids.assign(256, -1);
    for (const char* name : {"tokenizer.json", "vocab.json", "merges.txt", "added_tokens.json",
                             "special_tokens_map.json", "tokenizer_config.json"}) {
      if (fs::exists(folder_ / name)) files_.contents[name] = read_file(folder_ / name);
    }
  }

  BpeFiles read() && {
    try {
      if (has("tokenizer.json")) {
        read_tokenizer();
      } else if (has("vocab.json") && has("merges.txt")) {
        read_vocabulary_and_merges();
      } else {
        throw BadInput("{} has no tokenizer; it needs tokenizer.json, or vocab.json and merges.txt",
                       folder_.string());
      }
      read_configuration();
    } catch (const json::exception& error) {
      refuse_json(path_, error);
    }
    std::ranges::sort(files_.added, [](const AddedToken& a, const AddedToken& b) {
      return std::pair(b.text.size(), a.id) < std::pair(a.text.size(), b.id);
    });
    return std::move(files_);
  }

 private:
  [[nodiscard]] bool has(const char* name) const { return files_.contents.contains(name); }

  const std::string& open(const char* name) {
    path_ = folder_ / name;
    return files_.contents.at(name);
  }

  std::string_view open_json(const char* name) { return unless_too_deep(open(name), folder_ / name); }

  json open_if_present(const char* name) { return has(name) ? json::parse(open_json(name)) : json::object(); }

  void require(bool condition, std::string_view otherwise) const {
    if (!condition) {
      throw BadInput("{} is not GPT-2's byte-level BPE, the only kind supported: {}", path_.string(),
                     otherwise);
    }
  }

  int32_t set_token(const json& number, std::string bytes) {
    const auto id = number.get<int64_t>();
    if (id < 0 || id > max_id)
      throw BadInput("{} has the id {}; ids go from 0 to {}", path_.string(), id, max_id);
    if (id >= std::ssize(files_.tokens)) files_.tokens.resize(id + 1);
    files_.tokens[id] = std::move(bytes);
    return static_cast<int32_t>(id);
  }

  // Takes one parser event from inside the map of spellings to ids.
  void add_word(Event event, const json& value) {
    if (event == Event::key) spelling_ = value.get_ref<const std::string&>();
    if (event != Event::value) return;
    const std::optional<std::string> bytes = spelled_bytes(spelling_);
    const int32_t id = set_token(value, bytes.value_or(spelling_));
    ids_.set(spelling_, id);
    if (bytes && bytes->size() == 1) files_.byte_ids[static_cast<uint8_t>(bytes->front())] = id;
  }

  // Each line is two spellings with a blank between.
  void add_merges(std::string_view lines) {
    const auto id_of = [&](std::string_view spelling) {
      const int32_t id = ids_.find(spelling);
      if (id >= 0) return id;
      throw BadInput("{}: merge {} needs '{}', which the vocabulary lacks; are the files from one model?",
                     path_.string(), files_.merges.size() + 1, spelling.substr(0, 80));
    };
    std::string joined;
    while (!lines.empty()) {
      std::string_view line = lines.substr(0, lines.find('\n'));
      lines.remove_prefix(std::min(lines.size(), line.size() + 1));
      line = trimmed(line);
      if (line.empty() || line.starts_with("#version")) continue;
      const size_t blank = line.find(' ');
      require(blank != std::string::npos, "a merge is not two tokens with a blank between");
      const std::string_view left = line.substr(0, blank);
      const std::string_view right = line.substr(blank + 1);
      files_.merges.push_back({id_of(left), id_of(right), id_of(joined.assign(left).append(right))});
    }
  }

  // `token` is a string or an AddedToken object. A null `number` stands for the vocabulary's id, or a new
  // one.
  int32_t add_special(const json& token, json number = {}) {
    const auto text = (token.is_object() ? token.at("content") : token).get<std::string>();
    const auto known = std::ranges::find(files_.added, text, &AddedToken::text);
    if (known != files_.added.end()) return known->id;
    require(!text.empty(), "an added token is empty");
    require(!is_set(member(token, "single_word")), "an added token has single_word set");
    if (number.is_null()) number = ids_.find(text) >= 0 ? ids_.find(text) : std::ssize(files_.tokens);
    files_.added.push_back({.text = text,
                            .id = set_token(number, text),
                            .strips_left = is_set(member(token, "lstrip")),
                            .strips_right = is_set(member(token, "rstrip")),
                            .normalized = is_set(member(token, "normalized"))});
    return files_.added.back().id;
  }

  void read_tokenizer() {
    // Building a tree of the vocabulary and merges would double the start-up time, so they are taken as they
    // are parsed.
    enum class Section : uint8_t { other, vocabulary, merges };
    Section section = Section::other;
    std::string merges;
    const auto take = [&](int depth, Event event, const json& value) {
      if (event == Event::key && depth <= 2) {
        section = value == "vocab"    ? Section::vocabulary
                  : value == "merges" ? Section::merges
                                      : Section::other;
      }
      if (depth < 3 || section == Section::other) return true;
      if (section == Section::vocabulary) {
        if (depth == 3) add_word(event, value);
        return false;
      }
      // A merge is "left right" or, in newer files, ["left", "right"].
      if (depth == 3 && event != Event::array_end) merges += '\n';
      if (event != Event::value) return event == Event::array_start;
      if (!merges.ends_with('\n')) merges += ' ';
      merges += value.get_ref<const std::string&>();
      return false;
    };
    const json tokenizer = json::parse(open_json("tokenizer.json"), take);
    check_pipeline(tokenizer);
    add_merges(merges);
    for (const json& token : member(tokenizer, "added_tokens")) add_special(token, token.at("id"));
  }

  void check_pipeline(const json& tokenizer) const {
    const json& model = tokenizer.at("model");
    require(model.value("type", "BPE") == "BPE" && model.contains("merges"), "its model is of another type");
    for (const char* option :
         {"dropout", "continuing_subword_prefix", "end_of_word_suffix", "byte_fallback", "ignore_merges"}) {
      require(!is_set(member(model, option)), fmt::format("it has {} set", option));
    }
    require(member(tokenizer, "normalizer").is_null(), "it has a normalizer");
    const json& splitter = member(tokenizer, "pre_tokenizer");
    require(member(splitter, "type") == "ByteLevel" && member(splitter, "use_regex") != false,
            "it splits words in another way");
    require(!is_set(member(splitter, "add_prefix_space")), "it has add_prefix_space set");
  }

  void read_vocabulary_and_merges() {
    const auto take = [&](int depth, Event event, const json& value) {
      if (depth == 1) add_word(event, value);
      return depth == 0;
    };
    require(json::parse(open_json("vocab.json"), take).is_object(), "it does not map tokens to ids");
    const std::string& merges = open("merges.txt");
    require(is_utf8(merges), "it is not UTF-8");
    add_merges(merges);
  }

  void read_configuration() {
    json config = open_if_present("tokenizer_config.json");
    require(!is_set(member(config, "add_prefix_space")), "it has add_prefix_space set");
    for (const auto& [id, token] : member(config, "added_tokens_decoder").items()) {
      add_special(token, json::parse(unless_too_deep(id, path_)));
    }
    // Without it, transformers needs the model's config.json to choose a class.
    config.emplace("tokenizer_class", "GPT2Tokenizer");
    files_.contents["tokenizer_config.json"] = config.dump(2) + "\n";

    const json added = open_if_present("added_tokens.json");
    for (const auto& [text, id] : added.items()) add_special(text, id);
    json roles = open_if_present("special_tokens_map.json");
    roles.update(config);
    if (!is_set(member(roles, "eos_token"))) roles["eos_token"] = gpt2_end_of_text;
    for (const char* role : {"bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "mask_token"}) {
      if (is_set(member(roles, role))) add_special(roles[role]);
    }
    if (ids_.find(gpt2_end_of_text) >= 0) add_special(gpt2_end_of_text);
    files_.end_of_text = add_special(roles["eos_token"]);
  }

  fs::path folder_;
  fs::path path_;  // of the file being read
  BpeFiles files_;
  SpellingIndex ids_;
  std::string spelling_;  // whose id the parser gives next
};

}  // namespace

BpeFiles read_bpe_files(const fs::path& folder) { return Reader(folder).read(); }

}  // namespace headroom::data
