#include "runtime/io/safetensors_names.h"

#include <algorithm>
#include <set>
#include <string_view>
#include <utility>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace lockstep {
namespace {

// Any part of a model may be compiled, so "_orig_mod" may stand anywhere in a name.
std::string Unwrapped(std::string_view name, int wrappers) {
  std::vector<std::string_view> parts = absl::StrSplit(name, '.');
  std::erase(parts, "_orig_mod");
  const std::string joined = absl::StrJoin(parts, ".");
  std::string_view rest = joined;
  for (int i = 0; i < wrappers; ++i) absl::ConsumePrefix(&rest, "module.");
  return std::string(rest);
}

// Empty if the rule does not match. Each `*` but the last takes as little text as it can.
std::optional<std::string> Renamed(std::string_view name, const LoadOptions::Rename& rule) {
  const std::vector<std::string_view> from = absl::StrSplit(rule.from, '*');
  const std::vector<std::string_view> to = absl::StrSplit(rule.to, '*');
  if (from.size() == 1) return name == rule.from ? std::optional(rule.to) : std::nullopt;
  if (!absl::ConsumePrefix(&name, from.front()) || !absl::ConsumeSuffix(&name, from.back()))
    return std::nullopt;
  std::string renamed(to.front());
  for (size_t i = 1; i + 1 < from.size(); ++i) {
    const size_t found = name.find(from[i]);
    if (found == std::string_view::npos) return std::nullopt;
    absl::StrAppend(&renamed, name.substr(0, found), to[i]);
    name.remove_prefix(found + from[i].size());
  }
  return absl::StrCat(renamed, name, to.back());
}

// One way to read a file's names, and how well it suits the model.
struct NameReading {
  std::vector<OfferedName> names;
  // The model's tensors that are among `names`.
  size_t found = 0;
  // The rename rules that matched no name.
  std::vector<LoadOptions::Rename> idle_rules;
};

NameReading ReadNames(std::vector<OfferedName> names, const std::vector<NamedTensor>& dense,
                      const std::vector<LoadOptions::Rename>& renames) {
  NameReading reading{std::move(names)};
  for (const LoadOptions::Rename& rule : renames) {
    bool has_matched = false;
    for (OfferedName& offered : reading.names) {
      const std::optional<std::string> renamed = Renamed(offered.name, rule);
      if (renamed.has_value()) offered.name = *renamed;
      has_matched |= renamed.has_value();
    }
    if (!has_matched) reading.idle_rules.push_back(rule);
  }
  std::set<std::string> full_names;
  for (const OfferedName& offered : reading.names) full_names.insert(offered.name + offered.suffix);
  for (const auto& [name, tensor] : dense) reading.found += full_names.count(name);
  return reading;
}

}  // namespace

std::optional<std::string> CsrNameOf(const SafetensorsReader& reader, const std::string& name) {
  const std::string stem = name.substr(0, name.rfind('.'));
  const auto is_stored = [&](std::string_view suffix) {
    return reader.entries().contains(absl::StrCat(stem, suffix));
  };
  const bool is_part = std::ranges::count(kCsrSuffixes, name.substr(stem.size())) > 0;
  return is_part && std::ranges::all_of(kCsrSuffixes, is_stored) ? std::optional(stem)
                                                                 : std::nullopt;
}

std::vector<OfferedName> OfferedNames(const SafetensorsReader& reader,
                                      const std::vector<NamedTensor>& tensors,
                                      const std::vector<LoadOptions::Rename>& renames) {
  for (const auto& [from, to] : renames) {
    if (std::ranges::count(from, '*') != std::ranges::count(to, '*')) {
      throw BadInput(reader.path().string(), ": the rename rule from \"", from, "\" to \"", to,
                     "\" must have as many * on both sides");
    }
  }
  std::vector<OfferedName> stored;
  for (const auto& [entry, about] : reader.entries()) {
    const std::string name = CsrNameOf(reader, entry).value_or(entry);
    stored.push_back({name, entry.substr(name.size()), entry});
  }
  for (const auto& [name, kept] : reader.ties()) stored.push_back({name, "", kept, true});

  const std::vector<NamedTensor> dense = AsDenseTensors(tensors);
  NameReading best = ReadNames(stored, dense, renames);
  // All names lose the same number of wrappers, since a model may have a child named "module".
  constexpr int kMostWrappers = 4;
  for (int wrappers = 0; wrappers <= kMostWrappers && best.found < dense.size(); ++wrappers) {
    std::vector<OfferedName> unwrapped = stored;
    for (OfferedName& offered : unwrapped) offered.name = Unwrapped(offered.name, wrappers);
    NameReading reading = ReadNames(std::move(unwrapped), dense, renames);
    if (std::pair(reading.found, best.idle_rules.size()) >
        std::pair(best.found, reading.idle_rules.size()))
      best = std::move(reading);
  }
  if (!best.idle_rules.empty()) {
    throw BadInput(reader.path().string(), ": the rename rule from \"",
                   best.idle_rules.front().from,
                   "\" matches no name in the file. A pattern matches whole names, as \"bert.*\" "
                   "does; `lockstep inspect` lists them");
  }
  return std::move(best.names);
}

}  // namespace lockstep
