// A safetensors file is a little-endian 64-bit length, that many bytes of JSON, and the tensors'
// bytes. The JSON gives each name its dtype, shape and data_offsets.

#ifndef LOCKSTEP_RUNTIME_IO_SAFETENSORS_FILE_H_
#define LOCKSTEP_RUNTIME_IO_SAFETENSORS_FILE_H_

#include <array>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "nlohmann/json_fwd.hpp"
#include "runtime/io/checksum.h"
#include "runtime/io/load_options.h"
#include "runtime/io/named_tensor.h"
#include "runtime/io/safetensors_types.h"

namespace lockstep {

// What a CSR matrix's name gains for its offsets, columns, values and shape.
constexpr std::array<std::string_view, 4> kCsrSuffixes = {".crow_indices", ".col_indices",
                                                          ".values", ".size"};

// Returns `tensors` with each CSR matrix replaced by its four parts.
std::vector<NamedTensor> AsDenseTensors(const std::vector<NamedTensor>& tensors);

// The length and the JSON header of a file whose bytes are these dense tensors, in their order.
std::string SafetensorsHeader(const std::vector<NamedTensor>& dense);
void WriteSafetensors(const ByteSink& sink, const std::vector<NamedTensor>& tensors);

// Overwrites `tensors` from a file, as LoadWeights does a model's. If anything is left out, it
// returns a line for the log that says so. That includes BOOL tensors that only the file has, which
// are taken for masks. Errors suggest rules only if `options` are given, even empty ones.
std::optional<std::string> LoadInto(const std::filesystem::path& path,
                                    const std::vector<NamedTensor>& tensors,
                                    const std::optional<LoadOptions>& options = std::nullopt,
                                    LoadReport* report = nullptr);

// Whether a file's first bytes are those of a safetensors file, whatever its name.
bool StartsLikeSafetensors(const std::filesystem::path& path);

// Opens any valid file. It checks the whole header first, so the entries cover the file exactly.
class SafetensorsReader {
 public:
  struct Entry {
    const StoredType* type;
    // The sizes of the axes. They are not a Shape, since the format allows any number of axes.
    std::vector<uint64_t> sizes;
    int64_t elements;
    // The offsets in the file at which its bytes begin and end.
    int64_t begin;
    int64_t end;
  };

  explicit SafetensorsReader(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return path_; }
  const std::map<std::string, Entry>& entries() const { return entries_; }
  // `safetensors.torch.save_model` stores tied weights once. This maps each name that it dropped to
  // the entry that it kept.
  const std::map<std::string, std::string>& ties() const { return ties_; }

  // This method and the next throw BadInput for an entry that no Tensor can hold.
  Shape EntryShape(const std::string& name) const;
  DType EntryType(const std::string& name) const;

  // Reads an entry into a new tensor on the CPU.
  Tensor Read(const std::string& name);
  // Reads an entry into `tensor`, which has the entry's shape, and any type and device.
  void ReadInto(const Tensor& tensor, const std::string& name);

 private:
  void ReadHeader();
  void ReadTies(const nlohmann::json& metadata);
  void RequireEveryByteUsed(int64_t data_start, int64_t file_size) const;

  std::filesystem::path path_;
  std::ifstream file_;
  std::map<std::string, Entry> entries_;
  std::map<std::string, std::string> ties_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_IO_SAFETENSORS_FILE_H_
