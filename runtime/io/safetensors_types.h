#ifndef LOCKSTEP_RUNTIME_IO_SAFETENSORS_TYPES_H_
#define LOCKSTEP_RUNTIME_IO_SAFETENSORS_TYPES_H_

#include <optional>
#include <string_view>

#include "ops/tensor/tensor.h"

namespace lockstep {

// An element type of the safetensors format.
struct StoredType {
  // The type's name in a safetensors header, such as "BF16".
  std::string_view code;
  // The type's name in messages, such as "bfloat16".
  std::string_view name;
  int bits;
  // The type that its values are read as. Empty if Lockstep does not read them.
  std::optional<DType> dtype;
  // Fills a CPU tensor of `dtype` from the stored bytes. Null if they are that tensor's already.
  void (*convert)(const char* stored, const Tensor& tensor);
};

// The type that a safetensors header calls `code`, or null if the format has no such type.
const StoredType* FindStoredType(std::string_view code);

const StoredType& StoredTypeOf(DType dtype);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_IO_SAFETENSORS_TYPES_H_
