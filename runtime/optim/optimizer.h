#ifndef LOCKSTEP_RUNTIME_OPTIM_OPTIMIZER_H_
#define LOCKSTEP_RUNTIME_OPTIM_OPTIMIZER_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "comm/gradients/gradient_reducer.h"
#include "ops/tensor/tensor.h"
#include "runtime/optim/options.h"
#include "runtime/optim/update_kernels.h"

namespace lockstep {

// The learning rate and the epsilon of `options`, or their defaults where they are not set.
double BaseRate(const OptimizerOptions& options);
double EpsilonOf(const OptimizerOptions& options);

// The learning rate of step number `step`, counted from 0, in a run of `total_steps`.
double ScheduledRate(const OptimizerOptions& options, int64_t step, int64_t total_steps);

// The values of optimizer.kind, in the order of OptimizerKind.
constexpr std::string_view kOptimizerNames[] = {"sgd", "adagrad", "adam", "adamw",
                                                "rowwise_adagrad"};

// How many numbers of state the optimizer keeps for these weights, which may be a table's.
int64_t StateElements(const OptimizerOptions& options, const Tensor& weights, bool is_table);

// Throws BadInput if a setting is out of its range.
void RequireValid(const OptimizerOptions& options);

// Updates parameters in place. A table is updated lazily: only the rows that its gradient stores,
// and their moments, change. Every decision is made on the device, so a step reads nothing back.
class Optimizer {
 public:
  // Each parameter follows `groups[parameter.group]`. All gradients are clipped together, by the
  // first group's `clip_norm`.
  Optimizer(const std::vector<Parameter>& parameters, std::vector<OptimizerOptions> groups);

  // Sets a group's learning rate for later steps, replayed ones included.
  void SetRate(size_t group, double learning_rate);
  // If ranks update some parameters in parts, this returns two float64 numbers that must be summed
  // over the ranks, in place, before Step: the squares of this rank's parts of their gradients, and
  // whether it has met a bad index. Otherwise it returns an undefined tensor.
  Tensor TotalsOfOwnParts(const ReducedGradients& gradients);
  // Applies the clipped mean gradient to the parameters that some rank reached. It changes nothing
  // if a gradient is not finite or a kernel has met a bad index.
  void Step(const ReducedGradients& gradients);

  // The indices of the parameters that no step has changed. It waits for the device.
  std::vector<size_t> NeverUpdated() const;
  // The counts and sums over all steps so far. Reading them waits for the device.
  StepStats ReadStats() const;
  void WriteStats(const StepStats& stats);

  // The tensors that hold a parameter's optimizer state, by name. Writing to them restores it.
  std::map<std::string, Tensor> StateOf(size_t parameter) const;

 private:
  struct Slot {
    Parameter parameter;
    Tensor weights;
    Tensor first_moment;
    Tensor second_moment;
  };

  std::vector<Tensor> GradientsOf(const ReducedGradients& gradients, bool split) const;
  template <typename T>
  void Decide(const ReducedGradients& gradients);
  template <typename T>
  void Update(size_t group, const std::vector<Tensor>& gradients);

  std::vector<OptimizerOptions> groups_;
  std::vector<std::optional<double>> last_rates_;
  std::vector<Slot> slots_;
  // The tensors below are on the device.
  Tensor split_totals_;
  Tensor stats_;
  Tensor group_of_;
  Tensor group_controls_;
  Tensor parameter_controls_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_OPTIM_OPTIMIZER_H_
