#ifndef LOCKSTEP_RUNTIME_CHECKPOINT_SHARED_FILE_H_
#define LOCKSTEP_RUNTIME_CHECKPOINT_SHARED_FILE_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

#include "comm/group/communicator.h"
#include "runtime/io/named_tensor.h"

namespace lockstep {

// Has all ranks write one safetensors file side by side, with its sharded tensors whole, and puts
// it on the disk. Only rank 0's `path` counts. Returns the file's checksum. If some rank cannot
// reach the file, it leaves none and returns nothing.
std::optional<uint32_t> WriteSideBySide(Communicator& communicator,
                                        const std::filesystem::path& path,
                                        const std::vector<NamedTensor>& tensors);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_CHECKPOINT_SHARED_FILE_H_
