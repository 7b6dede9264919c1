#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "ops/autograd/tape.h"
#include "ops/broadcast/fold.h"
#include "ops/elementwise/elementwise.h"
#include "ops/elementwise/elementwise_kernels.h"
#include "ops/linalg/gemm.h"
#include "ops/loss/loss.h"
#include "ops/loss/loss_count.h"
#include "ops/loss/loss_kernels.h"
#include "ops/ragged/spare_rows.h"
#include "ops/shape/shape_ops.h"
#include "ops/tensor/in_place.h"
#include "ops/tensor/tensor_state.h"

namespace lockstep {
namespace {

struct BlockedLoss {
  // Writes the losses. If `dy` is defined, it also returns the gradients of x, the weight and any
  // bias.
  std::vector<Tensor> Run(const Tensor& losses, const Tensor& dy) const {
    const bool on_cpu = x.device() == Device::kCpu;
    // With fewer rows, a product would spend its time on reading the weight.
    const int64_t block = std::max<int64_t>((on_cpu ? 1 << 22 : 1 << 26) / weight.size(0), 256);
    std::vector<Tensor> gradients(bias.defined() ? 3 : 2);
    Tensor& dx = gradients[0];
    Tensor& d_weight = gradients[1];
    if (dy.defined() && wants_dx) dx = Tensor::Empty(x.shape(), x.options());
    if (dy.defined() && weight.requires_gradient())
      d_weight = Tensor::Zeros(weight.shape(), x.options());
    if (dy.defined() && bias.defined()) gradients[2] = Tensor::Zeros(bias.shape(), x.options());
    for (int64_t first = 0; first < x.size(0); first += block) {
      const Tensor rows = BlockOfRows(x, first, block);
      const Tensor d_logits = RunBlock(rows, first, losses, dy);
      if (dx.defined())
        ProductInto(BlockOfRows(dx, first, block), {d_logits}, {weight}, /*adds=*/false);
      if (d_weight.defined()) ProductInto(d_weight, Transposed(d_logits), {rows}, /*adds=*/true);
      if (dy.defined() && bias.defined()) AddInto(gradients[2], SumToShape(d_logits, bias.shape()));
    }
    return gradients;
  }

  // Writes the losses of `rows`, which begin at row `first`. If `dy` is defined, it returns the
  // gradient of their logits.
  Tensor RunBlock(const Tensor& rows, int64_t first, const Tensor& losses, const Tensor& dy) const {
    const Tensor logits = Product({rows}, Transposed(weight));
    const int64_t count = rows.size(0);
    const Tensor normalizers = Tensor::Empty({2, count}, x.options());
    WithFloatingType(x.dtype(), [&]<typename T>() {
      T* const scores = logits.data<T>();
      if (bias.defined())
        Launch(x.device(), kernels::AddBias<T>{scores, bias.data<T>(), count, logits.size(1)});
      const kernels::ClassScores<T> block{scores,
                                          normalizers.data<T>(),
                                          normalizers.data<T>() + count,
                                          IndicesOf(BlockOfRows(labels, first, count)),
                                          count,
                                          logits.size(1),
                                          DataOrNull<T>(counted, first)};
      Launch(x.device(),
             kernels::CrossEntropy<T>{block, ignored_label, losses.data<T>() + first,
                                      ReportAs("LinearCrossEntropy: label", x.device())});
      if (dy.defined())
        Launch(x.device(), kernels::CrossEntropyGradient<T>{block, dy.data<T>() + first, scores});
    });
    return logits;
  }

  Tensor x;
  Tensor weight;
  Tensor bias;
  Tensor labels;
  bool wants_dx;
  int64_t ignored_label;
  // 1 for each row whose label is not ignored. Undefined if none can be.
  Tensor counted;
};

bool AreAllOnes(const Tensor& on_cpu) {
  bool are_ones = false;
  WithFloatingType(on_cpu.dtype(), [&]<typename T>() {
    are_ones = std::ranges::all_of(std::span(on_cpu.data<T>(), on_cpu.elements()),
                                   [](T value) { return value == 1; });
  });
  return are_ones;
}

// The losses of matrix x, of which the first `reported` are those that the caller returns.
Tensor LossesOfRows(const Tensor& x, const Tensor& weight, const Tensor& bias, const Tensor& labels,
                    std::optional<int64_t> ignored, int64_t reported) {
  const Tensor losses = Tensor::Empty(labels.shape(), x.options());
  const BlockedLoss loss{
      x,
      weight,
      bias,
      labels,
      x.requires_gradient(),
      ignored.value_or(0),
      ignored.has_value() ? Tensor::Empty(labels.shape(), x.options()) : Tensor()};
  std::vector<Tensor> inputs = {x, weight};
  if (bias.defined()) inputs.push_back(bias);
  // In training the losses' gradient is nearly always 1. Assuming so now saves backward a product,
  // but only a CPU can check the assumption without waiting.
  const bool assumes = x.device() == Device::kCpu && WouldRecord(inputs);
  std::vector<Tensor> assumed =
      loss.Run(losses, assumes ? Tensor::Full(labels.shape(), 1, x.options()) : Tensor());
  Record({losses}, inputs, [=](const std::vector<Tensor>& dy) {
    if (loss.counted.defined()) LossCount::Note(loss.counted.View({reported}));
    if (assumes && AreAllOnes(dy[0])) return assumed;
    return loss.Run(Tensor::Empty(dy[0].shape(), dy[0].options()), dy[0]);
  });
  return losses;
}

}  // namespace

Tensor LinearCrossEntropy(const Tensor& x, const Tensor& weight, const Tensor& bias,
                          const Tensor& labels, const CrossEntropyOptions& options) {
  constexpr std::string_view kOp = "LinearCrossEntropy";
  const auto [targets, count] = internal::Unwrap(labels);
  // Only labels that are padded too can say which of a padded x's rows count.
  const Tensor states = count.defined() ? internal::Unwrap(x).whole : x;
  for (const Tensor& operand : {states, weight, bias.defined() ? bias : weight}) {
    RequireFloating(kOp, operand);
    RequireAlike(kOp, states, operand);
  }
  RequireIndices(kOp, targets, states);
  if (states.rank() == 0 || states.shape().Without(-1) != targets.shape() || weight.rank() != 2 ||
      weight.size(0) == 0 || weight.size(1) != states.size(-1) ||
      (bias.defined() && bias.shape() != Shape{weight.size(0)})) {
    throw BadInput(kOp, ": input ", states.shape(), ", weight ", weight.shape(), ", bias ",
                   bias.defined() ? bias.shape().ToString() : "(none)", " and labels ",
                   targets.shape(), " are not [..., width], [classes, width], [classes] and [...]");
  }
  const int64_t given = targets.elements();
  Tensor matrix = Reshape(states, {given, states.size(-1)});
  Tensor flat = Reshape(targets, {given});
  std::optional<int64_t> ignored = options.ignored_label;
  if (states.device() != Device::kCpu) {
    const int64_t rows = internal::RowsWithSpares(matrix);
    ignored = ignored.value_or(std::numeric_limits<int32_t>::min());
    const Tensor numbers = Iota(rows, states.device());
    matrix = internal::ExtendedTo(rows, matrix);
    flat = Where(count.defined() ? numbers < count : numbers < given,
                 Cast(internal::ExtendedTo(rows, flat), DType::kInt64), *ignored);
  }
  const Tensor losses = LossesOfRows(matrix, weight, bias, flat, ignored, given);
  return internal::Wrap({losses.View(targets.shape()), count});
}

}  // namespace lockstep
