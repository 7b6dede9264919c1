#include "comm/gradients/parameter.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "ops/autograd/gradient_slot.h"
#include "ops/tensor/storage.h"

namespace lockstep {

Parameter Parameter::Of(std::string name, const Tensor& tensor) {
  return {std::move(name), tensor, tensor.shape(), internal::IsTable(tensor)};
}

Tensor Parameter::updated_values() const {
  if (!slices.has_value()) return values();
  const int64_t begin = slices->cuts[slices->rank];
  return internal::Alias(values(), {slices->cuts[slices->rank + 1] - begin}, begin);
}

Tensor Parameter::UpdatedPartOf(const Tensor& gradient) const {
  if (!slices.has_value()) return gradient;
  return internal::Alias(gradient, updated_values().shape(), slices->cuts[slices->rank]);
}

Tensor Parameter::WholeState(const Tensor& own) const {
  if (!is_updated_in_parts()) return own;
  const auto shard = std::make_shared<internal::Shard>(
      slices.has_value() ? *slices : internal::ShardIn(tensor)->layout, own, name);
  return internal::MakeSharded(is_sharded() ? own.shape().With(0, shape[0]) : values().shape(),
                               shard);
}

std::vector<Tensor> LeavesOf(const std::vector<Parameter>& parameters) {
  std::vector<Tensor> tensors(parameters.size());
  std::ranges::transform(parameters, tensors.begin(), &Parameter::tensor);
  return tensors;
}

}  // namespace lockstep
