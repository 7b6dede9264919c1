#include "ops/autograd/tape.h"
#include "ops/ragged/device_lengths.h"
#include "ops/ragged/pooling_kernels.h"
#include "ops/ragged/ragged.h"
#include "ops/tensor/in_place.h"
#include "ops/tensor/launch.h"
#include "ops/tensor/tensor_state.h"

namespace lockstep {
namespace {

Tensor PoolOverTime(std::string_view op, kernels::Pooling pooling, const Ragged& sequences) {
  const Tensor x = internal::Unwrap(sequences.values()).whole;
  RequireFloating(op, x);
  const internal::DeviceLengths lengths = sequences.on_device();
  const Tensor starts = lengths.starts;
  const Tensor y = Tensor::Empty(x.shape().With(0, sequences.size()), x.options());
  const auto forward = [=]<typename T>() {
    return kernels::Pool<T>{.pooling = pooling,
                            .starts = starts.data<int64_t>(),
                            .sequences = y.size(0),
                            .mean_length = 1 + x.size(0) / (y.size(0) + 1),
                            .width = x.shape().Product(1, x.rank()),
                            .x = x.data<T>(),
                            .y = y.data<T>()};
  };
  LaunchLike(x, forward);
  const auto gradient = [=](const Tensor& dy) {
    const Tensor dx = Tensor::Empty(x.shape(), x.options());
    if (lengths.has_spare_rows) Fill(dx, 0);
    LaunchLike(x, [&]<typename T>() {
      return kernels::PoolGradient<T>{forward.template operator()<T>(), dy.data<T>(), dx.data<T>()};
    });
    return dx;
  };
  return Record(y, {{x, gradient}});
}

}  // namespace

Tensor SumOverTime(const Ragged& x) {
  return PoolOverTime("SumOverTime", kernels::Pooling::kSum, x);
}
Tensor MeanOverTime(const Ragged& x) {
  return PoolOverTime("MeanOverTime", kernels::Pooling::kMean, x);
}
Tensor FirstOverTime(const Ragged& x) {
  return PoolOverTime("FirstOverTime", kernels::Pooling::kFirst, x);
}
Tensor MaxOverTime(const Ragged& x) {
  return PoolOverTime("MaxOverTime", kernels::Pooling::kMax, x);
}

}  // namespace lockstep
