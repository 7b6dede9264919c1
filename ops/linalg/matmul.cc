#include "ops/linalg/matmul.h"

#include "ops/autograd/tape.h"
#include "ops/broadcast/fold.h"
#include "ops/elementwise/elementwise.h"
#include "ops/elementwise/elementwise_kernels.h"
#include "ops/linalg/gemm.h"
#include "ops/shape/shape_ops.h"
#include "ops/sparse/csr_product.h"

namespace lockstep {

Tensor Product(const Factor& a, const Factor& b) {
  const Tensor c =
      Tensor::Empty(a.tensor.shape().With(-2, a.rows()).With(-1, b.columns()), a.tensor.options());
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
                               .c_pitch = c.size(-1)});
  });
  return c;
}

namespace {

Tensor AsMatrix(const Tensor& x) {
  return Reshape(x, {x.shape().Product(0, x.rank() - 1), x.size(-1)});
}

Tensor Layer(std::string_view op, const Tensor& x, const Tensor& weight, const Tensor& bias,
             bool rectify) {
  for (const Tensor& operand : {x, internal::ValuesOf(weight), bias}) {
    RequireFloating(op, operand);
    RequireAlike(op, x, operand);
  }
  if (x.rank() < 1 || bias.rank() != 1 || weight.shape() != Shape{bias.size(0), x.size(-1)}) {
    throw BadInput(op, ": input ", x.shape(), ", weight ", weight.shape(), " and bias ",
                   bias.shape(), " are not [..., in], [out, in] and [out]");
  }
  if (x.rank() != 2)
    return Reshape(Layer(op, AsMatrix(x), weight, bias, rectify), x.shape().With(-1, bias.size(0)));
  if (weight.storage() == Storage::kCsr) {
    const Tensor sums = Transpose(CsrTimesTable(weight, Transpose(x))) + bias;
    return rectify ? Relu(sums) : sums;
  }
  const Tensor y = Product({x}, Transposed(weight));
  LaunchLike(y, [&]<typename T>() {
    return kernels::AddBias<T>{y.data<T>(), bias.data<T>(), y.size(0), y.size(1), rectify};
  });
  const Tensor sums =
      Record(y, {{x, [weight](const Tensor& dy) { return Product({dy}, {weight}); }},
                 {weight, [x](const Tensor& dy) { return Product(Transposed(dy), {x}); }},
                 {bias, [](const Tensor& dy) { return SumToShape(dy, {dy.size(1)}); }}});
  if (!rectify) return sums;
  // ReLU's slope follows from its result, so the sums that it overwrote are not missed.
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
  if (a.storage() == Storage::kCsr) return CsrTimesTable(a, b);
  RequireFloating("MatMul", a);
  RequireFloating("MatMul", internal::ValuesOf(b));
  RequireAlike("MatMul", a, b);
  if (a.rank() < 2 || b.rank() < 2 || a.size(-1) != b.size(-2) ||
      (b.rank() > 2 && a.shape().Without(-1).Without(-1) != b.shape().Without(-1).Without(-1))) {
    throw BadInput("MatMul: cannot multiply shapes ", a.shape(), " and ", b.shape());
  }
  if (a.rank() > b.rank()) return Reshape(MatMul(AsMatrix(a), b), a.shape().With(-1, b.size(-1)));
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
