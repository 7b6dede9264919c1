#include "runtime/nn/layers.h"

#include <algorithm>
#include <cmath>

#include "ops/elementwise/elementwise.h"
#include "ops/linalg/matmul.h"
#include "ops/sparse/sparse.h"

namespace lockstep {

Linear::Linear(const Module& module, int64_t inputs, int64_t outputs,
               const LinearOptions& options) {
  const double bound = 1 / std::sqrt(std::max<int64_t>(inputs, 1));
  weight = module.Uniform("weight", {outputs, inputs}, bound);
  if (options.bias) bias = module.Uniform("bias", {outputs}, bound);
}

Tensor Linear::operator()(const Tensor& x) const { return Affine(x, weight, bias); }

Embedding::Embedding(const Module& module, int64_t rows, int64_t width, double deviation)
    : Embedding(module, rows, width, EmbeddingOptions{.deviation = deviation}) {}

Embedding::Embedding(const Module& module, int64_t rows, int64_t width,
                     const EmbeddingOptions& options)
    : weight(module.Table("weight", rows, width, options)) {}

Tensor Embedding::operator()(const Tensor& input) const {
  return input.storage() == Storage::kCsr ? MatMul(input, weight) : Lookup(weight, input);
}

Mlp::Mlp(const Module& module, const std::vector<int64_t>& sizes) {
  if (sizes.size() < 2) throw BadInput("Mlp: needs at least an input and an output size");
  for (size_t i = 0; i + 1 < sizes.size(); ++i) {
    layers.emplace_back(module.Child(absl::StrCat(2 * i)), sizes[i], sizes[i + 1]);
  }
}

Tensor Mlp::operator()(const Tensor& x) const {
  Tensor y = x;
  for (size_t i = 0; i + 1 < layers.size(); ++i)
    y = AffineRelu(y, layers[i].weight, layers[i].bias);
  return layers.back()(y);
}

CrossNet::CrossNet(const Module& module, int64_t width, int64_t layers, int64_t rank) {
  if (layers < 0 || std::min(width, rank) < 1)
    throw BadInput("CrossNet: needs a width and a rank of at least 1, and 0 or more layers");
  const double deviation = std::sqrt(2 / static_cast<double>(width + rank));
  for (int64_t i = 0; i < layers; ++i) {
    weights.push_back({module.Normal(absl::StrCat("V_kernels.", i), {rank, width}, deviation),
                       module.Normal(absl::StrCat("W_kernels.", i), {width, rank}, deviation),
                       module.Zeros(absl::StrCat("bias.", i), {width})});
  }
}

Conv2d::Conv2d(const Module& module, const Conv2dOptions& options) : sliding(options.sliding) {
  if (std::min({options.inputs, options.outputs, options.size}) < 1)
    throw BadInput("Conv2d: inputs, outputs and size must each be at least 1");
  const Shape shape = {options.outputs, options.inputs, options.size, options.size};
  weight = module.Normal("weight", shape, std::sqrt(2.0) / std::sqrt(shape.With(1, 1).elements()));
  if (options.bias) bias = module.Zeros("bias", {options.outputs});
}

Tensor Conv2d::operator()(const Tensor& x) const {
  const Tensor y = Convolve(x, weight, sliding);
  return bias.defined() ? y + bias : y;
}

BatchNorm::BatchNorm(const Module& module, int64_t channels)
    : weights{module.Parameter("weight", Tensor::Full({channels}, 1)),
              module.Zeros("bias", {channels}),
              module.Buffer("running_mean", Tensor::Zeros({channels})),
              module.Buffer("running_var", Tensor::Full({channels}, 1)),
              module.Buffer("num_batches_tracked", Tensor::Zeros({}, {DType::kInt64}))} {}

Tensor BatchNorm::operator()(const Tensor& x, const SumOverBatch& sum_over_ranks,
                             const Then& then) const {
  return BatchNormalize(x, weights,
                        {.training = sum_over_ranks != nullptr,
                         .sum_over_batch = sum_over_ranks,
                         .residual = then.residual,
                         .relu = then.relu});
}

Rnn::Rnn(const Module& module, const RnnOptions& options) : options(options) {
  if (options.hidden < 1 || options.layers < 1)
    throw BadInput("Rnn: needs at least one layer and one hidden unit");
  if (options.projection > 0 && options.cell != CellKind::kLstm)
    throw BadInput(
        "Rnn: a projection is only for an LSTM; with a GRU, tanh or ReLU cell, leave it at 0");
  if (options.projection < 0)
    throw BadInput("Rnn: projection must be 0, or for an LSTM the width of its outputs");
  const int64_t outputs = options.projection > 0 ? options.projection : options.hidden;
  const int directions = options.bidirectional ? 2 : 1;
  const int64_t gates = GateCount(options.cell) * options.hidden;
  for (int64_t layer = 0; layer < options.layers; ++layer) {
    const int64_t inputs = layer == 0 ? options.inputs : directions * outputs;
    for (int direction = 0; direction < directions; ++direction) {
      const auto add = [&](std::string_view name, const Shape& shape) {
        return module.Uniform(absl::StrCat(name, "_l", layer, direction == 1 ? "_reverse" : ""),
                              shape, 1 / std::sqrt(options.hidden));
      };
      weights.push_back({add("weight_ih", {gates, inputs}), add("weight_hh", {gates, outputs}),
                         add("bias_ih", {gates}), add("bias_hh", {gates})});
      if (options.projection > 0)
        weights.back().weight_hr = add("weight_hr", {outputs, options.hidden});
    }
  }
}

RecurrentResult Rnn::operator()(const Ragged& x, const Call& call) const {
  return Recurrent(options.cell, x, weights,
                   {.bidirectional = options.bidirectional,
                    .initial = call.initial,
                    .dropout = options.dropout,
                    .noise = call.noise,
                    .table = call.table,
                    .use_cudnn = options.use_cudnn,
                    .cell_clip = options.cell_clip});
}

}  // namespace lockstep
