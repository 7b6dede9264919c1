// What the parts of Checkpointer share about a checkpoint's files.

#ifndef LOCKSTEP_RUNTIME_CHECKPOINT_STATE_FILES_H_
#define LOCKSTEP_RUNTIME_CHECKPOINT_STATE_FILES_H_

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "runtime/checkpoint/checkpoint_folder.h"
#include "runtime/io/safetensors_file.h"

namespace lockstep {

constexpr const char* kExtraState = "extra.safetensors";
constexpr const char* kPluginStates = "plugins.cbor";

inline std::string ResidualFile(int rank) { return absl::StrCat("owed-", rank, ".safetensors"); }

// `tensors` must outlive the result.
inline FileContents Holding(const std::vector<NamedTensor>& tensors) {
  return [&tensors](const ByteSink& sink) { WriteSafetensors(sink, tensors); };
}

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_CHECKPOINT_STATE_FILES_H_
