#include "runtime/checkpoint/safetensors_file.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstring>
#include <string_view>

#include "nlohmann/json.hpp"
#include "ops/engine/in_place.h"
#include "ops/sparse/sparse.h"
#include "runtime/checkpoint/json_nesting.h"

namespace lockstep {
namespace {

using Json = nlohmann::json;

static_assert(std::endian::native == std::endian::little);

constexpr std::array<std::string_view, 4> kTypeNames = {"F32", "F64", "I32", "I64"};  // By DType.
constexpr std::string_view kMetadata = "__metadata__";
constexpr uint64_t kLargestHeader = 100'000'000;

SafetensorsReader::Entry ParseEntry(const std::string& name, const Json& json, int64_t data_size) {
  const auto type_name = json.at("dtype").get<std::string>();
  const auto* const type = std::ranges::find(kTypeNames, type_name);
  if (type == kTypeNames.end()) {
    throw BadInput("\"", name, "\" has type ", type_name, "; convert it to F32, F64, I32 or I64");
  }
  const auto dtype = static_cast<DType>(type - kTypeNames.begin());
  const Shape shape(json.at("shape").get<std::vector<int64_t>>());
  const auto [begin, end] = json.at("data_offsets").get<std::array<int64_t, 2>>();
  if (begin < 0 || end < begin || end > data_size) {
    throw BadInput("the file is cut off or damaged: \"", name, "\" lies outside it");
  }
  const auto element_size = static_cast<int64_t>(SizeOf(dtype));
  if ((end - begin) % element_size != 0 || (end - begin) / element_size != shape.elements()) {
    throw BadInput("\"", name, "\" has ", end - begin, " bytes, which do not fit its shape ",
                   shape);
  }
  return {dtype, shape, begin};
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

void WriteSafetensors(const ByteSink& sink, const std::vector<NamedTensor>& tensors) {
  const std::vector<NamedTensor> dense = AsDenseTensors(tensors);
  Json header = {{kMetadata, {{"format", "pt"}}}};
  size_t offset = 0;
  for (const auto& [name, tensor] : dense) {
    if (header.contains(name)) throw BadInput("cannot save two tensors named \"", name, "\"");
    header[name] = {{"dtype", kTypeNames[static_cast<int>(tensor.dtype())]},
                    {"shape", tensor.shape().sizes()},
                    {"data_offsets", {offset, offset + tensor.byte_size()}}};
    offset += tensor.byte_size();
  }
  std::string text = header.dump();
  // Readers that map the file want the data aligned.
  text.resize((text.size() + 7) / 8 * 8, ' ');
  const uint64_t length = text.size();
  sink({reinterpret_cast<const char*>(&length), sizeof(length)});
  sink(text);
  for (const NamedTensor& named : dense) WriteBytes(named.tensor, sink);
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
    Entry entry = ParseEntry(name, json, static_cast<int64_t>(file_size) - data_start);
    entry.offset += data_start;
    entries_.emplace(name, std::move(entry));
  }
}

void SafetensorsReader::ReadInto(const Tensor& tensor, const Entry& entry) {
  file_.seekg(entry.offset);
  ForEachPiece(tensor, [&](const Tensor& piece) {
    const Tensor stored = Tensor::Empty(piece.shape(), {entry.dtype});
    if (!file_.read(reinterpret_cast<char*>(stored.bytes()),
                    static_cast<std::streamsize>(stored.byte_size()))) {
      throw BadInput(path_.string(), ": cannot read all of the file");
    }
    piece.CopyFrom(Converted(stored, piece.dtype()));
  });
}

}  // namespace lockstep
