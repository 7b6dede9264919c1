#include "ops/norm/batch_norm.h"

#include <vector>

#include "ops/autograd/tape.h"
#include "ops/broadcast/fold.h"
#include "ops/norm/batch_norm_kernels.h"
#include "ops/norm/running_statistics.h"
#include "ops/tensor/launch.h"

namespace lockstep {
namespace {

constexpr std::string_view kName = "BatchNormalize";

void Validate(const Tensor& x, const BatchNormWeights& w, const BatchNormOptions& options) {
  RequireFloating(kName, x);
  for (const Tensor& vector : {w.weight, w.bias, w.running_mean, w.running_var}) {
    RequireFloating(kName, vector);
    RequireAlike(kName, x, vector);
    if (x.rank() < 2 || vector.shape() != Shape{x.size(-1)}) {
      throw BadInput(kName, ": input ", x.shape(), " and weights ", vector.shape(),
                     " are not [..., channels] and [channels]");
    }
  }
  if (const Tensor& count = w.num_batches_tracked;
      count.defined() &&
      (count.rank() != 0 || count.options() != TensorOptions{DType::kInt64, x.device()}))
    throw BadInput(kName, ": num_batches_tracked is ", count.Describe(),
                   ", not an int64 scalar beside the input");
  if (!options.residual.defined()) return;
  RequireFloating(kName, options.residual);
  RequireAlike(kName, x, options.residual);
  if (options.residual.shape() != x.shape())
    throw BadInput(kName, ": input ", x.shape(), " and residual ", options.residual.shape(),
                   " differ");
}

int64_t RowCount(const Tensor& x) { return x.shape().Product(0, x.rank() - 1); }

// The shape [chunks, count, channels], which holds `count` sums for each chunk of rows.
Shape ForEachChunk(const Tensor& x, int64_t count) {
  return {DivideRoundingUp(RowCount(x), kernels::kNormChunkRows), count, x.size(-1)};
}

template <typename T>
kernels::ChannelScaling<T> ScalingIn(const Tensor& rows) {
  const auto row = [&](int i) { return rows.data<T>() + i * rows.size(1); };
  return {row(0), row(1), row(2), row(3), row(4)};
}

Tensor MomentsOf(const Tensor& x, const SumOverBatch& sum_over_batch) {
  const Tensor scratch = Tensor::Empty(ForEachChunk(x, 2), x.options());
  const Tensor by_chunk =
      Tensor::Empty(ForEachChunk(x, kernels::kMoments), {DType::kFloat64, x.device()});
  LaunchLike(x, [&]<typename T>() {
    return kernels::ChunkMoments<T>{x.data<T>(), RowCount(x), x.size(-1), scratch.data<T>(),
                                    by_chunk.data<double>()};
  });
  const Tensor moments = Fold(kernels::Folding::kSum, by_chunk, 0, 1);
  if (sum_over_batch) sum_over_batch(moments);
  return moments;
}

BatchNormWeights WithSpareStatistics(BatchNormWeights weights) {
  weights.running_mean = weights.running_mean.Clone();
  weights.running_var = weights.running_var.Clone();
  weights.num_batches_tracked = {};
  return weights;
}

struct Backward {
  // Returns the gradients of x, the weight, the bias and the residual, if there is one.
  std::vector<Tensor> operator()(const std::vector<Tensor>& incoming) const {
    const Tensor& dy = incoming.front();
    const int64_t channels = x.size(-1);
    const auto batch = [&]<typename T>() {
      return kernels::NormalizedBatch<T>{x.data<T>(),  DataOrNull<T>(rectified),
                                         dy.data<T>(), RowCount(x),
                                         channels,     ScalingIn<T>(scaling)};
    };
    const Tensor by_chunk = Tensor::Empty(ForEachChunk(x, 2), x.options());
    LaunchLike(x, [&]<typename T>() {
      return kernels::ChunkGradients<T>{batch.operator()<T>(), by_chunk.data<T>()};
    });
    // The weight and bias get only this rank's sums, since the reducer all-reduces their gradients.
    const Tensor own_sums = Fold(kernels::Folding::kSum, by_chunk, 0, 1);
    const Tensor sums = own_sums.Clone();
    if (sum_over_batch) sum_over_batch(sums);

    const Tensor dx = Tensor::Empty(x.shape(), x.options());
    const Tensor d_residual = has_residual ? Tensor::Empty(x.shape(), x.options()) : Tensor();
    LaunchLike(x, [&]<typename T>() {
      return kernels::NormalizeGradient<T>{batch.operator()<T>(), sums.data<T>(), dx.data<T>(),
                                           DataOrNull<T>(d_residual)};
    });
    std::vector<Tensor> gradients = {dx, own_sums.View({channels}, channels),
                                     own_sums.View({channels})};
    if (has_residual) gradients.push_back(d_residual);
    return gradients;
  }

  Tensor x;
  // The forward result if it went through ReLU, and otherwise undefined.
  Tensor rectified;
  Tensor scaling;
  SumOverBatch sum_over_batch;
  bool has_residual;
};

}  // namespace

bool& internal::RepeatsRunningStatistics() {
  thread_local bool repeats = false;
  return repeats;
}

Tensor BatchNormalize(const Tensor& x, const BatchNormWeights& weights,
                      const BatchNormOptions& options) {
  Validate(x, weights, options);
  const int64_t channels = x.size(-1);
  const Tensor moments = options.training ? MomentsOf(x, options.sum_over_batch) : Tensor();
  const Tensor scaling =
      Tensor::Empty({kernels::ChannelScaling<float>::kRows, channels}, x.options());
  const BatchNormWeights updated = options.training && internal::RepeatsRunningStatistics()
                                       ? WithSpareStatistics(weights)
                                       : weights;
  LaunchLike(x, [&]<typename T>() {
    return kernels::FindScaling<T>{.moments = DataOrNull<double>(moments),
                                   .channels = channels,
                                   .weight = weights.weight.data<T>(),
                                   .running_mean = updated.running_mean.data<T>(),
                                   .running_var = updated.running_var.data<T>(),
                                   .batches = DataOrNull<int64_t>(updated.num_batches_tracked),
                                   .momentum = options.momentum,
                                   .epsilon = options.epsilon,
                                   .scaling = ScalingIn<T>(scaling)};
  });
  const Tensor y = Tensor::Empty(x.shape(), x.options());
  LaunchLike(x, [&]<typename T>() {
    return kernels::Normalize<T>{x.data<T>(),
                                 RowCount(x),
                                 channels,
                                 ScalingIn<T>(scaling),
                                 weights.bias.data<T>(),
                                 DataOrNull<T>(options.residual),
                                 options.relu,
                                 y.data<T>()};
  });

  std::vector<Tensor> inputs = {x, weights.weight, weights.bias};
  if (options.residual.defined()) inputs.push_back(options.residual);
  Record({y}, inputs,
         Backward{.x = x,
                  .rectified = options.relu ? y.Detach() : Tensor(),
                  .scaling = scaling,
                  .sum_over_batch = options.training ? options.sum_over_batch : nullptr,
                  .has_residual = options.residual.defined()});
  return y;
}

}  // namespace lockstep
