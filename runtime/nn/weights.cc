#include "runtime/nn/weights.h"

#include "runtime/io/safetensors_file.h"

namespace lockstep {

void LoadWeights(const std::filesystem::path& path, const Module& model) {
  LoadInto(path, model.state());
}

}  // namespace lockstep
