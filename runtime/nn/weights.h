#ifndef LOCKSTEP_RUNTIME_NN_WEIGHTS_H_
#define LOCKSTEP_RUNTIME_NN_WEIGHTS_H_

#include <filesystem>

#include "runtime/nn/module.h"

namespace [[gnu::visibility("default")]] lockstep {

// Overwrites the model's parameters. The file must have exactly their names, shapes and CSR
// patterns, which is checked before any of them changes.
void LoadWeights(const std::filesystem::path& path, const Module& model);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_NN_WEIGHTS_H_
