#include "runtime/checkpoint/safetensors.h"

#include <algorithm>
#include <optional>

#include "ops/engine/in_place.h"
#include "ops/sparse/sparse.h"
#include "runtime/checkpoint/output_file.h"
#include "runtime/checkpoint/safetensors_file.h"

namespace lockstep {

namespace {

Tensor Read(SafetensorsReader& reader, const std::string& name) {
  const SafetensorsReader::Entry& entry = reader.entries().at(name);
  const Tensor tensor = Tensor::Empty(entry.shape, {entry.dtype});
  reader.ReadInto(tensor, entry);
  return tensor;
}

std::vector<int64_t> AsIntegers(const Tensor& tensor) {
  return Converted(tensor, DType::kInt64).ToVector<int64_t>();
}

// The name of the CSR matrix that `name` is a part of, if the file has all four.
std::optional<std::string> CsrNameOf(const SafetensorsReader& reader, const std::string& name) {
  const std::string stem = name.substr(0, name.rfind('.'));
  const auto is_stored = [&](std::string_view suffix) {
    return reader.entries().contains(absl::StrCat(stem, suffix));
  };
  const bool is_part = std::ranges::count(kCsrSuffixes, name.substr(stem.size())) > 0;
  return is_part && std::ranges::all_of(kCsrSuffixes, is_stored) ? std::optional(stem)
                                                                 : std::nullopt;
}

}  // namespace

void SaveTensors(const std::filesystem::path& path, const std::vector<NamedTensor>& tensors) {
  OutputFile file(path);
  WriteSafetensors([&](std::string_view bytes) { file.Write(bytes); }, tensors);
  file.Commit();
}

std::vector<NamedTensor> LoadTensors(const std::filesystem::path& path) {
  SafetensorsReader reader(path);
  std::vector<NamedTensor> tensors;
  for (const auto& [name, entry] : reader.entries()) {
    const std::optional<std::string> csr = CsrNameOf(reader, name);
    if (!csr.has_value()) tensors.push_back({name, Read(reader, name)});
    if (!csr.has_value() || !name.ends_with(kCsrSuffixes[0])) continue;
    const auto part = [&](int i) { return Read(reader, absl::StrCat(*csr, kCsrSuffixes[i])); };
    try {
      tensors.push_back({*csr, CsrMatrix(Shape(AsIntegers(part(3))), {part(0), part(1), part(2)})});
    } catch (const Error& error) {
      throw BadInput(path.string(), ": \"", *csr, "\": ", error.what());
    }
  }
  std::ranges::sort(tensors, {}, &NamedTensor::name);
  return tensors;
}

void LoadWeights(const std::filesystem::path& path, const Module& model) {
  LoadInto(path, model.state());
}

void LoadInto(const std::filesystem::path& path, const std::vector<NamedTensor>& tensors) {
  SafetensorsReader reader(path);
  const std::vector<NamedTensor> parameters = AsDenseTensors(tensors);
  const auto is_pattern = [&](const std::string& name, const Tensor& tensor) {
    return !IsFloating(tensor.dtype()) && CsrNameOf(reader, name).has_value();
  };
  for (const auto& [name, tensor] : parameters) {
    const auto found = reader.entries().find(name);
    if (found == reader.entries().end()) {
      throw BadInput(path.string(), ": the model needs \"", name, "\", which the file lacks");
    }
    if (found->second.shape != tensor.shape()) {
      throw BadInput(path.string(), ": \"", name, "\" has shape ", found->second.shape,
                     ", and the model's settings make it ", tensor.shape());
    }
    if (is_pattern(name, tensor) && AsIntegers(Read(reader, name)) != AsIntegers(tensor)) {
      throw BadInput(path.string(), ": \"", name,
                     "\" differs from the model's CSR pattern; build the model from LoadTensors");
    }
  }
  for (const auto& [name, entry] : reader.entries()) {
    if (std::ranges::count(parameters, name, &NamedTensor::name) == 0) {
      throw BadInput(path.string(), ": the file has \"", name, "\", which the model lacks");
    }
  }
  for (const auto& [name, tensor] : parameters) {
    if (!is_pattern(name, tensor)) reader.ReadInto(tensor, reader.entries().at(name));
  }
}

}  // namespace lockstep
