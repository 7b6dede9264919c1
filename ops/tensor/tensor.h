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

// Dense is contiguous and row-major. The sparse storages are matrices: see ops/sparse/sparse.h.
enum class Storage : uint8_t { kDense, kCsr, kRowSparse };

struct TensorOptions {
  DType dtype = DType::kFloat32;
  Device device = Device::kCpu;

  bool operator==(const TensorOptions&) const = default;
};

// A handle: copies share their values and their gradient. Operators are free functions that return
// new tensors; on a GPU they only queue work, and reading a value waits for it.
class Tensor {
 public:
  // No tensor at all, as an absent option is. Only defined() may be called on it.
  Tensor() = default;
  explicit Tensor(std::shared_ptr<internal::TensorState> state) : state_(std::move(state)) {}

  static Tensor Empty(const Shape& shape, TensorOptions options = {});
  static Tensor Zeros(const Shape& shape, TensorOptions options = {});
  static Tensor Full(const Shape& shape, double value, TensorOptions options = {});

  // A CPU tensor that takes over `values` with no copy.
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
  // For messages, such as "float32 [2, 3] on cpu".
  std::string Describe() const;

  // A dense tensor's memory, on its device.
  std::byte* bytes() const;
  size_t byte_size() const { return elements() * SizeOf(dtype()); }
  template <typename T>
  T* data() const {
    RequireDType(DTypeOf<T>());
    return reinterpret_cast<T*>(bytes());
  }

  // These wait for the device, and throw if a kernel has met a bad index.
  template <typename T>
  std::vector<T> ToVector() const {
    RequireDType(DTypeOf<T>());
    std::vector<T> values(elements());
    ReadInto(values.data());
    return values;
  }
  // The only element, of any type.
  double item() const;

  // Gradients flow through the next three.

  // Itself if it is on `device` already, else a copy there.
  Tensor To(Device device) const;
  // A copy of a dense or CSR tensor.
  Tensor Clone() const;
  // Part of a dense tensor's memory, from element `offset`.
  Tensor View(const Shape& shape, int64_t offset = 0) const;

  // The same values, through which no gradient flows.
  Tensor Detach() const;
  // Overwrites a dense tensor with one of the same shape and type, from any device. It throws if
  // the open Tape follows `source`, or an operator whose result it would overwrite.
  void CopyFrom(const Tensor& source) const;

  // Makes this a leaf of the Tape, and returns it. `storage` says how its gradient travels between
  // ranks and is applied: kRowSparse for a table, whose untouched rows then cost nothing.
  // The gradient of a CSR matrix is always CSR, on the same pattern.
  Tensor RequireGradient(Storage storage = Storage::kDense) const;
  bool requires_gradient() const;
  // The sum of what backward passes have given this leaf, which is zero if none has reached it.
  Tensor gradient() const;
  bool has_gradient() const;
  void ClearGradient() const;

  // For operators.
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
