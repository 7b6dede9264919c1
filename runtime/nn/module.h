#ifndef LOCKSTEP_RUNTIME_NN_MODULE_H_
#define LOCKSTEP_RUNTIME_NN_MODULE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ops/random/random.h"
#include "ops/tensor/tensor.h"
#include "runtime/io/named_tensor.h"

namespace [[gnu::visibility("default")]] lockstep {

struct ModuleOptions {
  Device device = Device::kCpu;
  DType dtype = DType::kFloat32;
  uint64_t seed = 1;
  // Zeros, Normal and Uniform then give tensors that have a shape and no memory, so that a model
  // can be measured before it is made. Such a model cannot be run.
  bool shapes_only = false;
};

// A place in a model's tree of parameters. Copies and children share the tree. A layer is given a
// child and makes its parameters there, so `Linear(model.Child("output"), 8, 1)` adds
// "output.weight" and "output.bias". Initial values depend on the seed and the full name alone.
class Module {
 public:
  explicit Module(ModuleOptions options = {});

  Module Child(std::string_view name) const;

  // Each of the next methods adds a parameter and returns it. `gradient` is kRowSparse for an
  // embedding table: see Tensor::RequireGradient.
  Tensor Zeros(std::string_view name, const Shape& shape, Storage gradient = Storage::kDense) const;
  Tensor Normal(std::string_view name, const Shape& shape, double deviation,
                Storage gradient = Storage::kDense) const;
  // Adds a parameter whose values are uniform from -bound to bound.
  Tensor Uniform(std::string_view name, const Shape& shape, double bound,
                 Storage gradient = Storage::kDense) const;
  // A copy of `initial`, in the module's type and on its device. If it is CSR, only its stored
  // values are trained.
  Tensor Parameter(std::string_view name, const Tensor& initial,
                   Storage gradient = Storage::kDense) const;

  // Adds a buffer: a tensor that is saved but not trained, such as running statistics. Integers
  // keep their type. All ranks must change a buffer alike.
  Tensor Buffer(std::string_view name, const Tensor& initial) const;

  // The parameters of this module and its children, in the order they were made, with names
  // relative to this module.
  std::vector<NamedTensor> parameters() const { return Below(tree_->parameters); }
  std::vector<NamedTensor> buffers() const { return Below(tree_->buffers); }
  // The parameters and then the buffers, as a saved model has them.
  std::vector<NamedTensor> state() const;

  TensorOptions tensor_options() const { return {options_.dtype, options_.device}; }

 private:
  struct Tree {
    std::vector<NamedTensor> parameters;
    std::vector<NamedTensor> buffers;
  };

  std::vector<NamedTensor> Below(const std::vector<NamedTensor>& all) const;
  std::string UnusedName(std::string_view name) const;
  Tensor RegisterShape(std::string_view name, const Shape& shape, Storage gradient) const;
  RandomKey KeyFor(std::string_view name) const;
  Tensor Register(std::string_view name, const Tensor& tensor, Storage gradient) const;

  ModuleOptions options_;
  std::string prefix_;
  std::shared_ptr<Tree> tree_;
};

// Sets each weight of `average` to decay x itself + (1 - decay) x the same weight of `model`, and
// copies the buffers. Both have the same structure, as when one network is built on each.
void AverageInto(const Module& average, const Module& model, double decay);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_NN_MODULE_H_
