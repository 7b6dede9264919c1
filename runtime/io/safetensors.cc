#include "runtime/io/safetensors.h"

#include <algorithm>
#include <optional>

#include "ops/sparse/sparse.h"
#include "ops/tensor/in_place.h"
#include "runtime/io/output_file.h"
#include "runtime/io/safetensors_file.h"
#include "runtime/io/safetensors_names.h"

namespace lockstep {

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
    if (!csr.has_value()) tensors.push_back({name, reader.Read(name)});
    if (!csr.has_value() || !name.ends_with(kCsrSuffixes[0])) continue;
    const auto part = [&](int i) { return reader.Read(absl::StrCat(*csr, kCsrSuffixes[i])); };
    try {
      const Shape shape(Converted(part(3), DType::kInt64).ToVector<int64_t>());
      tensors.push_back({*csr, CsrMatrix(shape, {part(0), part(1), part(2)})});
    } catch (const Error& error) {
      throw BadInput(path.string(), ": \"", *csr, "\": ", error.what());
    }
  }
  std::ranges::sort(tensors, {}, &NamedTensor::name);
  return tensors;
}

}  // namespace lockstep
