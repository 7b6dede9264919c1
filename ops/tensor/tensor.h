#ifndef LOCKSTEP_OPS_TENSOR_TENSOR_H_
#define LOCKSTEP_OPS_TENSOR_TENSOR_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "ops/base/error.h"
#include "ops/device/device.h"
#include "ops/tensor/dtype.h"
#include "ops/tensor/shape.h"

namespace lockstep::internal {
struct TensorState;
}  // namespace lockstep::internal

namespace [[gnu::visibility("default")]] lockstep {

// How a tensor stores its values. A dense tensor is contiguous and row-major. CSR and row-sparse
// tensors are always matrices: see ops/sparse/sparse.h.
enum class Storage : uint8_t { kDense, kCsr, kRowSparse };

struct TensorOptions {
  DType dtype = DType::kFloat32;
  Device device = Device::kCpu;

  bool operator==(const TensorOptions&) const = default;
};

// A handle to a tensor: copies of the handle share the values and the gradient. Operators are free
// functions that return new tensors. On a GPU they only queue work, and reading a value waits for
// it.
class Tensor {
 public:
  // An undefined tensor, which stands for an absent one. Only defined() may be called on it.
  Tensor() = default;
  explicit Tensor(std::shared_ptr<internal::TensorState> state) : state_(std::move(state)) {}

  static Tensor Empty(const Shape& shape, TensorOptions options = {});
  static Tensor Zeros(const Shape& shape, TensorOptions options = {});
  static Tensor Full(const Shape& shape, double value, TensorOptions options = {});

  // Makes a CPU tensor that takes over the memory of `values`, with no copy.
  template <typename T>
  static Tensor FromVector(std::vector<T> values, const Shape& shape) {
    const auto owner = std::make_shared<std::vector<T>>(std::move(values));
    return Adopt({owner, reinterpret_cast<std::byte*>(owner->data())}, owner->size(), shape,
                 DTypeOf<T>());
  }
  template <typename T>
  static Tensor FromVector(std::vector<T> values) {
    const Shape shape{static_cast<int64_t>(values.size())};
    return FromVector(std::move(values), shape);
  }

  bool defined() const { return state_ != nullptr; }
  const Shape& shape() const;
  int rank() const { return shape().rank(); }
  int64_t size(int axis) const { return shape()[axis]; }
  int64_t elements() const { return shape().elements(); }
  TensorOptions options() const;
  DType dtype() const { return options().dtype; }
  Device device() const { return options().device; }
  Storage storage() const;
  // The type, shape and device as text for messages, such as "float32 [2, 3] on cpu".
  std::string Describe() const;

  // The address of a dense tensor's memory, which is on the tensor's device.
  std::byte* bytes() const;
  size_t byte_size() const { return elements() * SizeOf(dtype()); }
  template <typename T>
  T* data() const {
    RequireDType(DTypeOf<T>());
    return reinterpret_cast<T*>(bytes());
  }

  // Copies the elements to the host. Waits for the device, and throws if a kernel has met a bad
  // index.
  template <typename T>
  std::vector<T> ToVector() const {
    RequireDType(DTypeOf<T>());
    std::vector<T> values(elements());
    ReadInto(values.data());
    return values;
  }
  // The value of a one-element tensor of any type. Like ToVector, it waits for the device.
  double item() const;

  // This tensor on `device`, copied only if it is elsewhere. Gradients flow through it.
  Tensor To(Device device) const;
  // A copy of a dense or CSR tensor. Gradients flow through it.
  Tensor Clone() const;
  // A tensor that shares this dense tensor's memory from element `offset`. Gradients flow through
  // it.
  Tensor View(const Shape& shape, int64_t offset = 0) const;

  // A tensor that shares this one's values, and through which no gradient flows.
  Tensor Detach() const;
  // Overwrites this dense tensor with one of the same shape and type, from any device. Under an
  // open Tape, it throws if `source` requires a gradient or this tensor is a recorded operator's
  // result.
  void CopyFrom(const Tensor& source) const;

  // Makes this tensor a leaf of the Tape, like requires_grad_(), and returns it. `storage` is the
  // form in which its gradient is all-reduced and applied: kRowSparse suits an embedding table,
  // whose untouched rows then cost nothing. A sparse matrix's gradient always has that matrix's
  // storage and pattern.
  Tensor RequireGradient(Storage storage = Storage::kDense) const;
  bool requires_gradient() const;
  // The gradient that backward passes have accumulated in this leaf, or zeros if none reached it.
  Tensor gradient() const;
  bool has_gradient() const;
  void ClearGradient() const;

  // The tensor's internals, for the code of operators.
  internal::TensorState& state() const;

 private:
  static Tensor Adopt(std::shared_ptr<std::byte> memory, size_t count, const Shape& shape,
                      DType dtype);
  void RequireDType(DType dtype) const;
  void ReadInto(void* host) const;

  std::shared_ptr<internal::TensorState> state_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_TENSOR_TENSOR_H_
