// Finds a model's tensors in a file that PyTorch saved, where they may have other names.

#ifndef LOCKSTEP_RUNTIME_IO_SAFETENSORS_NAMES_H_
#define LOCKSTEP_RUNTIME_IO_SAFETENSORS_NAMES_H_

#include <map>
#include <string>
#include <vector>

#include "runtime/io/safetensors_file.h"

namespace lockstep {

// For each of `tensors` that the file holds, the name of its entry. It sees through the "module."
// of DistributedDataParallel, the "_orig_mod." of torch.compile, and weights that are tied.
std::map<std::string, std::string> FindEntries(const SafetensorsReader& reader,
                                               const std::vector<NamedTensor>& tensors);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_IO_SAFETENSORS_NAMES_H_
