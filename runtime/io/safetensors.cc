#include "runtime/io/safetensors.h"

#include <algorithm>
#include <optional>
#include <set>

#include "absl/strings/str_join.h"
#include "ops/sparse/sparse.h"
#include "ops/tensor/in_place.h"
#include "runtime/io/output_file.h"
#include "runtime/io/safetensors_file.h"
#include "runtime/io/safetensors_names.h"

namespace lockstep {

namespace {

Tensor Read(SafetensorsReader& reader, const std::string& name) {
  const Tensor tensor = Tensor::Empty(reader.EntryShape(name), {reader.EntryType(name)});
  reader.ReadInto(tensor, name);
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

bool IsCsrPattern(const SafetensorsReader& reader, const std::string& name, const Tensor& tensor) {
  return !IsFloating(tensor.dtype()) && CsrNameOf(reader, name).has_value();
}

// Throws unless the entry `name` can be read into `tensor`.
void RequireFit(const std::filesystem::path& path, SafetensorsReader& reader,
                const std::string& name, const Tensor& tensor) {
  const auto problem = [&](const auto&... parts) {
    return BadInput(path.string(), ": \"", name, "\" ", parts...);
  };
  if (const Shape shape = reader.EntryShape(name); shape != tensor.shape())
    throw problem("has shape ", shape, ", and the model's settings make it ", tensor.shape());
  const std::string_view code = reader.entries().at(name).type->code;
  if (!IsFloating(reader.EntryType(name)) && IsFloating(tensor.dtype()) &&
      (code == "I8" || code == "U8"))
    throw problem("has type ", code, ", as quantized weights have; save it as floats");
  if (IsCsrPattern(reader, name, tensor) && AsIntegers(Read(reader, name)) != AsIntegers(tensor))
    throw problem("differs from the model's CSR pattern; build the model from LoadTensors");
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

std::optional<std::string> LoadInto(const std::filesystem::path& path,
                                    const std::vector<NamedTensor>& tensors) {
  SafetensorsReader reader(path);
  const std::vector<NamedTensor> parameters = AsDenseTensors(tensors);
  const std::map<std::string, std::string> entry_of = FindEntries(reader, parameters);
  std::set<std::string> used;
  for (const auto& [name, tensor] : parameters) {
    if (!entry_of.contains(name)) {
      throw BadInput(path.string(), ": the model needs \"", name, "\", which the file lacks");
    }
    RequireFit(path, reader, entry_of.at(name), tensor);
    used.insert(entry_of.at(name));
  }
  std::vector<std::string> masks;
  for (const auto& [name, entry] : reader.entries()) {
    if (used.contains(name)) continue;
    if (entry.type->code != "BOOL")
      throw BadInput(path.string(), ": the file has \"", name, "\", which the model lacks");
    masks.push_back(name);
  }
  for (const auto& [name, tensor] : parameters) {
    const std::string& entry = entry_of.at(name);
    if (!IsCsrPattern(reader, entry, tensor)) reader.ReadInto(tensor, entry);
  }
  if (masks.empty()) return std::nullopt;
  return absl::StrCat("note: ", path.string(), ": skipped BOOL tensors that the model lacks: \"",
                      absl::StrJoin(masks, "\", \""), "\"");
}

}  // namespace lockstep
