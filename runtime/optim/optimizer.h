#ifndef LOCKSTEP_RUNTIME_OPTIM_OPTIMIZER_H_
#define LOCKSTEP_RUNTIME_OPTIM_OPTIMIZER_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "comm/gradients/gradient_reducer.h"
#include "ops/tensor/tensor.h"
#include "runtime/optim/options.h"
#include "runtime/optim/update_kernels.h"

namespace lockstep {

// With the defaults filled in.
double BaseRate(const OptimizerOptions& options);
double EpsilonOf(const OptimizerOptions& options);

// The learning rate of step number `step`, counted from 0, in a run of `total_steps`.
double ScheduledRate(const OptimizerOptions& options, int64_t step, int64_t total_steps);

// How many tensors like its weights the optimizer keeps for a parameter.
int MomentCount(const OptimizerOptions& options);

// Updates parameters in place. One with a row-sparse gradient is updated lazily: only the stored
// rows and their moments change. Every decision is made on the device, so a step reads nothing
// back.
class Optimizer {
 public:
  Optimizer(const std::vector<Tensor>& parameters, const OptimizerOptions& options);

  // For later steps, recorded ones included.
  void SetRate(double learning_rate);

  // Applies the clipped mean gradient to the parameters that some rank reached. It changes nothing
  // if a gradient is not finite or a kernel has met a bad index.
  void Step(const ReducedGradients& gradients);

  // These two wait for the device. The first lists the parameters that no step has changed.
  std::vector<size_t> NeverUpdated() const;
  StepStats ReadStats() const;
  void WriteStats(const StepStats& stats);

  // With the tally, all that later steps of a parameter depend on. Writing to them restores it.
  std::map<std::string, Tensor> StateOf(size_t parameter) const;

 private:
  struct Slot {
    Tensor weights;
    Tensor first_moment;
    Tensor second_moment;
  };

  template <typename T>
  void Decide(const ReducedGradients& gradients);
  template <typename T>
  void Update(const std::vector<Tensor>& gradients);

  OptimizerOptions options_;
  std::vector<Slot> slots_;
  Tensor learning_rate_;
  std::optional<double> last_rate_;
  Tensor stats_;
  Tensor parameter_controls_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_OPTIM_OPTIMIZER_H_
