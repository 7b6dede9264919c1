#include "launcher/job_file.h"

#include <utility>

#include "absl/strings/ascii.h"
#include "runtime/data/line_reader.h"
#include "toml++/toml.h"

namespace lockstep {
namespace {

constexpr size_t kLargestJobFile = 1 << 20;

Settings::Scalar AsScalar(const toml::node& node) {
  if (const auto* flag = node.as_boolean()) return flag->get();
  if (const auto* whole = node.as_integer()) return whole->get();
  if (const auto* number = node.as_floating_point()) return number->get();
  if (const auto* text = node.as_string()) return text->get();
  return {};
}

Settings::Entry AsEntry(const toml::node& node) {
  const toml::array* list = node.as_array();
  if (list == nullptr) return {.items = {AsScalar(node)}};
  Settings::Entry entry{.is_list = true};
  for (const toml::node& item : *list) entry.items.push_back(AsScalar(item));
  return entry;
}

toml::table Parse(const std::filesystem::path& path) {
  std::string text;
  LineReader reader(path);
  while (const std::optional<std::string_view> line = reader.Next()) {
    absl::StrAppend(&text, *line, "\n");
    if (text.size() > kLargestJobFile) {
      throw BadInput(path.string(), ": a job file has at most 1 MiB; is this a data file?");
    }
  }
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    throw BadInput(path.string(), ":", error.source().begin.line,
                   ": not valid TOML: ", error.description());
  }
}

// A value is TOML if it parses as that, and else text, so that paths and names need no quotes.
Settings::Entry ParseValue(std::string_view text) {
  try {
    return AsEntry(toml::parse(absl::StrCat("value = ", text)).at("value"));
  } catch (const toml::parse_error&) {
    return {.items = {std::string(text)}};
  }
}

void Assign(Settings& settings, std::string_view assignment) {
  const size_t equals = assignment.find('=');
  if (equals == std::string_view::npos) {
    throw BadInput("--set ", assignment, ": expected table.key=value, such as train.epochs=3");
  }
  const std::string_view value = absl::StripAsciiWhitespace(assignment.substr(equals + 1));
  Settings::Entry entry = ParseValue(value);
  entry.origin = absl::StrCat("--set ", assignment);
  entry.as_typed = value;
  settings.Set(std::string(absl::StripAsciiWhitespace(assignment.substr(0, equals))),
               std::move(entry));
}

}  // namespace

Settings ReadJobFile(const std::filesystem::path& path,
                     const std::vector<std::string>& assignments) {
  Settings settings(path.string());
  const auto add = [&](const std::string& key, const toml::node& node) {
    Settings::Entry entry = AsEntry(node);
    entry.origin = absl::StrCat(path.string(), ":", node.source().begin.line);
    entry.folder = path.parent_path();
    settings.Set(key, std::move(entry));
  };
  for (const toml::table document = Parse(path); const auto& [name, node] : document) {
    if (const toml::table* table = node.as_table()) {
      for (const auto& [key, value] : *table) add(absl::StrCat(name.str(), ".", key.str()), value);
    } else {
      add(std::string(name.str()), node);
    }
  }
  for (const std::string& assignment : assignments) Assign(settings, assignment);
  return settings;
}

}  // namespace lockstep
