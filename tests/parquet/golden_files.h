#ifndef LOCKSTEP_TESTS_PARQUET_GOLDEN_FILES_H_
#define LOCKSTEP_TESTS_PARQUET_GOLDEN_FILES_H_

#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>

#include "tests/support/support.h"

namespace lockstep {

// The contents of a file that tools/golden/parquet_files.py wrote.
inline std::string GoldenBytes(const std::string& name) {
  std::ifstream file("tests/golden/parquet/" + name, std::ios::binary);
  if (!file) throw Failure(name, " is not among the golden files");
  return {std::istreambuf_iterator<char>(file), {}};
}

// Writes a file, and the folders above it.
inline std::filesystem::path WriteBelow(const ScratchFolder& folder, const std::string& name,
                                        const std::string& contents) {
  std::filesystem::create_directories((folder.path() / name).parent_path());
  return folder.Write(name, contents);
}

}  // namespace lockstep

#endif  // LOCKSTEP_TESTS_PARQUET_GOLDEN_FILES_H_
