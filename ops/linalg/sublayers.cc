#include "ops/linalg/sublayers.h"

#include <functional>
#include <utility>
#include <vector>

#include "ops/autograd/tape.h"
#include "ops/broadcast/fold.h"
#include "ops/elementwise/layer_kernels.h"
#include "ops/linalg/gemm.h"
#include "ops/tensor/in_place.h"

namespace lockstep::internal {
namespace {

// The weight as a factor [in, out], and as one [out, in].
Factor Forwards(const Projection& layer) { return {layer.weight, !layer.is_transposed}; }
Factor Backwards(const Projection& layer) { return {layer.weight, layer.is_transposed}; }

void ProjectInto(const Tensor& y, const Tensor& x, const Projection& layer,
                 const Tensor& residual) {
  LaunchLike(y, [&]<typename T>() {
    return kernels::StartAtBias<T>{layer.bias.data<T>(), DataOrNull<T>(residual), y.data<T>(),
                                   y.size(0), y.size(1)};
  });
  ProductInto(y, {x}, Forwards(layer), /*adds=*/true);
}

// Adds up the gradients of a layer's weights over blocks of rows. A frozen weight gets none.
struct LayerGradients {
  void Add(const std::function<Tensor()>& input, const Tensor& dy) {
    if (layer.weight.requires_gradient()) {
      const bool adds = weight.defined();
      if (!adds) weight = Tensor::Empty(layer.weight.shape(), dy.options());
      const Tensor x = input();
      ProductInto(weight, Transposed(layer.is_transposed ? x : dy), {layer.is_transposed ? dy : x},
                  adds);
    }
    if (!layer.bias.requires_gradient()) return;
    const Tensor sums = SumToShape(dy, layer.bias.shape());
    // With one row, `sums` shares the memory of dy.
    bias.defined() ? AddInto(bias, sums) : void(bias = sums.Clone());
  }

  Projection layer;
  Tensor weight;
  Tensor bias;
};

// The rows of a feed-forward layer that are worked on at once. On a CPU their hidden values then
// stay in the last-level cache.
int64_t RowsInAFeedForwardBlock(Device device) { return device == Device::kCpu ? 1024 : 1 << 15; }

// Records an operator whose last input is an optional residual, to which dy passes as it is.
Tensor RecordWithResidual(const Tensor& y, std::vector<Tensor> inputs, const Tensor& residual,
                          std::function<std::vector<Tensor>(const Tensor& dy)> backward) {
  const bool has_residual = residual.defined();
  if (has_residual) inputs.push_back(residual);
  Record({y}, inputs, [=, backward = std::move(backward)](const std::vector<Tensor>& dy) {
    std::vector<Tensor> gradients = backward(dy[0]);
    if (has_residual) gradients.push_back(dy[0]);
    return gradients;
  });
  return y;
}

}  // namespace

Tensor Project(const Activation& x, const Projection& layer, const Tensor& residual) {
  const Tensor y = Tensor::Empty({x.value.size(0), layer.bias.size(0)}, x.value.options());
  ProjectInto(y, x.value, layer, residual);
  const auto backward = [layer, input = x.ForBackward(),
                         wants_dx = x.value.requires_gradient()](const Tensor& dy) {
    LayerGradients own{layer};
    own.Add(input, dy);
    return std::vector{wants_dx ? Product({dy}, Backwards(layer)) : Tensor(), own.weight, own.bias};
  };
  return RecordWithResidual(y, {x.value, layer.weight, layer.bias}, residual, backward);
}

Tensor FeedForward(const Activation& x, const Projection& up, const Projection& down,
                   bool has_exact_gelu, const Tensor& residual) {
  const std::vector<Tensor> inputs = {x.value, up.weight, up.bias, down.weight, down.bias};
  const int64_t rows = x.value.size(0);
  const int64_t block = RowsInAFeedForwardBlock(x.value.device());
  const Tensor y = Tensor::Empty({rows, down.bias.size(0)}, x.value.options());
  const bool is_recorded = WouldRecord(inputs);
  std::vector<Tensor> kept_sums;
  for (int64_t first = 0; first < rows; first += block) {
    const Tensor sums = Product({BlockOfRows(x.value, first, block)}, Forwards(up));
    const Tensor hidden = is_recorded ? Tensor::Empty(sums.shape(), sums.options()) : sums;
    LaunchLike(sums, [&]<typename T>() {
      return kernels::BiasAndGelu<T>{has_exact_gelu,   up.bias.data<T>(), sums.data<T>(),
                                     hidden.data<T>(), sums.size(0),      sums.size(1)};
    });
    ProjectInto(BlockOfRows(y, first, block), hidden, down,
                residual.defined() ? BlockOfRows(residual, first, block) : Tensor());
    if (is_recorded) kept_sums.push_back(sums);
  }

  const auto backward = [=, input_again = x.ForBackward()](const Tensor& dy) {
    const Tensor input = input_again();
    const Tensor dx = Tensor::Empty(input.shape(), input.options());
    LayerGradients of_up{up};
    LayerGradients of_down{down};
    for (int64_t first = 0; const Tensor& sums : kept_sums) {
      const Tensor d_block = BlockOfRows(dy, first, block);
      const Tensor d_sums = Product({d_block}, Backwards(down));
      const Tensor hidden = Tensor::Empty(sums.shape(), sums.options());
      LaunchLike(sums, [&]<typename T>() {
        return kernels::GeluAgain<T>{has_exact_gelu, sums.data<T>(), hidden.data<T>(),
                                     d_sums.data<T>(), sums.elements()};
      });
      of_down.Add([&] { return hidden; }, d_block);
      of_up.Add([&] { return BlockOfRows(input, first, block); }, d_sums);
      ProductInto(BlockOfRows(dx, first, block), {d_sums}, Backwards(up), /*adds=*/false);
      first += block;
    }
    return std::vector{dx, of_up.weight, of_up.bias, of_down.weight, of_down.bias};
  };
  return RecordWithResidual(y, inputs, residual, backward);
}

}  // namespace lockstep::internal
