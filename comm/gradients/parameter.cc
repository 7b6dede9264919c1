#include "comm/gradients/parameter.h"

#include <utility>

#include "ops/autograd/gradient_slot.h"
#include "ops/tensor/storage.h"

namespace lockstep {

Parameter Parameter::Replicated(std::string name, const Tensor& tensor) {
  return {std::move(name), tensor, tensor.shape(), internal::IsTable(tensor)};
}

const Tensor& Parameter::values() const { return internal::StoredValues(tensor); }

}  // namespace lockstep
