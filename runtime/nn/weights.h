#ifndef LOCKSTEP_RUNTIME_NN_WEIGHTS_H_
#define LOCKSTEP_RUNTIME_NN_WEIGHTS_H_

#include <filesystem>

#include "runtime/io/load_options.h"
#include "runtime/nn/module.h"

namespace [[gnu::visibility("default")]] lockstep {

// Overwrites the model's parameters and buffers from a safetensors file. Apart from what `options`
// allow, the file must have exactly their names, shapes and CSR patterns, which is checked before
// any of them changes. If anything is left out, the job's first process says so on standard error.
//
//   LoadWeights(path, model, {.rename = {{"bert.*", "body.*"}}, .skip = {"cls.*", "head.*"}});
LoadReport LoadWeights(const std::filesystem::path& path, const Module& model,
                       const LoadOptions& options = {});

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_NN_WEIGHTS_H_
