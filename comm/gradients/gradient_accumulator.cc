#include "comm/gradients/gradient_accumulator.h"

#include "ops/device/timeline.h"
#include "ops/elementwise/elementwise.h"
#include "ops/loss/loss_count.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/shape_ops.h"
#include "ops/tensor/in_place.h"
#include "ops/tensor/launch.h"
#include "ops/tensor/tensor_state.h"

namespace lockstep {
namespace {

Tensor WeightOfEachLoss(const Tensor& weights, const Tensor& losses) {
  if (weights.rank() != 1 || weights.size(0) != losses.size(0)) {
    throw BadInput("the batch's weights have shape ", weights.shape(), " and its losses ",
                   losses.shape(), "; give a weight for each row of the losses");
  }
  Tensor column = Cast(weights.Detach(), losses.dtype());
  while (column.rank() < losses.rank()) column = Unsqueeze(column, 1);
  return BroadcastTo(column, losses.shape());
}

}  // namespace

void GradientAccumulator::Accumulate(Tape& tape, const Tensor& losses, const Tensor& weights) {
  Backpropagate(tape, losses, weights, like(), loss_);
}

void GradientAccumulator::AccumulateLast(Tape& tape, const Tensor& losses, const Tensor& weights) {
  Backpropagate(tape, losses, weights, like(), loss_,
                [this](const internal::GradientSlot& leaf) { reducer_.OnGradientReady(leaf); });
}

void Backpropagate(Tape& tape, Tensor losses, const Tensor& weights, const Tensor& like,
                   LocalLoss& loss, const Tape::LeafListener& on_ready) {
  if (!losses.defined()) return;
  RequireAlike("the losses and the parameters", losses, like);
  // In a captured graph, the losses of tokens may be padded with zeros. Weights need exact sizes.
  Tensor tokens;
  if (!weights.defined()) {
    const internal::Padded padded = internal::Unwrap(losses);
    losses = padded.whole;
    tokens = padded.count;
  }
  // How much each loss counts towards the mean. Undefined while all count once.
  Tensor counts;
  if (weights.defined()) {
    counts = WeightOfEachLoss(weights, losses);
    losses = losses * counts;
  }
  const Tensor sum = Sum(losses.Detach());
  loss.sum = loss.sum.defined() ? loss.sum + sum : sum;

  Timeline::Begin(Task::kBackward);
  const LossCount labels(losses.elements());
  tape.Backward(losses, on_ready);
  if (const Tensor& counted = labels.counted(); counted.defined()) {
    const Tensor mask = Converted(counted, losses.dtype()).To(losses.device()).View(losses.shape());
    counts = counts.defined() ? counts * mask : mask;
  }
  if (counts.defined()) {
    loss.counts_on_device.push_back(Sum(counts));
  } else if (tokens.defined()) {
    loss.counts_on_device.push_back(
        Converted(tokens * losses.shape().Product(1, losses.rank()), losses.dtype()));
  } else {
    loss.count += losses.elements();
  }
}

}  // namespace lockstep
