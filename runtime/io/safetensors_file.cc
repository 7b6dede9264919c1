#include "runtime/io/safetensors_file.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstring>
#include <set>
#include <string_view>
#include <utility>

#include "absl/strings/str_join.h"
#include "nlohmann/json.hpp"
#include "ops/sparse/sparse.h"
#include "ops/tensor/in_place.h"
#include "runtime/io/json_nesting.h"

namespace lockstep {
namespace {

using Json = nlohmann::json;

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMetadata = "__metadata__";
constexpr uint64_t kLargestHeader = 100'000'000;

SafetensorsReader::Entry ParseEntry(const std::string& name, const Json& json, int64_t data_start,
                                    int64_t file_size) {
  const auto code = json.at("dtype").get<std::string>();
  const StoredType* const type = FindStoredType(code);
  if (type == nullptr) throw BadInput("\"", name, "\" has the unknown type ", code);
  std::vector<uint64_t> sizes;
  int64_t bits = type->bits;
  bool overflows = false;
  for (const Json& size : json.at("shape").get_ref<const Json::array_t&>()) {
    if (!size.is_number_unsigned())
      throw BadInput("\"", name, "\" has a negative size, or one that is no whole number");
    overflows |= __builtin_mul_overflow(bits, sizes.emplace_back(size.get<uint64_t>()), &bits);
  }
  if (std::ranges::count(sizes, 0) > 0) overflows = false;
  const auto [begin, end] = json.at("data_offsets").get<std::array<int64_t, 2>>();
  if (begin < 0 || end < begin || end > file_size - data_start) {
    throw BadInput("the file is cut off or damaged: \"", name, "\" lies outside it");
  }
  if (overflows || bits % 8 != 0 || bits / 8 != end - begin) {
    throw BadInput("\"", name, "\" has ", end - begin, " bytes, which do not fit its shape [",
                   absl::StrJoin(sizes, ", "), "]");
  }
  return {type, std::move(sizes), bits / type->bits, data_start + begin, data_start + end};
}

}  // namespace

std::vector<NamedTensor> AsDenseTensors(const std::vector<NamedTensor>& tensors) {
  std::vector<NamedTensor> dense;
  for (const auto& [name, tensor] : tensors) {
    if (tensor.storage() != Storage::kCsr) {
      dense.push_back({name, tensor});
      continue;
    }
    const auto [offsets, columns, values] = PartsOfCsr(tensor);
    const std::array parts = {offsets, Converted(columns, DType::kInt64), values,
                              Tensor::FromVector(tensor.shape().sizes())};
    for (size_t i = 0; i < parts.size(); ++i)
      dense.push_back({absl::StrCat(name, kCsrSuffixes[i]), parts[i]});
  }
  return dense;
}

std::string SafetensorsHeader(const std::vector<NamedTensor>& dense) {
  Json header = {{kMetadata, {{"format", "pt"}}}};
  size_t offset = 0;
  for (const auto& [name, tensor] : dense) {
    if (header.contains(name)) throw BadInput("cannot save two tensors named \"", name, "\"");
    header[name] = {{"dtype", StoredTypeOf(tensor.dtype()).code},
                    {"shape", tensor.shape().sizes()},
                    {"data_offsets", {offset, offset + tensor.byte_size()}}};
    offset += tensor.byte_size();
  }
  std::string text = header.dump();
  // Readers that map the file want the data aligned.
  text.resize((text.size() + 7) / 8 * 8, ' ');
  const uint64_t length = text.size();
  return absl::StrCat(BytesOf(std::span(&length, 1)), text);
}

void WriteSafetensors(const ByteSink& sink, const std::vector<NamedTensor>& tensors) {
  const std::vector<NamedTensor> dense = AsDenseTensors(tensors);
  sink(SafetensorsHeader(dense));
  for (const NamedTensor& named : dense) WriteBytes(named.tensor, sink);
}

bool StartsLikeSafetensors(const std::filesystem::path& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return false;
  std::ifstream file(path, std::ios::binary);
  uint64_t length = 0;
  return file.read(reinterpret_cast<char*>(&length), sizeof(length)) && length <= kLargestHeader &&
         file.get() == '{';
}

SafetensorsReader::SafetensorsReader(const std::filesystem::path& path)
    : path_(path), file_(path, std::ios::binary) {
  if (!file_) throw BadInput(path.string(), ": cannot open: ", std::strerror(errno));
  try {
    ReadHeader();
  } catch (const Json::exception& error) {
    throw BadInput(path.string(), ": the safetensors header is damaged: ", error.what());
  } catch (const Error& error) {
    throw BadInput(path.string(), ": ", error.what());
  }
}

void SafetensorsReader::ReadHeader() {
  if (!std::filesystem::is_regular_file(path_)) throw BadInput("this is not a file");
  const uint64_t file_size = std::filesystem::file_size(path_);
  uint64_t length = 0;
  if (!file_.read(reinterpret_cast<char*>(&length), sizeof(length)) ||
      length > file_size - sizeof(length)) {
    // torch.save writes a zip archive.
    if (BytesOf(std::span(&length, 1)).starts_with("PK\3\4"))
      throw BadInput("this is not a safetensors file; save it with safetensors.torch.save_model");
    throw BadInput("this is not a safetensors file, or it is cut off");
  }
  if (length > kLargestHeader) throw BadInput("the header is longer than the limit of 100 MB");
  std::string text(length, ' ');
  file_.read(text.data(), static_cast<std::streamsize>(length));
  const auto data_start = static_cast<int64_t>(sizeof(length) + length);

  RequireShallowJson(text);
  const Json header = Json::parse(text);
  for (const auto& [name, json] : header.get_ref<const Json::object_t&>()) {
    if (name == kMetadata) continue;
    entries_.emplace(name, ParseEntry(name, json, data_start, static_cast<int64_t>(file_size)));
  }
  RequireEveryByteUsed(data_start, static_cast<int64_t>(file_size));
  if (header.contains(kMetadata)) ReadTies(header.at(kMetadata));
}

void SafetensorsReader::ReadTies(const Json& metadata) {
  if (!metadata.is_object()) return;
  for (const auto& [name, value] : metadata.get_ref<const Json::object_t&>()) {
    if (value.is_string() && entries_.contains(value.get<std::string>()) &&
        !entries_.contains(name))
      ties_.emplace(name, value.get<std::string>());
  }
}

void SafetensorsReader::RequireEveryByteUsed(int64_t data_start, int64_t file_size) const {
  std::set<std::pair<int64_t, int64_t>> ranges = {{file_size, file_size}};
  for (const auto& [name, entry] : entries_) {
    if (entry.end > entry.begin) ranges.emplace(entry.begin, entry.end);
  }
  int64_t used = data_start;
  for (const auto& [begin, end] : ranges) {
    if (begin < used) throw BadInput("the file is damaged: two tensors overlap at byte ", begin);
    if (begin > used) {
      throw BadInput("the file is damaged: the ", begin - used, " bytes from byte ", used,
                     " on belong to no tensor");
    }
    used = end;
  }
}

Shape SafetensorsReader::EntryShape(const std::string& name) const {
  const std::vector<uint64_t>& sizes = entries_.at(name).sizes;
  try {
    return Shape(std::vector<int64_t>(sizes.begin(), sizes.end()));
  } catch (const Error& error) {
    throw BadInput(path_.string(), ": \"", name, "\": ", error.what());
  }
}

DType SafetensorsReader::EntryType(const std::string& name) const {
  const StoredType& type = *entries_.at(name).type;
  if (type.dtype.has_value()) return *type.dtype;
  throw BadInput(path_.string(), ": \"", name, "\" has type ", type.code,
                 "; convert it to F32, BF16 or F16");
}

Tensor SafetensorsReader::Read(const std::string& name) {
  const Tensor tensor = Tensor::Empty(EntryShape(name), {EntryType(name)});
  ReadInto(tensor, name);
  return tensor;
}

void SafetensorsReader::ReadInto(const Tensor& tensor, const std::string& name) {
  const StoredType& type = *entries_.at(name).type;
  const DType dtype = EntryType(name);
  file_.seekg(entries_.at(name).begin);
  std::string unconverted;
  WritePieces(tensor, [&](const Tensor& piece) {
    const Tensor values = Tensor::Empty(piece.shape(), {dtype});
    const int64_t size = piece.elements() * type.bits / 8;
    if (type.convert != nullptr) unconverted.resize(size);
    char* const bytes =
        type.convert != nullptr ? unconverted.data() : reinterpret_cast<char*>(values.bytes());
    try {
      if (!file_.read(bytes, size)) throw BadInput("cannot read all of the file");
      if (type.convert != nullptr) type.convert(bytes, values);
    } catch (const Error& error) {
      throw BadInput(path_.string(), ": \"", name, "\": ", error.what());
    }
    piece.CopyFrom(Converted(values, piece.dtype()));
  });
}

}  // namespace lockstep
