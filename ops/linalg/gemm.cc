#include "ops/linalg/gemm.h"

#include <algorithm>

#include "ops/tensor/tensor_state.h"

namespace lockstep {

Tensor Product(const Factor& a, const Factor& b) {
  const Tensor c =
      Tensor::Empty(a.tensor.shape().With(-2, a.rows()).With(-1, b.columns()), a.tensor.options());
  ProductInto(c, a, b, /*adds=*/false);
  return c;
}

void ProductInto(const Tensor& c, const Factor& a, const Factor& b, bool adds) {
  WithFloatingType(c.dtype(), [&]<typename T>() {
    LaunchGemm<T>(c.device(), {.a = a.tensor.data<T>(),
                               .b = b.tensor.data<T>(),
                               .c = c.data<T>(),
                               .transpose_a = a.transposed,
                               .transpose_b = b.transposed,
                               .batch = c.shape().Product(0, c.rank() - 2),
                               .m = a.rows(),
                               .n = b.columns(),
                               .k = a.columns(),
                               .a_pitch = a.tensor.size(-1),
                               .b_pitch = b.tensor.size(-1),
                               .c_pitch = c.size(-1),
                               .beta = static_cast<T>(adds)});
  });
}

Tensor BlockOfRows(const Tensor& matrix, int64_t first, int64_t count) {
  return internal::Alias(matrix, matrix.shape().With(0, std::min(count, matrix.size(0) - first)),
                         first * matrix.shape().Product(1, matrix.rank()));
}

}  // namespace lockstep
