#ifndef LOCKSTEP_RUNTIME_IO_GLOB_H_
#define LOCKSTEP_RUNTIME_IO_GLOB_H_

#include <fnmatch.h>

#include <string>
#include <string_view>

namespace lockstep {

// Whether all of `name` matches a shell pattern. `*` stands for any text, dots included, `?` for
// one character, and `[0-3]` for one of a set.
inline bool MatchesGlob(std::string_view pattern, std::string_view name) {
  return fnmatch(std::string(pattern).c_str(), std::string(name).c_str(), /*flags=*/0) == 0;
}

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_IO_GLOB_H_
