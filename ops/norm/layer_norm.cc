#include "ops/norm/layer_norm.h"

#include <string_view>
#include <vector>

#include "ops/autograd/tape.h"
#include "ops/broadcast/fold.h"
#include "ops/norm/layer_norm_kernels.h"
#include "ops/norm/residual_branch.h"
#include "ops/tensor/launch.h"

namespace lockstep {
namespace {

// One call's operands and statistics, from which backward works.
struct RowNorm {
  template <typename T>
  kernels::NormalizedRows<T> Arguments() const {
    return {x.data<T>(),         means.data<T>(), scales.data<T>(), weight.data<T>(),
            DataOrNull<T>(bias), means.size(0),   x.size(-1),       centres};
  }

  Tensor Normalize(bool measures) const {
    const Tensor y = Tensor::Empty(x.shape(), x.options());
    LaunchLike(x, [&]<typename T>() {
      return kernels::NormalizeRows<T>{Arguments<T>(), measures, static_cast<T>(epsilon),
                                       y.data<T>()};
    });
    return y;
  }

  // The gradients of x, the weight and any bias. That of x also gets `more`, if it is defined.
  std::vector<Tensor> Backward(const Tensor& dy, const Tensor& more) const {
    std::vector<Tensor> gradients(bias.defined() ? 3 : 2);
    if (!dy.defined()) {
      gradients[0] = more;
      return gradients;
    }
    const int64_t width = x.size(-1);
    const int64_t blocks =
        DivideRoundingUp(means.size(0), kernels::NormalizeRowsSums<float>::kBlockRows);
    const Tensor by_block = Tensor::Empty({blocks, 2, width}, x.options());
    LaunchLike(x, [&]<typename T>() {
      return kernels::NormalizeRowsSums<T>{Arguments<T>(), dy.data<T>(), by_block.data<T>()};
    });
    const Tensor sums = SumToShape(by_block, {2, width});
    gradients[1] = sums.View({width});
    if (bias.defined()) gradients[2] = sums.View({width}, width);
    gradients[0] = Tensor::Empty(x.shape(), x.options());
    LaunchLike(x, [&]<typename T>() {
      return kernels::NormalizeRowsGradient<T>{Arguments<T>(), dy.data<T>(), DataOrNull<T>(more),
                                               gradients[0].data<T>()};
    });
    return gradients;
  }

  Tensor x;
  Tensor weight;
  Tensor bias;
  double epsilon;
  bool centres;
  Tensor means;
  Tensor scales;
};

internal::ResidualBranch NormalizeEachRow(std::string_view op, RowNorm norm) {
  const Tensor& x = norm.x;
  std::vector<Tensor> inputs = {x, norm.weight};
  if (norm.bias.defined()) inputs.push_back(norm.bias);
  for (const Tensor& input : inputs) {
    RequireFloating(op, input);
    RequireAlike(op, x, input);
  }
  if (x.rank() == 0 || x.size(-1) == 0 || norm.weight.shape() != Shape{x.size(-1)} ||
      inputs.back().shape() != norm.weight.shape()) {
    throw BadInput(op, ": input ", x.shape(), ", weight ", norm.weight.shape(), " and bias ",
                   norm.bias.defined() ? norm.bias.shape().ToString() : "(none)",
                   " are not [..., width], [width] and [width]");
  }
  if (!(norm.epsilon >= 0)) throw BadInput(op, ": epsilon must be 0 or more, not ", norm.epsilon);
  norm.means = Tensor::Empty({x.elements() / x.size(-1)}, x.options());
  norm.scales = Tensor::Empty(norm.means.shape(), x.options());
  const Tensor y = norm.Normalize(/*measures=*/true);
  const Tensor residual = x.Detach();
  Record({y, residual}, inputs,
         [norm](const std::vector<Tensor>& dy) { return norm.Backward(dy[0], dy[1]); });
  return {{y, [norm] { return norm.Normalize(/*measures=*/false); }}, residual};
}

}  // namespace

internal::ResidualBranch internal::NormalizeBranch(const Tensor& x, const Tensor& weight,
                                                   const Tensor& bias, double epsilon) {
  return NormalizeEachRow("LayerNormalize", {x, weight, bias, epsilon, /*centres=*/true});
}

Tensor LayerNormalize(const Tensor& x, const Tensor& weight, const Tensor& bias, double epsilon) {
  return internal::NormalizeBranch(x, weight, bias, epsilon).normalized.value;
}

Tensor RmsNormalize(const Tensor& x, const Tensor& weight, double epsilon) {
  return NormalizeEachRow("RmsNormalize", {x, weight, {}, epsilon, /*centres=*/false})
      .normalized.value;
}

}  // namespace lockstep
