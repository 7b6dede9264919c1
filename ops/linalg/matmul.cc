#include "ops/linalg/matmul.h"

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "ops/autograd/tape.h"
#include "ops/broadcast/fold.h"
#include "ops/broadcast/strides.h"
#include "ops/elementwise/elementwise.h"
#include "ops/elementwise/elementwise_kernels.h"
#include "ops/linalg/gemm.h"
#include "ops/shape/shape_ops.h"
#include "ops/sparse/csr_product.h"

namespace lockstep {

namespace {

Tensor AsMatrix(const Tensor& x) {
  return Reshape(x, {x.shape().Product(0, x.rank() - 1), x.size(-1)});
}

// Dense or CSR, floating, and with the type and device of `like`.
void RequireFactor(std::string_view op, const Tensor& factor, const Tensor& like) {
  if (factor.storage() != Storage::kCsr) RequireFloating(op, factor);
  RequireAlike(op, like, factor);
}

// The axes before the last two.
Shape BatchOf(const Tensor& x) { return x.shape().Without(-1).Without(-1); }

Tensor WithBatch(const Tensor& x, const Shape& batch) {
  if (BatchOf(x) == batch) return x;
  return BroadcastTo(
      x, batch.Inserting(batch.rank(), x.size(-2)).Inserting(batch.rank() + 1, x.size(-1)));
}

bool CanMultiply(const Shape& a, const Shape& b) {
  if (a.rank() == 0 || b.rank() == 0 || a[-1] != b[b.rank() == 1 ? -1 : -2]) return false;
  for (int back = 3; back <= std::min(a.rank(), b.rank()); ++back) {
    if (a[-back] != b[-back] && a[-back] != 1 && b[-back] != 1) return false;
  }
  return true;
}

Tensor Layer(std::string_view op, const Tensor& x, const Tensor& weight, const Tensor& bias,
             bool rectify) {
  RequireFloating(op, x);
  RequireFactor(op, weight, x);
  if (bias.defined()) {
    RequireFloating(op, bias);
    RequireAlike(op, x, bias);
  }
  if (x.rank() < 1 || weight.rank() != 2 || weight.size(1) != x.size(-1) ||
      (bias.defined() && bias.shape() != Shape{weight.size(0)})) {
    throw BadInput(op, ": input ", x.shape(), ", weight ", weight.shape(), " and bias ",
                   bias.defined() ? bias.shape().ToString() : "(none)",
                   " are not [..., in], [out, in] and [out]");
  }
  if (x.rank() != 2) {
    return Reshape(Layer(op, AsMatrix(x), weight, bias, rectify),
                   x.shape().With(-1, weight.size(0)));
  }
  if (weight.storage() == Storage::kCsr) {
    const Tensor product = Transpose(CsrTimesTable(weight, Transpose(x)));
    const Tensor sums = bias.defined() ? product + bias : product;
    return rectify ? Relu(sums) : sums;
  }
  const Tensor y = Product({x}, Transposed(weight));
  std::vector<Partial> partials = {
      {x, [weight](const Tensor& dy) { return Product({dy}, {weight}); }},
      {weight, [x](const Tensor& dy) { return Product(Transposed(dy), {x}); }}};
  if (!bias.defined()) {
    Record(y, std::move(partials));
    return rectify ? Relu(y) : y;
  }
  LaunchLike(y, [&]<typename T>() {
    return kernels::AddBias<T>{y.data<T>(), bias.data<T>(), y.size(0), y.size(1), rectify};
  });
  partials.push_back({bias, [](const Tensor& dy) { return SumToShape(dy, {dy.size(1)}); }});
  const Tensor sums = Record(y, std::move(partials));
  if (!rectify) return sums;
  // ReLU's slope follows from its result, so backward does not need the sums that it overwrote.
  return Record(y.Detach(), {{sums, [y](const Tensor& dy) {
                                const Tensor d_sums = Tensor::Empty(y.shape(), y.options());
                                LaunchLike(y, [&]<typename T>() {
                                  return kernels::UnaryGradient<functor::Relu, T>{
                                      y.data<T>(), y.data<T>(), dy.data<T>(), d_sums.data<T>(),
                                      y.elements()};
                                });
                                return d_sums;
                              }}});
}

}  // namespace

Tensor MatMul(const Tensor& a, const Tensor& b) {
  if (a.storage() == Storage::kCsr && b.rank() != 1) return CsrTimesTable(a, b);
  RequireFactor("MatMul", a, a);
  RequireFactor("MatMul", b, a);
  if (!CanMultiply(a.shape(), b.shape()))
    throw BadInput("MatMul: cannot multiply shapes ", a.shape(), " and ", b.shape());
  if (b.rank() == 1) return Reshape(MatMul(a, Unsqueeze(b, 1)), a.shape().Without(-1));
  if (a.rank() == 1) return Reshape(MatMul(Unsqueeze(a, 0), b), b.shape().Without(-2));
  if (a.rank() > 2 && b.rank() == 2)
    return Reshape(MatMul(AsMatrix(a), b), a.shape().With(-1, b.size(-1)));
  if (BatchOf(a) != BatchOf(b)) {
    const Shape batch = BroadcastShapes("MatMul", BatchOf(a), BatchOf(b));
    return MatMul(WithBatch(a, batch), WithBatch(b, batch));
  }
  if (b.storage() == Storage::kCsr) return Transpose(CsrTimesTable(Transpose(b), Transpose(a)));
  return Record(Product({a}, {b}),
                {{a, [b](const Tensor& dy) { return Product({dy}, Transposed(b)); }},
                 {b, [a](const Tensor& dy) { return Product(Transposed(a), {dy}); }}});
}

Tensor Affine(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  return Layer("Affine", x, weight, bias, /*rectify=*/false);
}

Tensor AffineRelu(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  return Layer("AffineRelu", x, weight, bias, /*rectify=*/true);
}

}  // namespace lockstep
