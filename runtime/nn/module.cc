#include "runtime/nn/module.h"

#include <algorithm>

#include "ops/elementwise/elementwise.h"
#include "ops/shape/shape_ops.h"
#include "ops/tensor/storage.h"
#include "ops/tensor/trained_parameters.h"

namespace lockstep {

Module::Module(ModuleOptions options) : options_(options), tree_(std::make_shared<Tree>()) {}

Module Module::Child(std::string_view name) const {
  Module child = *this;
  absl::StrAppend(&child.prefix_, name, ".");
  return child;
}

Tensor Module::Zeros(std::string_view name, const Shape& shape, Storage gradient) const {
  if (options_.shapes_only) return RegisterShape(name, shape, gradient);
  return Register(name, Tensor::Zeros(shape, tensor_options()), gradient);
}

Tensor Module::Normal(std::string_view name, const Shape& shape, double deviation,
                      Storage gradient) const {
  if (options_.shapes_only) return RegisterShape(name, shape, gradient);
  return Register(name, RandomNormal(KeyFor(name), shape, 0, deviation, tensor_options()),
                  gradient);
}

Tensor Module::Uniform(std::string_view name, const Shape& shape, double bound,
                       Storage gradient) const {
  if (options_.shapes_only) return RegisterShape(name, shape, gradient);
  return Register(name, RandomUniform(KeyFor(name), shape, -bound, bound, tensor_options()),
                  gradient);
}

Tensor Module::Parameter(std::string_view name, const Tensor& initial, Storage gradient) const {
  return Register(name, Cast(initial.Detach(), options_.dtype).Clone().To(options_.device),
                  gradient);
}

Tensor Module::Buffer(std::string_view name, const Tensor& initial) const {
  const DType dtype = IsFloating(initial.dtype()) ? options_.dtype : initial.dtype();
  const Tensor copy = Cast(initial.Detach(), dtype).Clone().To(options_.device);
  return tree_->buffers.emplace_back(UnusedName(name), copy).tensor;
}

std::vector<NamedTensor> Module::state() const {
  std::vector<NamedTensor> all = parameters();
  std::ranges::copy(buffers(), std::back_inserter(all));
  return all;
}

std::vector<NamedTensor> Module::Below(const std::vector<NamedTensor>& all) const {
  std::vector<NamedTensor> found;
  for (const auto& [name, tensor] : all) {
    if (name.starts_with(prefix_)) found.push_back({name.substr(prefix_.size()), tensor});
  }
  return found;
}

RandomKey Module::KeyFor(std::string_view name) const {
  return RandomKey(options_.seed).Fork("weights").Fork(absl::StrCat(prefix_, name));
}

std::string Module::UnusedName(std::string_view name) const {
  std::string full_name = absl::StrCat(prefix_, name);
  if (std::ranges::count(tree_->parameters, full_name, &NamedTensor::name) > 0)
    throw BadInput("the model already has a parameter named \"", full_name, "\"");
  if (std::ranges::count(tree_->buffers, full_name, &NamedTensor::name) > 0)
    throw BadInput("the model already has a buffer named \"", full_name, "\"");
  return full_name;
}

Tensor Module::RegisterShape(std::string_view name, const Shape& shape, Storage gradient) const {
  return Register(name, internal::TensorOver(nullptr, shape, tensor_options()), gradient);
}

Tensor Module::Register(std::string_view name, const Tensor& tensor, Storage gradient) const {
  tree_->parameters.push_back({UnusedName(name), tensor.RequireGradient(gradient)});
  internal::MarkAsParameter(tensor);
  return tensor;
}

void AverageInto(const Module& average, const Module& model, double decay) {
  if (!(decay >= 0 && decay <= 1))
    throw BadInput("AverageInto: the decay must be from 0 to 1, not ", decay);
  const std::vector<NamedTensor> to = average.state();
  const std::vector<NamedTensor> from = model.state();
  const auto describe = [](const NamedTensor& one) {
    return absl::StrCat(one.name, " as ", one.tensor.Describe());
  };
  const auto [mine, theirs] = std::ranges::mismatch(to, from, {}, describe, describe);
  if (mine != to.end() || theirs != from.end()) {
    throw BadInput("AverageInto: the average has ", mine == to.end() ? "nothing" : describe(*mine),
                   " where the model has ", theirs == from.end() ? "nothing" : describe(*theirs));
  }
  const size_t parameters = model.parameters().size();
  for (size_t i = 0; i < to.size(); ++i) {
    const Tensor old = internal::StoredValues(to[i].tensor).Detach();
    const Tensor now = internal::StoredValues(from[i].tensor).Detach();
    // In this form a weight that never changes keeps its bits, as does any with a decay of 0.
    old.CopyFrom(i < parameters ? now + (old - now) * decay : now);
  }
}

}  // namespace lockstep
