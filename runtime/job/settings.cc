#include "runtime/job/settings.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "runtime/ingest/file_lists.h"
#include "runtime/ingest/numbers.h"
#include "runtime/ingest/text/line_reader.h"
#include "runtime/ingest/tokens.h"

namespace lockstep {
namespace {

using Scalar = Settings::Scalar;

std::string Show(const Scalar& scalar) {
  if (const auto* text = std::get_if<std::string>(&scalar)) return Quoted(*text);
  if (const auto* flag = std::get_if<bool>(&scalar)) return *flag ? "true" : "false";
  if (const auto* whole = std::get_if<int64_t>(&scalar)) return absl::StrCat(*whole);
  if (const auto* number = std::get_if<double>(&scalar)) return absl::StrCat(*number);
  return "a null, date, table or nested list";
}

std::optional<double> AsNumber(const Scalar& scalar) {
  if (const auto* whole = std::get_if<int64_t>(&scalar)) return static_cast<double>(*whole);
  const auto* number = std::get_if<double>(&scalar);
  return number != nullptr ? std::optional(*number) : std::nullopt;
}

std::optional<int64_t> AsInteger(const Scalar& scalar, int64_t least, int64_t most) {
  std::optional<int64_t> value;
  if (const auto* whole = std::get_if<int64_t>(&scalar)) value = *whole;
  // People write 1e6 for a million.
  const auto* number = std::get_if<double>(&scalar);
  if (number != nullptr && std::abs(*number) <= 0x1p53 && std::trunc(*number) == *number) {
    value = static_cast<int64_t>(*number);
  }
  return value >= least && value <= most ? value : std::nullopt;
}

std::string Bounds(int64_t least, int64_t most) {
  return most == INT64_MAX ? absl::StrCat("of at least ", least)
                           : absl::StrCat("from ", least, " to ", most);
}

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      const size_t best =
          std::min({row[j] + 1, row[j + 1] + 1, diagonal + (letter == b[j] ? 0 : 1)});
      diagonal = std::exchange(row[j + 1], best);
    }
  }
  return row.back();
}

std::string_view LastPart(std::string_view key) { return key.substr(key.rfind('.') + 1); }

// How far an unknown key is from a known one. The name after the dot weighs more than the TOML
// table before it, so that a key in the wrong table is matched.
size_t KeyDistance(std::string_view unknown, std::string_view known) {
  return 3 * EditDistance(LastPart(unknown), LastPart(known)) + EditDistance(unknown, known);
}

}  // namespace

void Settings::CopyUnlessSet(const std::string& from, const std::string& to) {
  if (Has(from)) entries_.try_emplace(to, entries_.at(from));
}

Settings Settings::WithNoKeyKnown() const {
  Settings copy = *this;
  copy.known_.clear();
  return copy;
}

const Settings::Entry* Settings::Find(const std::string& key) {
  known_.insert(key);
  const auto found = entries_.find(key);
  return found == entries_.end() ? nullptr : &found->second;
}

const std::string& Settings::OriginOf(const std::string& key) const {
  const auto found = entries_.find(key);
  return found == entries_.end() ? source_ : found->second.origin;
}

Error Settings::WrongValue(const std::string& key, std::string_view wanted) const {
  const Entry& entry = entries_.at(key);
  const std::string items = absl::StrJoin(
      entry.items, ", ", [](std::string* out, const Scalar& item) { *out += Show(item); });
  return Problem(key, "must be ", wanted, ", not ",
                 entry.is_list ? absl::StrCat("[", items, "]") : items);
}

std::optional<bool> Settings::Boolean(const std::string& key) {
  const Entry* entry = Find(key);
  if (entry == nullptr) return std::nullopt;
  if (entry->is_list || !std::holds_alternative<bool>(entry->items[0]))
    throw WrongValue(key, "true or false");
  return std::get<bool>(entry->items[0]);
}

std::optional<bool> Settings::BooleanOrAuto(const std::string& key) {
  const Entry* entry = Find(key);
  if (entry != nullptr && !entry->is_list && std::holds_alternative<bool>(entry->items[0]))
    return Boolean(key);
  const size_t choice = Choice(key, {"auto", "true", "false"}).value_or(0);
  return choice == 0 ? std::nullopt : std::optional(choice == 1);
}

std::optional<int64_t> Settings::Integer(const std::string& key, int64_t least, int64_t most) {
  const Entry* entry = Find(key);
  if (entry == nullptr) return std::nullopt;
  const std::optional<int64_t> value =
      entry->is_list ? std::nullopt : AsInteger(entry->items[0], least, most);
  if (!value.has_value())
    throw WrongValue(key, absl::StrCat("a whole number ", Bounds(least, most)));
  return value;
}

std::optional<double> Settings::Number(const std::string& key, double limit) {
  const Entry* entry = Find(key);
  if (entry == nullptr) return std::nullopt;
  const std::optional<double> value = entry->is_list ? std::nullopt : AsNumber(entry->items[0]);
  if (value >= 0 && value < limit) return value;
  throw WrongValue(key, absl::StrCat("a number of at least 0",
                                     std::isinf(limit) ? "" : absl::StrCat(" and below ", limit)));
}

std::optional<double> Settings::SignedNumber(const std::string& key) {
  const Entry* entry = Find(key);
  if (entry == nullptr) return std::nullopt;
  if (entry->is_list || !AsNumber(entry->items[0]).has_value()) throw WrongValue(key, "a number");
  return AsNumber(entry->items[0]);
}

std::optional<std::vector<int64_t>> Settings::Integers(const std::string& key, int64_t least,
                                                       int64_t most) {
  const Entry* entry = Find(key);
  if (entry == nullptr) return std::nullopt;
  std::vector<int64_t> values;
  for (const Scalar& item : entry->items) {
    const std::optional<int64_t> value = AsInteger(item, least, most);
    if (!entry->is_list || !value.has_value()) {
      throw WrongValue(key,
                       absl::StrCat("a list in brackets of whole numbers ", Bounds(least, most)));
    }
    values.push_back(*value);
  }
  return values;
}

std::optional<std::vector<double>> Settings::Numbers(const std::string& key) {
  const Entry* entry = Find(key);
  if (entry == nullptr) return std::nullopt;
  std::vector<double> values;
  for (const Scalar& item : entry->items) {
    const std::optional<double> value = AsNumber(item);
    if (!entry->is_list || !value.has_value()) throw WrongValue(key, "a list of numbers");
    values.push_back(*value);
  }
  return values;
}

std::optional<std::vector<std::string>> Settings::Texts(const std::string& key) {
  const Entry* entry = Find(key);
  if (entry == nullptr) return std::nullopt;
  std::vector<std::string> texts;
  for (const Scalar& item : entry->items) {
    const auto* text = std::get_if<std::string>(&item);
    if (!entry->is_list || text == nullptr)
      throw Problem(key, "must be a list of texts, and has ", Show(item));
    texts.push_back(*text);
  }
  return texts;
}

std::optional<std::string> Settings::Word(const std::string& key) {
  const std::optional<std::vector<std::string>> words = Words(key);
  if (!words.has_value()) return std::nullopt;
  if (entries_.at(key).is_list || words->front().empty()) throw WrongValue(key, "a name in quotes");
  return words->front();
}

std::optional<std::vector<std::string>> Settings::Words(const std::string& key) {
  const Entry* entry = Find(key);
  if (entry == nullptr) return std::nullopt;
  std::vector<std::string> words;
  for (const Scalar& item : entry->items) {
    const std::optional<double> number = AsNumber(item);
    const auto* text = std::get_if<std::string>(&item);
    if (!number.has_value() && (text == nullptr || !IsUtf8(*text)))
      throw Problem(key, "must have names in quotes or numbers, and has ", Show(item));
    words.push_back(number.has_value() ? NameOfNumber(*number) : *text);
  }
  return words;
}

std::optional<std::string> Settings::Text(const std::string& key, std::string_view wanted) {
  const Entry* entry = Find(key);
  if (entry == nullptr) return std::nullopt;
  const auto* quoted = entry->is_list ? nullptr : std::get_if<std::string>(entry->items.data());
  std::string text = quoted != nullptr ? *quoted : entry->as_typed.value_or("");
  if (text.empty()) throw WrongValue(key, wanted);
  return text;
}

std::optional<std::filesystem::path> Settings::Path(const std::string& key) {
  const std::optional<std::string> text = Text(key, "a path in quotes");
  if (!text.has_value()) return std::nullopt;
  return entries_.at(key).folder / *text;
}

std::optional<std::vector<std::filesystem::path>> Settings::Files(const std::string& key) {
  constexpr std::string_view kWanted = "a path or glob in quotes, or a list of them";
  const Entry* entry = Find(key);
  if (entry == nullptr) return std::nullopt;
  const std::vector<Scalar> patterns =
      entry->is_list ? entry->items : std::vector<Scalar>{Text(key, kWanted).value_or("")};
  if (patterns.empty()) throw WrongValue(key, kWanted);

  std::vector<std::filesystem::path> files;
  for (const Scalar& item : patterns) {
    const auto* pattern = std::get_if<std::string>(&item);
    if (pattern == nullptr) throw WrongValue(key, kWanted);
    const std::vector<std::filesystem::path> matches = ListDataFiles(*pattern, entry->folder);
    std::error_code ignored;
    if (!std::filesystem::exists(matches.front(), ignored)) {
      throw Problem(key, "names ", (entry->folder / *pattern).string(),
                    ", and there is no such file",
                    pattern->find_first_of("\\\t\n\r\b\f") != std::string::npos
                        ? "; write paths with / and not \\"
                        : "");
    }
    files.insert(files.end(), matches.begin(), matches.end());
  }
  return files;
}

std::optional<size_t> Settings::Choice(const std::string& key,
                                       absl::Span<const std::string_view> names) {
  const std::string wanted =
      absl::StrCat(names.size() > 1 ? "one of \"" : "\"", absl::StrJoin(names, "\", \""), "\"");
  const std::optional<std::string> text = Text(key, wanted);
  if (!text.has_value()) return std::nullopt;
  const auto* const found = std::ranges::find_if(
      names, [&](std::string_view name) { return absl::EqualsIgnoreCase(name, *text); });
  if (found == names.end()) throw WrongValue(key, wanted);
  return found - names.begin();
}

void Settings::RejectUnknownKeys(std::string_view prefix) const {
  for (const auto& [key, entry] : entries_) {
    if (known_.contains(key) || !key.starts_with(prefix)) continue;
    const std::string& nearest = *std::ranges::min_element(
        known_, {}, [&](const std::string& known) { return KeyDistance(key, known); });
    const bool is_near = 2 * EditDistance(LastPart(key), LastPart(nearest)) <=
                         std::max(LastPart(key).size(), LastPart(nearest).size());
    throw BadInput(entry.origin, ": unknown key ", Quoted(key),
                   is_near ? absl::StrCat("; did you mean ", nearest, "?")
                           : absl::StrCat("; the nearest known one is ", nearest));
  }
}

}  // namespace lockstep
