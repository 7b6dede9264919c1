#ifndef LOCKSTEP_RUNTIME_TRAIN_CAPTURED_UPDATE_H_
#define LOCKSTEP_RUNTIME_TRAIN_CAPTURED_UPDATE_H_

#include <optional>
#include <vector>

#include "ops/device/graph.h"
#include "runtime/optim/optimizer.h"

namespace lockstep {

// The optimizer's step after an exchange, which leaves the tables' sums in new memory each time.
// They are copied to where the recording reads them, and if they outgrow that, it is made again.
class CapturedUpdate {
 public:
  explicit CapturedUpdate(Optimizer& optimizer) : optimizer_(optimizer) {}

  void Run(ReducedGradients gradients);

 private:
  Optimizer& optimizer_;
  // For each parameter that is a table.
  std::vector<Tensor> kept_;
  std::optional<Graph> graph_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_TRAIN_CAPTURED_UPDATE_H_
