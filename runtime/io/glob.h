#ifndef LOCKSTEP_RUNTIME_IO_GLOB_H_
#define LOCKSTEP_RUNTIME_IO_GLOB_H_

#include <fnmatch.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

// Whether all of `name` matches a shell pattern. `*` stands for any text, dots included, `?` for
// one character, and `[0-3]` for one of a set.
inline bool MatchesGlob(std::string_view pattern, std::string_view name) {
  return fnmatch(std::string(pattern).c_str(), std::string(name).c_str(), /*flags=*/0) == 0;
}

inline bool MatchesAnyGlob(const std::vector<std::string>& patterns, std::string_view name) {
  return std::ranges::any_of(
      patterns, [&](const std::string& pattern) { return MatchesGlob(pattern, name); });
}

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_IO_GLOB_H_
