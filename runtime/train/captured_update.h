#ifndef LOCKSTEP_RUNTIME_TRAIN_CAPTURED_UPDATE_H_
#define LOCKSTEP_RUNTIME_TRAIN_CAPTURED_UPDATE_H_

#include <optional>
#include <vector>

#include "ops/device/graph.h"
#include "runtime/optim/optimizer.h"

namespace lockstep {

// The optimizer's step as a graph of its own, for a job of several ranks. An exchange leaves the
// tables' sums in new memory each time, so they are copied to where the graph reads them. If they
// outgrow that memory, the graph is captured again.
class CapturedUpdate {
 public:
  explicit CapturedUpdate(Optimizer& optimizer) : optimizer_(optimizer) {}

  void Run(ReducedGradients gradients);

 private:
  Optimizer& optimizer_;
  // For each parameter that is a table, the memory from which the graph reads its gradient.
  std::vector<Tensor> kept_;
  std::optional<Graph> graph_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_TRAIN_CAPTURED_UPDATE_H_
