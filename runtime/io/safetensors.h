// Weights in the safetensors format, which PyTorch's `safetensors.torch.load_file` reads.

#ifndef LOCKSTEP_RUNTIME_IO_SAFETENSORS_H_
#define LOCKSTEP_RUNTIME_IO_SAFETENSORS_H_

#include <filesystem>
#include <vector>

#include "runtime/io/named_tensor.h"

namespace [[gnu::visibility("default")]] lockstep {

// A CSR matrix is stored as four tensors, whose names add ".crow_indices", ".col_indices",
// ".values" and ".size": the arguments of `torch.sparse_csr_tensor`.

// Saves dense or CSR tensors from any device. An existing file is replaced only once the new one is
// complete.
void SaveTensors(const std::filesystem::path& path, const std::vector<NamedTensor>& tensors);

// All tensors of a file, on the CPU, sorted by name.
std::vector<NamedTensor> LoadTensors(const std::filesystem::path& path);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_IO_SAFETENSORS_H_
