// What the fuzzers share. Each gives a reader any bytes, of which it may only make sense or throw
// Error. tools/fuzz builds and runs them.

#ifndef LOCKSTEP_TESTS_FUZZ_HARNESS_H_
#define LOCKSTEP_TESTS_FUZZ_HARNESS_H_

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <string>
#include <string_view>

#include "ops/base/error.h"

namespace lockstep {

// Runs one input. Each fuzzer defines this function.
void Fuzz(std::string_view input);

// Writes `bytes` to a file in the current folder, which is a scratch folder.
inline std::filesystem::path WriteInput(const std::filesystem::path& path, std::string_view bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

// The message, or "" if there is no Error.
inline std::string Attempt(const std::function<void()>& action) {
  try {
    action();
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

inline void Require(bool holds) {
  if (!holds) std::abort();
}

}  // namespace lockstep

#endif  // LOCKSTEP_TESTS_FUZZ_HARNESS_H_
