#include "data/rasa_data.h"

#include <algorithm>
#include <array>

#include "data/entity_marks.h"
#include "data/pattern.h"
#include "data/text_reader.h"
#include "data/utf8.h"
#include "data/yaml_file.h"
#include "runtime/log.h"

namespace headroom::data {
namespace {

constexpr size_t max_file_bytes = size_t{64} << 20;
constexpr int64_t most_warnings = 10;
constexpr const char* convert_advice = "Markdown and JSON need `rasa data convert nlu` from Rasa 2";

class Reader {
 public:
  void read(const InputFile& input, const std::string& encoding) {
    const YamlFile file(input.path, encoding, max_file_bytes);
    file_ = &file;
    bytes_left_ = 4 * std::ssize(file.text) + (1 << 20);
    if (file.root.IsMap() && file.text.find("\n---", file.root.Mark().pos) != std::string::npos)
      throw BadInput("{} holds several YAML documents; remove the --- between them", file.path.string());
    bool found = false;
    for (const auto& pair : file.root.IsMap() ? file.root : YAML::Node()) {
      if (pair.first.Scalar() != "nlu") continue;
      found = true;
      if (!pair.second.IsSequence() && !pair.second.IsNull())
        file.fail(pair.first, "nlu must be a list, whose items start with `- intent:`");
      for (const YAML::Node& item : pair.second) read_item(item);
    }
    if (!found && input.named) throw BadInput("{} has no `nlu` key; {}", file.path.string(), convert_advice);
  }

  RasaData finish() {
    if (warnings_ > most_warnings) log("warning: and {} more", format_count(warnings_ - most_warnings));
    return std::move(data_);
  }

 private:
  void read_item(const YAML::Node& item) {
    constexpr std::array kinds{"intent", "synonym", "regex", "lookup"};
    std::string kind, name;
    std::vector<YAML::Node> lists;
    for (const auto& pair : item.IsMap() ? item : YAML::Node()) {
      const std::string& key = pair.first.Scalar();
      if (key == "examples") {
        lists.push_back(pair.second);
      } else if (std::ranges::contains(kinds, key)) {
        if (!kind.empty())
          file_->fail(pair.first, "this {} needs a dash before it, to start a new item", key);
        kind = key;
        name = trimmed(scalar(pair.second));
      } else if (key != "metadata") {
        file_->fail(pair.first, "unknown key {}; an item has intent, synonym, regex or lookup, and examples",
                    key);
      }
    }
    if (name.empty()) file_->fail(item, "an item of nlu must name an intent, a synonym, a regex or a lookup");

    int64_t count = 0;
    for (const YAML::Node& list : lists) {
      for_each_example(list, [&](std::string_view example) {
        ++count;
        try {
          add(kind, name, example);
        } catch (const BadInput& error) {
          throw BadInput("{}: {}", place_, error.what());
        }
      });
    }
    place_ = file_->place(item);
    if (count == 0) warn(fmt::format("the {} {} has no examples", kind, name));
  }

  // Empty for a list or a map.
  const std::string& scalar(const YAML::Node& node) {
    bytes_left_ -= 1 + std::ssize(node.Scalar());
    if (bytes_left_ < 0) file_->fail(node, "aliases repeat this too often");
    if (!is_utf8(node.Scalar())) file_->fail(node, "an escape here is not a Unicode character");
    return node.Scalar();
  }

  template <class Use>
  void for_each_example(const YAML::Node& list, const Use& use) {
    if (list.IsMap()) file_->fail(list, "write `examples: |`, and below it a dash before each example");
    for (const YAML::Node& item : list) {
      const YAML::Node text = item.IsMap() ? item["text"] : item;
      if (!text || !text.IsScalar())
        file_->fail(item, "this example is not plain text; put a | after `examples:`, or quote it");
      place_ = file_->place(item);
      use(trimmed(scalar(text)));
    }
    if (!list.IsScalar()) return;
    if (file_->text[list.Mark().pos] == '>')
      file_->fail(list, "> would join the examples; write `examples: |`");
    std::string_view rest = scalar(list);
    for (int64_t below = 1; !rest.empty(); ++below) {
      const size_t end = std::min(rest.find('\n'), rest.size() - 1);
      const std::string_view line = trimmed(rest.substr(0, end + 1));
      rest.remove_prefix(end + 1);
      if (line.empty() || line.starts_with('#')) continue;
      place_ = file_->place(list, below);
      if (line.starts_with('-')) {
        use(trimmed(line.substr(1)));
      } else {
        warn("skipping a line that does not start with a dash");
      }
    }
  }

  void add(const std::string& kind, const std::string& name, std::string_view example) {
    if (example.size() > 4 * max_utterance_bytes) refuse_length();
    if (kind == "intent") return add_utterance(name, example);
    if (example.empty()) return;
    if (kind == "synonym") return add_synonym(example, name);
    const std::string& added =
        (kind == "regex" ? data_.hints.regexes : data_.hints.lookups)[name].emplace_back(example);
    if (kind == "regex") static_cast<void>(Pattern(added));
  }

  void add_utterance(const std::string& intent, std::string_view example) {
    MarkedText marked = read_entity_marks(example);
    Utterance utterance(std::move(marked.text));
    if (utterance.too_long) refuse_length();
    if (utterance.tokens.empty()) return warn("skipping an empty example");
    if (utterance.text.contains("]("))
      warn("this looks like an unfinished entity, and is read as text; write [words](entity)");
    utterance.intent = intent;
    utterance.origin = place_;
    for (const EntityMark& mark : marked.marks) add_entity(utterance, mark);
    data_.examples.push_back(std::move(utterance));
  }

  void add_entity(Utterance& utterance, const EntityMark& mark) {
    const std::string_view words = trimmed(mark.bytes.of(utterance.text));
    const Span tokens = utterance.tokens_of(mark.bytes);
    if (tokens.begin >= tokens.end) return warn(fmt::format("skipping an empty {}", mark.kind.type));
    if (!utterance.entities.empty() && utterance.entities.back().tokens.end > tokens.begin)
      return warn(
          fmt::format("skipping the {} '{}', since a word has one entity at most", mark.kind.type, words));
    const Span bytes = utterance.bytes_of(tokens);
    if (bytes.begin < mark.bytes.begin || bytes.end > mark.bytes.end) {
      warn(fmt::format("the {} '{}' starts or ends inside a word, so all of '{}' is learnt", mark.kind.type,
                       words, bytes.of(utterance.text)));
    }
    utterance.entities.push_back({tokens, mark.kind});
    if (!mark.value.empty() && mark.value != words) add_synonym(words, mark.value);
  }

  void add_synonym(std::string_view words, const std::string& value) {
    std::string& known = data_.synonyms[folded(words)];
    if (!known.empty() && known != value)
      warn(fmt::format("'{}' was a synonym of '{}', and is now one of '{}'", words, known, value));
    known = value;
  }

  [[noreturn]] static void refuse_length() {
    throw BadInput("an example may have {} tokens and {} at most", format_count(max_utterance_tokens),
                   format_bytes(max_utterance_bytes));
  }

  void warn(std::string_view message) {
    if (++warnings_ <= most_warnings) log("warning: {}: {}", place_, message);
  }

  RasaData data_;
  const YamlFile* file_ = nullptr;
  std::string place_;       // of what is being read
  int64_t bytes_left_ = 0;  // aliases can make a short file stand for a huge one
  int64_t warnings_ = 0;
};

}  // namespace

RasaData read_rasa_data(const std::vector<InputFile>& files, const std::string& encoding) {
  Reader reader;
  for (const InputFile& file : files) {
    if (file.named && ascii_lower(file.path.extension().string()) == ".md")
      throw BadInput("{} is not YAML; {}", file.path.string(), convert_advice);
    if (file.named || has_yaml_extension(file.path)) reader.read(file, encoding);
  }
  return reader.finish();
}

bool holds_rasa_data(const fs::path& folder) {
  if (!fs::is_directory(folder)) return false;
  return std::ranges::any_of(files_under(folder), [](const fs::path& file) {
    return has_yaml_extension(file) || ascii_lower(file.filename().string()).starts_with("nlu.");
  });
}

}  // namespace headroom::data
