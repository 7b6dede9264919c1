#ifndef LOCKSTEP_RUNTIME_INGEST_LIBSVM_LIBSVM_H_
#define LOCKSTEP_RUNTIME_INGEST_LIBSVM_LIBSVM_H_

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <vector>

#include "runtime/data/dataset.h"

namespace [[gnu::visibility("default")]] lockstep {

// Columns are stored in 32 bits.
constexpr int64_t kLargestLibSvmIndex = 2'147'483'646;

struct LibSvmOptions {
  // The number of columns. By default the largest index plus one.
  std::optional<int64_t> features;
  // An index of `features` or more is an error. If this is set, it is left out and counted here.
  int64_t* skipped_entries = nullptr;
  // If set, rows need no label, and the data set has no labels.
  bool ignore_labels = false;
  // Maps a label to the value stored. It may throw BadInput, which then gains the file and line.
  std::function<float(double)> encode_label;
  // If set, a pair at the start of a row is `label:weight`, and this gets a float32 vector with
  // each row's weight. Otherwise a weight other than 1 is an error, unless labels are ignored.
  Tensor* weights = nullptr;
};

// Reads files of `label index:value ...` lines, or of libffm's `label field:index:value ...`, plain
// or gzip, one after the other. The inputs are float32 CSR, where an index is the column as
// written, and the labels a float32 vector.
TensorDataset ReadLibSvm(const std::vector<std::filesystem::path>& files,
                         const LibSvmOptions& options = {});

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_LIBSVM_LIBSVM_H_
