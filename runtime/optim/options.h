#ifndef LOCKSTEP_RUNTIME_OPTIM_OPTIONS_H_
#define LOCKSTEP_RUNTIME_OPTIM_OPTIONS_H_

#include <cstdint>
#include <optional>

namespace [[gnu::visibility("default")]] lockstep {

enum class OptimizerKind : uint8_t {
  kSgd,
  kAdagrad,
  kAdam,
  kAdamW,
  // Adagrad with one accumulator for each row of a table, which adds up the means of the row's
  // squared gradients, as in FBGEMM. For a dense parameter it is plain Adagrad.
  kRowwiseAdagrad
};

// What the learning rate does after the warm-up: it stays, or falls to zero at the end of training.
enum class Schedule : uint8_t { kConstant, kLinear, kCosine };

// An optimizer's settings. The formulas and defaults are PyTorch's, except that AdamW too has no
// weight decay unless it is set.
struct OptimizerOptions {
  OptimizerKind kind = OptimizerKind::kAdam;
  // The learning rate, by default 0.01 for both kinds of Adagrad and 0.001 for the others.
  std::optional<double> learning_rate;
  // Only SGD takes a momentum.
  double momentum = 0;
  // A table's row decays only on the steps that touch it.
  double weight_decay = 0;
  // The largest norm of all gradients together, or 0 for no clipping.
  double clip_norm = 0;
  double beta1 = 0.9;
  double beta2 = 0.999;
  // The term added to the denominator, by default 1e-10 for Adagrad and 1e-8 for the others.
  std::optional<double> epsilon;
  Schedule schedule = Schedule::kConstant;
  // The learning rate rises linearly over this many steps: step s, from 1, has s / warmup_steps of
  // it.
  int64_t warmup_steps = 0;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_OPTIM_OPTIONS_H_
