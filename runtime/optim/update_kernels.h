#ifndef LOCKSTEP_RUNTIME_OPTIM_UPDATE_KERNELS_H_
#define LOCKSTEP_RUNTIME_OPTIM_UPDATE_KERNELS_H_

#include <cstdint>

#include "ops/engine/fault.h"
#include "ops/primitives/arguments.h"
#include "runtime/optim/options.h"

namespace lockstep {

// What the updates so far came to. It lives on the device.
struct UpdateTally {
  // Over the steps that were applied.
  double loss_sum;
  double loss_count;
  // Of the latest step, before clipping.
  double last_loss;
  double last_gradient_norm;

  int64_t steps;
  // Steps that were left out because a gradient was not finite.
  int64_t skipped;
  int64_t last_skipped_step;
  int64_t skipped_in_a_row;
};

namespace kernels {

// A gradient's squares are summed in this many lanes and blocks of this many values, whatever the
// device and the capacity, so that the norm always has the same bits.
constexpr int64_t kNormLanes = 16;
constexpr int64_t kNormBlock = 64 * kNormLanes;
// Blocks are then added up this many at a time, so that no thread has a long loop.
constexpr int64_t kNormGroup = 128;

struct StepControl {
  double squares[kNormLanes];
  // Turns the gradient sums into clipped means.
  double scale;
  int64_t applies;
  UpdateTally tally;
};

// What a step does to one parameter. It is device memory, so no launch depends on the step's
// number.
struct ParameterControl {
  int64_t applies;
  double scale;
  // Adam's 1 - beta^t, where t counts the steps that reached this parameter. 1 for other rules.
  double correction1;
  double correction2;
  // The learning rate with both corrections folded in.
  double step_size;
  // PyTorch's Adam adds epsilon after the second correction, and its SparseAdam before.
  double dense_epsilon_factor;
  // AdamW's decay.
  double shrink;
};

// Adds the squares of `rows` x `width` values to the control's lanes.
template <typename T>
struct AddSquares {
  const T* values;
  Count rows;
  int64_t width;
  T* partials;         // Scratch: kNormLanes for each block of the capacity.
  double* group_sums;  // And for each group of blocks.
  StepControl* control;
};

// Decides from the squares whether the step applies, and with what scale.
template <typename T>
struct DecideStep {
  const T* loss_sum;
  const T* loss_count;
  const T* reached;
  int64_t parameter_count;
  const double* learning_rate;
  double weight_decay;
  double clip_norm;
  double beta1;
  double beta2;
  const Fault* fault;
  StepControl* control;
  ParameterControl* parameters;
};

template <typename T>
struct Update {
  OptimizerKind kind;
  T momentum;
  T weight_decay;
  double beta1;
  double beta2;
  double epsilon;
  const ParameterControl* parameter;

  // Gradient row i belongs to row ids[i]. A dense gradient is one row, with null ids.
  const int64_t* ids;
  Count rows;
  int64_t width;
  const T* gradient;
  T* weights;
  // Like the weights, or null where the rule has no use for one.
  T* first_moment;
  T* second_moment;
};

}  // namespace kernels
}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_OPTIM_UPDATE_KERNELS_H_
