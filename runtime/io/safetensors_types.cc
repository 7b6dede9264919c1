#include "runtime/io/safetensors_types.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <utility>

#include "ops/base/error.h"

namespace lockstep {
namespace {

float FromBFloat16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

// A float16 has a sign, 5 bits of exponent with a bias of 15, and 10 bits of fraction.
float FromFloat16(uint16_t bits) {
  const uint32_t exponent = bits >> 10 & 31;
  const uint32_t fraction = bits & 1023;
  const uint32_t wide_exponent = exponent == 31 ? 255 : exponent + 127 - 15;
  const float size = exponent == 0 ? static_cast<float>(fraction) * 0x1p-24F
                                   : std::bit_cast<float>(wide_exponent << 23 | fraction << 13);
  return bits >> 15 == 0 ? size : -size;
}

int32_t FromBool(uint8_t byte) { return byte != 0 ? 1 : 0; }

template <typename Wide, typename Stored>
Wide FromInteger(Stored value) {
  if (!std::in_range<Wide>(value)) throw BadInput("the value ", value, " is too large for int64");
  return static_cast<Wide>(value);
}

template <typename Stored, auto Decode>
void ConvertElements(const char* stored, const Tensor& tensor) {
  auto* const values = tensor.data<decltype(Decode(Stored()))>();
  for (int64_t i = 0, count = tensor.elements(); i < count; ++i) {
    Stored element;
    std::memcpy(&element, stored + i * sizeof(Stored), sizeof(Stored));
    values[i] = Decode(element);
  }
}

template <typename Stored, typename Wide>
constexpr auto kWiden = ConvertElements<Stored, FromInteger<Wide, Stored>>;

// Floats of 8 bits or fewer mean nothing without scales, which the format does not describe.
constexpr StoredType kStoredTypes[] = {
    {"F32", "float32", 32, DType::kFloat32, nullptr},
    {"F64", "float64", 64, DType::kFloat64, nullptr},
    {"I32", "int32", 32, DType::kInt32, nullptr},
    {"I64", "int64", 64, DType::kInt64, nullptr},
    {"BF16", "bfloat16", 16, DType::kFloat32, ConvertElements<uint16_t, FromBFloat16>},
    {"F16", "float16", 16, DType::kFloat32, ConvertElements<uint16_t, FromFloat16>},
    {"BOOL", "bool", 8, DType::kInt32, ConvertElements<uint8_t, FromBool>},
    {"I8", "int8", 8, DType::kInt32, kWiden<int8_t, int32_t>},
    {"U8", "uint8", 8, DType::kInt32, kWiden<uint8_t, int32_t>},
    {"I16", "int16", 16, DType::kInt32, kWiden<int16_t, int32_t>},
    {"U16", "uint16", 16, DType::kInt32, kWiden<uint16_t, int32_t>},
    {"U32", "uint32", 32, DType::kInt64, kWiden<uint32_t, int64_t>},
    {"U64", "uint64", 64, DType::kInt64, kWiden<uint64_t, int64_t>},
    {"F4", "float4_e2m1", 4, std::nullopt, nullptr},
    {"F6_E2M3", "float6_e2m3", 6, std::nullopt, nullptr},
    {"F6_E3M2", "float6_e3m2", 6, std::nullopt, nullptr},
    {"F8_E4M3", "float8_e4m3", 8, std::nullopt, nullptr},
    {"F8_E4M3FNUZ", "float8_e4m3fnuz", 8, std::nullopt, nullptr},
    {"F8_E5M2", "float8_e5m2", 8, std::nullopt, nullptr},
    {"F8_E5M2FNUZ", "float8_e5m2fnuz", 8, std::nullopt, nullptr},
    {"F8_E8M0", "float8_e8m0", 8, std::nullopt, nullptr},
    {"C64", "complex64", 64, std::nullopt, nullptr}};

}  // namespace

const StoredType* FindStoredType(std::string_view code) {
  const StoredType* const found = std::ranges::find(kStoredTypes, code, &StoredType::code);
  return found == std::end(kStoredTypes) ? nullptr : found;
}

const StoredType& StoredTypeOf(DType dtype) {
  return *std::ranges::find(kStoredTypes, std::string_view(NameOf(dtype)), &StoredType::name);
}

}  // namespace lockstep
