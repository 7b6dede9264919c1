#ifndef LOCKSTEP_RUNTIME_CHECKPOINT_SHARED_FILE_H_
#define LOCKSTEP_RUNTIME_CHECKPOINT_SHARED_FILE_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

#include "comm/group/communicator.h"
#include "runtime/checkpoint/background_writes.h"
#include "runtime/io/named_tensor.h"

namespace lockstep {

// Has all ranks write one safetensors file side by side, with its sharded tensors whole, and puts
// it on the disk. Only rank 0's `path` counts. Returns the file's checksum. If some rank cannot
// reach the file, it leaves none and returns nothing. With `later`, each rank only copies its
// share, and adds the writing to that.
std::optional<uint32_t> WriteSideBySide(Communicator& communicator,
                                        const std::filesystem::path& path,
                                        const std::vector<NamedTensor>& tensors,
                                        BackgroundWrites* later = nullptr);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_CHECKPOINT_SHARED_FILE_H_
