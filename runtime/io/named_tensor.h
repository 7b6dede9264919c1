#ifndef LOCKSTEP_RUNTIME_IO_NAMED_TENSOR_H_
#define LOCKSTEP_RUNTIME_IO_NAMED_TENSOR_H_

#include <string>

#include "ops/tensor/tensor.h"

namespace [[gnu::visibility("default")]] lockstep {

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_IO_NAMED_TENSOR_H_
