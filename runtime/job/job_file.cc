#include "runtime/job/job_file.h"

#include <fnmatch.h>

#include <algorithm>
#include <sstream>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "runtime/ingest/numbers.h"
#include "runtime/ingest/text/line_reader.h"
#include "runtime/ingest/tokens.h"
#include "toml++/toml.h"

namespace lockstep {
namespace {

constexpr int64_t kLargestJobFile = 1 << 20;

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

// toml++ limits the nesting of values, and not that of dotted keys.
void RequireShallowKeys(std::string_view text, const std::string& where) {
  constexpr int kMostDots = 1000;
  for (const std::string_view key : absl::StrSplit(text, absl::ByAnyChar("=,\n"))) {
    if (std::ranges::count(key, '.') > kMostDots)
      throw BadInput(where, ": a key has more than the limit of ", kMostDots, " parts");
  }
}

// Advice to add to the error for a line that is not valid TOML, if it has a common mistake.
std::string_view Hint(std::string_view line) {
  const auto has = [&](const char* pattern) {
    return fnmatch(pattern, std::string(line).c_str(), 0) == 0;
  };
  if (has("*“*") || has("*”*") || has("*‘*") || has("*’*"))
    return "; use straight quotes, not curly ones";
  if (has("*\u00A0*")) return "; the line has a non-breaking space";
  if (has("*\"*\\\\*")) return "; write a path with / in place of \\";
  if (!has("*[\"'[{]*") && has("*=*[0-9],[0-9]*"))
    return "; write a number as 0.5 or 10000, with no comma";
  if (has("*=*True*") || has("*=*False*")) return "; true and false are in lower case";
  if (!has("*[\"']*") && has("*=*[A-Za-z]*")) return "; put text in quotes";
  return !has("*=*") && has("*:*") ? "; write key = value" : "";
}

toml::table Parse(const std::filesystem::path& path) {
  const std::string text = ReadSmallFile(path, kLargestJobFile, "a job file");
  const std::vector<std::string_view> lines = absl::StrSplit(text, '\n');
  if (const auto bad = std::ranges::find_if_not(lines, IsUtf8); bad != lines.end()) {
    throw BadInput(path.string(), ":", bad - lines.begin() + 1, ": the job file is ",
                   IsBinary(*bad) ? "UTF-16 or binary" : "in another encoding",
                   "; save it as UTF-8");
  }
  RequireShallowKeys(text, path);
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    const size_t line = std::clamp<size_t>(error.source().begin.line, 1, lines.size());
    throw BadInput(path.string(), ":", line, ": not valid TOML: ", error.description(),
                   Hint(lines[line - 1]));
  }
}

std::string AsToml(const Settings::Scalar& scalar) {
  if (const auto* number = std::get_if<double>(&scalar)) return NameOfNumber(*number);
  if (const auto* whole = std::get_if<int64_t>(&scalar)) return absl::StrCat(*whole);
  if (const auto* flag = std::get_if<bool>(&scalar)) return *flag ? "true" : "false";
  const auto* text = std::get_if<std::string>(&scalar);
  std::ostringstream quoted;
  quoted << toml::toml_formatter(toml::value<std::string>(text != nullptr ? *text : ""),
                                 toml::format_flags::allow_unicode_strings);
  return quoted.str();
}

// A value is TOML if it parses as that, and else text, so that paths and names need no quotes.
Settings::Entry ParseValue(std::string_view text) {
  try {
    return AsEntry(toml::parse(absl::StrCat("value = ", text)).at("value"));
  } catch (const toml::parse_error&) {
    return {.items = {std::string(text)}};
  }
}

}  // namespace

void Assign(Settings& settings, std::string_view assignment) {
  const size_t equals = assignment.find('=');
  if (equals == std::string_view::npos) {
    throw BadInput("--set ", assignment, ": expected table.key=value, such as train.epochs=3");
  }
  const std::string_view value = absl::StripAsciiWhitespace(assignment.substr(equals + 1));
  RequireShallowKeys(value, "--set");
  Settings::Entry entry = ParseValue(value);
  entry.origin = absl::StrCat("--set ", assignment);
  entry.as_typed = value;
  settings.Set(absl::AsciiStrToLower(absl::StripAsciiWhitespace(assignment.substr(0, equals))),
               std::move(entry));
}

Settings ReadJobFile(const std::filesystem::path& path,
                     const std::vector<std::string>& assignments) {
  Settings settings(path.string());
  const auto add = [&](const std::string& key, const toml::node& node) {
    Settings::Entry entry = AsEntry(node);
    entry.origin = absl::StrCat(path.string(), ":", node.source().begin.line);
    entry.folder = path.parent_path();
    if (settings.Has(absl::AsciiStrToLower(key)))
      throw BadInput(entry.origin, ": ", Quoted(key), " is set twice");
    settings.Set(absl::AsciiStrToLower(key), std::move(entry));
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

std::map<std::string, std::string> ValuesAsToml(const Settings& settings) {
  std::map<std::string, std::string> values;
  for (const auto& [key, entry] : settings.entries()) {
    const std::string items =
        absl::StrJoin(entry.items, ", ", [](auto* out, auto& item) { *out += AsToml(item); });
    values[key] = entry.is_list ? absl::StrCat("[", items, "]") : items;
  }
  return values;
}

std::string AsJobFile(const Settings& settings) {
  std::string text;
  std::string_view table;
  for (const auto& [key, value] : ValuesAsToml(settings)) {
    const std::pair<std::string_view, std::string_view> parts =
        absl::StrSplit(key, absl::MaxSplits('.', 1));
    if (std::exchange(table, parts.first) != parts.first)
      absl::StrAppend(&text, "\n[", table, "]\n");
    absl::StrAppend(&text, parts.second, " = ", value, "\n");
  }
  return text.substr(0, text.size() - 1);
}

}  // namespace lockstep
