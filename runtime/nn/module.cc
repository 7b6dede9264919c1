#include "runtime/nn/module.h"

#include <algorithm>

#include "ops/shape/shape_ops.h"

namespace lockstep {

Module::Module(ModuleOptions options)
    : options_(options), tree_(std::make_shared<std::vector<NamedTensor>>()) {}

Module Module::Child(std::string_view name) const {
  Module child = *this;
  absl::StrAppend(&child.prefix_, name, ".");
  return child;
}

Tensor Module::Zeros(std::string_view name, const Shape& shape, Storage gradient) const {
  return Register(name, Tensor::Zeros(shape, tensor_options()), gradient);
}

Tensor Module::Normal(std::string_view name, const Shape& shape, double deviation,
                      Storage gradient) const {
  return Register(name, RandomNormal(KeyFor(name), shape, 0, deviation, tensor_options()),
                  gradient);
}

Tensor Module::Uniform(std::string_view name, const Shape& shape, double bound,
                       Storage gradient) const {
  return Register(name, RandomUniform(KeyFor(name), shape, -bound, bound, tensor_options()),
                  gradient);
}

Tensor Module::Parameter(std::string_view name, const Tensor& initial, Storage gradient) const {
  return Register(name, Cast(initial.Detach(), options_.dtype).Clone().To(options_.device),
                  gradient);
}

std::vector<NamedTensor> Module::parameters() const {
  std::vector<NamedTensor> found;
  for (const auto& [name, tensor] : *tree_) {
    if (name.starts_with(prefix_)) found.push_back({name.substr(prefix_.size()), tensor});
  }
  return found;
}

RandomKey Module::KeyFor(std::string_view name) const {
  return RandomKey(options_.seed).Fork("weights").Fork(absl::StrCat(prefix_, name));
}

Tensor Module::Register(std::string_view name, const Tensor& tensor, Storage gradient) const {
  const std::string full_name = absl::StrCat(prefix_, name);
  if (std::ranges::count(*tree_, full_name, &NamedTensor::name) > 0) {
    throw BadInput("the model already has a parameter named \"", full_name, "\"");
  }
  tree_->push_back({full_name, tensor.RequireGradient(gradient)});
  return tensor;
}

}  // namespace lockstep
