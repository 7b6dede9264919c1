#ifndef LOCKSTEP_RUNTIME_JOB_DATA_INPUT_H_
#define LOCKSTEP_RUNTIME_JOB_DATA_INPUT_H_

#include <filesystem>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "runtime/ingest/data_files.h"

namespace lockstep {

// What a trained model is to read: a file, folder or glob, or a table in memory.
struct DataInput {
  // NOLINTNEXTLINE(google-explicit-constructor)
  DataInput(std::filesystem::path path, std::shared_ptr<const ArrowTable> table = nullptr)
      : path(std::move(path)), table(std::move(table)) {}

  // For a table, this is what messages call it.
  std::filesystem::path path;
  std::shared_ptr<const ArrowTable> table;
  // If set, it is called before each chunk is used, and may throw to stop the reading.
  std::function<void()> check_interrupt;
};

using DataInputs = std::vector<DataInput>;

inline DataInputs InputsOf(const Files& paths) { return {paths.begin(), paths.end()}; }

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_DATA_INPUT_H_
