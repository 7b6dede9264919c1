#include "ops/tensor/storage.h"

#include <utility>

#include "ops/tensor/tensor_state.h"

namespace lockstep::internal {

const Tensor& StoredValues(const Tensor& tensor) {
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): it lives as long as `tensor`.
  return ValuesOf(tensor);
}

Tensor CsrOffsets(const Tensor& tensor) {
  return tensor.state().csr ? tensor.state().csr->offsets : Tensor();
}

Tensor CsrColumns(const Tensor& tensor) {
  return tensor.state().csr ? tensor.state().csr->columns : Tensor();
}

Tensor RowIds(const Tensor& tensor) {
  return tensor.state().rows ? tensor.state().rows->ids : Tensor();
}

Tensor RowCount(const Tensor& tensor) {
  return tensor.state().rows ? tensor.state().rows->count : Tensor();
}

Tensor MakeRowSparse(const Shape& shape, Tensor ids, Tensor count, Tensor values) {
  return MakeRowSparse(shape, std::make_shared<RowSet>(std::move(ids), std::move(count)),
                       std::move(values));
}

Tensor TensorOver(std::shared_ptr<std::byte> memory, const Shape& shape, TensorOptions options) {
  return Tensor(std::make_shared<TensorState>(shape, options, std::move(memory)));
}

Tensor TensorInside(const Tensor& buffer, size_t byte_offset, const Shape& shape, DType dtype) {
  return TensorOver({buffer.state().memory, buffer.bytes() + byte_offset}, shape,
                    {dtype, buffer.device()});
}

Tensor WithPadding(const Tensor& whole, const Tensor& count) { return Wrap({whole, count}); }

}  // namespace lockstep::internal
