#include "runtime/checkpoint/safetensors.h"

#include <algorithm>

#include "runtime/checkpoint/safetensors_file.h"

namespace lockstep {

void SaveTensors(const std::filesystem::path& path, const std::vector<NamedTensor>& tensors) {
  OutputFile file(path);
  WriteSafetensors(file, tensors);
  file.Commit();
}

std::vector<NamedTensor> LoadTensors(const std::filesystem::path& path) {
  SafetensorsReader reader(path);
  std::vector<NamedTensor> tensors;
  for (const auto& [name, entry] : reader.entries()) {
    tensors.push_back({name, Tensor::Empty(entry.shape, {entry.dtype})});
    reader.ReadInto(tensors.back().tensor, entry);
  }
  return tensors;
}

void LoadWeights(const std::filesystem::path& path, const Module& model) {
  SafetensorsReader reader(path);
  const std::vector<NamedTensor> parameters = model.parameters();
  for (const auto& [name, tensor] : parameters) {
    const auto found = reader.entries().find(name);
    if (found == reader.entries().end()) {
      throw BadInput(path.string(), ": the model needs \"", name, "\", which the file lacks");
    }
    if (found->second.shape != tensor.shape()) {
      throw BadInput(path.string(), ": \"", name, "\" has shape ", found->second.shape,
                     ", and the model's settings make it ", tensor.shape());
    }
  }
  for (const auto& [name, entry] : reader.entries()) {
    if (std::ranges::count(parameters, name, &NamedTensor::name) == 0) {
      throw BadInput(path.string(), ": the file has \"", name, "\", which the model lacks");
    }
  }
  for (const auto& [name, tensor] : parameters) reader.ReadInto(tensor, reader.entries().at(name));
}

}  // namespace lockstep
