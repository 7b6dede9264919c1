#include "runtime/nn/weights.h"

#include <iostream>

#include "runtime/io/safetensors_file.h"
#include "runtime/world/host.h"

namespace lockstep {

LoadReport LoadWeights(const std::filesystem::path& path, const Module& model,
                       const LoadOptions& options) {
  LoadReport report;
  const std::optional<std::string> note = LoadInto(path, model.state(), options, &report);
  // Every rank loads the same file, and one line is enough for the job.
  if (note.has_value() && DetectLaunch().rank == 0) std::cerr << *note + "\n";
  return report;
}

}  // namespace lockstep
