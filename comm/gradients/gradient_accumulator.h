#ifndef LOCKSTEP_COMM_GRADIENTS_GRADIENT_ACCUMULATOR_H_
#define LOCKSTEP_COMM_GRADIENTS_GRADIENT_ACCUMULATOR_H_

#include <utility>
#include <vector>

#include "comm/gradients/gradient_reducer.h"
#include "ops/autograd/tape.h"

namespace lockstep {

// Runs the backward pass of `losses`, which have an element for each sample or token, and adds them
// to `loss`. `weights`, if defined, has an element for each of their rows. `like` is a parameter.
void Backpropagate(Tape& tape, Tensor losses, const Tensor& weights, const Tensor& like,
                   LocalLoss& loss, const Tape::LeafListener& on_ready = {});

// Runs the backward passes of one step, adds up their losses, and hands the result to a reducer.
class GradientAccumulator {
 public:
  explicit GradientAccumulator(GradientReducer& reducer) : reducer_(reducer) {}

  // A backward pass that is not the step's last, and sends nothing. `losses` is undefined when
  // the rank has none.
  void Accumulate(Tape& tape, const Tensor& losses, const Tensor& weights = {});
  // The step's last backward pass, which sends the buckets that it fills.
  void AccumulateLast(Tape& tape, const Tensor& losses, const Tensor& weights = {});
  // Sends the other buckets, and returns the tables' gradients, for GradientReducer::Exchange.
  std::vector<Tensor> Finish() { return reducer_.SendBuckets(std::exchange(loss_, {})); }

 private:
  const Tensor& like() const { return reducer_.parameters().front().values(); }

  GradientReducer& reducer_;
  LocalLoss loss_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_GRADIENTS_GRADIENT_ACCUMULATOR_H_
