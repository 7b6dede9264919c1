#include "runtime/io/safetensors_names.h"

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

}  // namespace

std::map<std::string, std::string> FindEntries(const SafetensorsReader& reader,
                                               const std::vector<NamedTensor>& tensors) {
  constexpr int kMostWrappers = 4;
  std::map<std::string, std::string> best;
  for (const auto& [name, tensor] : tensors) {
    if (reader.entries().contains(name)) best[name] = name;
  }
  // All names lose the same number of wrappers, since a model may have a child named "module".
  for (int wrappers = 0; wrappers <= kMostWrappers && best.size() < tensors.size(); ++wrappers) {
    std::map<std::string, std::string> stored;
    for (const auto& [name, entry] : reader.entries())
      stored.emplace(Unwrapped(name, wrappers), name);
    for (const auto& [name, kept] : reader.ties()) stored.emplace(Unwrapped(name, wrappers), kept);
    std::map<std::string, std::string> found;
    for (const auto& [name, tensor] : tensors) {
      if (const auto entry = stored.find(Unwrapped(name, 0)); entry != stored.end())
        found[name] = entry->second;
    }
    if (found.size() > best.size()) best = std::move(found);
  }
  return best;
}

}  // namespace lockstep
