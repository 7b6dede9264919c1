// A safetensors file is a little-endian 64-bit length, that many bytes of JSON, and the tensors'
// bytes. The JSON gives each name its dtype, shape and data_offsets.

#ifndef LOCKSTEP_RUNTIME_CHECKPOINT_SAFETENSORS_FILE_H_
#define LOCKSTEP_RUNTIME_CHECKPOINT_SAFETENSORS_FILE_H_

#include <array>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <map>
#include <string>
#include <vector>

#include "runtime/checkpoint/checksum.h"
#include "runtime/nn/module.h"

namespace lockstep {

// What a CSR matrix's name gains for its offsets, columns, values and shape.
constexpr std::array<std::string_view, 4> kCsrSuffixes = {".crow_indices", ".col_indices",
                                                          ".values", ".size"};

// With each CSR matrix replaced by its four parts.
std::vector<NamedTensor> AsDenseTensors(const std::vector<NamedTensor>& tensors);

void WriteSafetensors(const ByteSink& sink, const std::vector<NamedTensor>& tensors);

// LoadWeights, for any tensors.
void LoadInto(const std::filesystem::path& path, const std::vector<NamedTensor>& tensors);

// Checks the whole header on opening, so no entry can lie outside the file.
class SafetensorsReader {
 public:
  struct Entry {
    DType dtype;
    Shape shape;
    int64_t offset;
  };

  explicit SafetensorsReader(const std::filesystem::path& path);

  const std::map<std::string, Entry>& entries() const { return entries_; }

  // `tensor` has the entry's shape, and any type and device.
  void ReadInto(const Tensor& tensor, const Entry& entry);

 private:
  void ReadHeader();

  std::filesystem::path path_;
  std::ifstream file_;
  std::map<std::string, Entry> entries_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_CHECKPOINT_SAFETENSORS_FILE_H_
