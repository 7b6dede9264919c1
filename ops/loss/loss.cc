#include "ops/loss/loss.h"

#include <string_view>

#include "ops/autograd/tape.h"
#include "ops/elementwise/elementwise.h"
#include "ops/loss/loss_count.h"
#include "ops/loss/loss_kernels.h"
#include "ops/tensor/launch.h"

namespace lockstep {
namespace {

// Requires equal shapes: broadcasting [n, 1] against [n] would compare every prediction with every
// target.
void RequirePaired(std::string_view op, const Tensor& predictions, const Tensor& targets) {
  RequireFloating(op, predictions);
  RequireAlike(op, predictions, targets);
  if (predictions.shape() != targets.shape()) {
    throw BadInput(op, ": predictions ", predictions.shape(), " and targets ", targets.shape(),
                   " differ in shape; see Reshape");
  }
}

}  // namespace

Tensor BinaryCrossEntropyWithLogits(const Tensor& logits, const Tensor& targets) {
  RequirePaired("BinaryCrossEntropyWithLogits", logits, targets);
  return LogisticLoss(logits, targets);
}

Tensor CrossEntropy(const Tensor& logits, const Tensor& labels,
                    const CrossEntropyOptions& options) {
  RequireFloating("CrossEntropy", logits);
  RequireIndices("CrossEntropy", labels, logits);
  if (logits.rank() == 0 || logits.size(-1) == 0 || logits.shape().Without(-1) != labels.shape()) {
    throw BadInput("CrossEntropy: logits ", logits.shape(), " and labels ", labels.shape(),
                   " are not [..., classes] and [...]");
  }
  const Tensor largest = Tensor::Empty(labels.shape(), logits.options());
  const Tensor log_sums = Tensor::Empty(labels.shape(), logits.options());
  const Tensor counted = options.ignored_label.has_value()
                             ? Tensor::Empty(labels.shape(), logits.options())
                             : Tensor();
  const auto scores = [=]<typename T>() {
    return kernels::ClassScores<T>{logits.data<T>(),      largest.data<T>(), log_sums.data<T>(),
                                   IndicesOf(labels),     labels.elements(), logits.size(-1),
                                   DataOrNull<T>(counted)};
  };
  const Tensor losses = Tensor::Empty(labels.shape(), logits.options());
  LaunchLike(logits, [&]<typename T>() {
    return kernels::CrossEntropy<T>{scores.template operator()<T>(),
                                    options.ignored_label.value_or(0), losses.data<T>(),
                                    ReportAs("CrossEntropy: label", logits.device())};
  });
  return Record(losses, {{logits, [=](const Tensor& dy) {
                            if (counted.defined()) LossCount::Note(counted);
                            const Tensor dx = Tensor::Empty(logits.shape(), logits.options());
                            LaunchLike(dx, [&]<typename T>() {
                              return kernels::CrossEntropyGradient<T>{
                                  scores.template operator()<T>(), dy.data<T>(), dx.data<T>()};
                            });
                            return dx;
                          }}});
}

Tensor SquaredError(const Tensor& predictions, const Tensor& targets) {
  RequirePaired("SquaredError", predictions, targets);
  return Square(predictions - targets);
}

Tensor AbsoluteError(const Tensor& predictions, const Tensor& targets) {
  RequirePaired("AbsoluteError", predictions, targets);
  return Abs(predictions - targets);
}

Tensor HuberLoss(const Tensor& predictions, const Tensor& targets, double delta) {
  RequirePaired("HuberLoss", predictions, targets);
  if (!(delta > 0)) throw BadInput("HuberLoss: delta must be positive, not ", delta);
  const Tensor distance = Abs(predictions - targets);
  const Tensor quadratic_part = Minimum(distance, ScalarLike(distance, delta));
  return quadratic_part * (distance - 0.5 * quadratic_part);
}

}  // namespace lockstep
