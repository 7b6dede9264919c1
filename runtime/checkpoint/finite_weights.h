#ifndef LOCKSTEP_RUNTIME_CHECKPOINT_FINITE_WEIGHTS_H_
#define LOCKSTEP_RUNTIME_CHECKPOINT_FINITE_WEIGHTS_H_

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "runtime/io/named_tensor.h"

namespace lockstep {

// The name of the first tensor that holds a NaN or an infinity. It waits for the device.
std::optional<std::string> FirstNotFinite(const std::vector<NamedTensor>& weights);

// Throws BadInput, naming the tensor, unless the weights that were loaded from `file` are finite.
void RequireFiniteAsLoaded(const std::filesystem::path& file,
                           const std::vector<NamedTensor>& weights);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_CHECKPOINT_FINITE_WEIGHTS_H_
