// The network is one operator, since its tensors are wide and its products cheap: on the tape, the
// gradients that meet at x would cost as much to add up as the products do.

#include "ops/linalg/cross.h"

#include "ops/autograd/tape.h"
#include "ops/broadcast/fold.h"
#include "ops/linalg/cross_kernels.h"
#include "ops/linalg/gemm.h"
#include "ops/sparse/sparse.h"

namespace lockstep {
namespace {

// What a layer keeps for the backward pass.
struct CrossedLayer {
  CrossWeights weights;
  Tensor y;
  Tensor narrow;   // V y
  Tensor product;  // W V y
};

void RequireCrossLayer(const Tensor& x, const CrossWeights& layer) {
  for (const Tensor* weight : {&layer.v, &layer.w, &layer.bias}) {
    RequireFloating("Cross", *weight);
    RequireAlike("Cross", x, *weight);
  }
  if (x.rank() != 2 || layer.v.rank() != 2 || layer.v.size(1) != x.size(1) ||
      layer.w.shape() != Shape{x.size(1), layer.v.size(0)} ||
      layer.bias.shape() != Shape{x.size(1)}) {
    throw BadInput("Cross: input ", x.shape(), ", v ", layer.v.shape(), ", w ", layer.w.shape(),
                   " and bias ", layer.bias.shape(),
                   " are not [rows, width], [rank, width], [width, rank] and [width]");
  }
}

void AddProductInto(const Tensor& total, const Tensor& a, const Tensor& b) {
  WithFloatingType(total.dtype(), [&]<typename T>() {
    LaunchGemm<T>(total.device(), {.a = a.data<T>(),
                                   .b = b.data<T>(),
                                   .c = total.data<T>(),
                                   .m = a.size(0),
                                   .n = b.size(1),
                                   .k = a.size(1),
                                   .a_pitch = a.size(1),
                                   .b_pitch = b.size(1),
                                   .c_pitch = total.size(1),
                                   .beta = 1});
  });
}

// The gradients of x, and then of each layer's v, w and bias.
std::vector<Tensor> CrossGradients(const Tensor& x, const std::vector<CrossedLayer>& layers,
                                   Tensor d_out) {
  std::vector<Tensor> gradients(1 + 3 * layers.size());
  const Tensor d_x = gradients[0] = Tensor::Empty(x.shape(), x.options());
  for (size_t i = layers.size(); i-- > 0;) {
    const CrossedLayer& layer = layers[i];
    const bool is_last = i + 1 == layers.size();
    // The tape's own gradient must stay as it is, so the layers before the last work on a copy.
    const Tensor copy = is_last && i > 0 ? Tensor::Empty(x.shape(), x.options()) : Tensor();
    LaunchLike(x, [&]<typename T>() {
      return kernels::CrossStepGradient<T>{.d_out = d_out.data<T>(),
                                           .x = x.data<T>(),
                                           .bias = layer.weights.bias.data<T>(),
                                           .rows = x.size(0),
                                           .width = x.size(1),
                                           .product = layer.product.data<T>(),
                                           .adds_to_d_x = !is_last,
                                           .is_first_layer = i == 0,
                                           .d_x = d_x.data<T>(),
                                           .d_y = DataOrNull<T>(copy)};
    });
    if (copy.defined()) d_out = copy;
    const Tensor& d_product = layer.product;
    const Tensor d_narrow = Product({d_product}, {layer.weights.w});
    gradients[3 * i + 2] = Product(Transposed(d_product), {layer.narrow});
    gradients[3 * i + 3] = SumToShape(d_product, {x.size(1)});
    gradients[3 * i + 1] = Product(Transposed(d_narrow), {layer.y});
    AddProductInto(i == 0 ? d_x : d_out, d_narrow, layer.weights.v);
  }
  return gradients;
}

}  // namespace

Tensor Cross(const Tensor& x, const std::vector<CrossWeights>& layers) {
  RequireFloating("Cross", x);
  if (layers.empty()) return x;
  std::vector<Tensor> inputs = {x};
  std::vector<CrossedLayer> crossed;
  Tensor y = x;
  for (const CrossWeights& weights : layers) {
    RequireCrossLayer(x, weights);
    inputs.insert(inputs.end(), {weights.v, weights.w, weights.bias});
    const Tensor narrow = Product({y}, Transposed(weights.v));
    const CrossedLayer& layer =
        crossed.emplace_back(weights, y, narrow, Product({narrow}, Transposed(weights.w)));
    y = Tensor::Empty(x.shape(), x.options());
    LaunchLike(x, [&]<typename T>() {
      return kernels::CrossStep<T>{x.data<T>(),
                                   layer.y.data<T>(),
                                   layer.product.data<T>(),
                                   weights.bias.data<T>(),
                                   x.size(0),
                                   x.size(1),
                                   y.data<T>()};
    });
  }
  Record({y}, inputs, [x, crossed](const std::vector<Tensor>& gradients) {
    return CrossGradients(x, crossed, ToDense(gradients[0]));
  });
  return y;
}

}  // namespace lockstep
