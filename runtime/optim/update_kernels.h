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

#ifdef LOCKSTEP_TARGET

#include "ops/primitives/kernel.h"

// Only + - * / and square roots appear here. Those are exactly rounded everywhere, so replicas on
// different processors stay bit-identical.
namespace lockstep::LOCKSTEP_TARGET {

using kernels::kNormBlock;
using kernels::kNormGroup;
using kernels::kNormLanes;

template <typename T>
LOCKSTEP_DEVICE int64_t BlocksInUse(const kernels::AddSquares<T>& k) {
  return DivideRoundingUp(k.rows.get() * k.width, kNormBlock);
}

template <typename T>
void Run(Queue queue, const kernels::AddSquares<T>& k) {
  const int64_t blocks = DivideRoundingUp(k.rows.capacity * k.width, kNormBlock);
  // The blocks in use are spread over the turns, so that each thread sums rows that it wrote.
  const auto square_block = [=] LOCKSTEP_DEVICE(int64_t turn, auto tile) {
    const int64_t used = BlocksInUse(k);
    const int64_t block = turn * used / blocks;
    if (block == (turn + 1) * used / blocks) return;
    const int64_t end = math::Min((block + 1) * kNormBlock, k.rows.get() * k.width);
    auto sum = tile.Splat(0);
    for (int64_t at = block * kNormBlock; at < end; at += kNormLanes) {
      const auto value = tile.LoadPadded(k.values + at, end - at, 0);
      sum += value * value;
    }
    tile.Store(k.partials + block * kNormLanes, sum);
  };
  ForEachTile<T>(queue, blocks, kNormLanes, square_block, kNormBlock / kNormLanes);
  const int64_t groups = DivideRoundingUp(blocks, kNormGroup);
  ParallelFor(queue, groups * kNormLanes, [=] LOCKSTEP_DEVICE(int64_t i) {
    const int64_t first = i / kNormLanes * kNormGroup;
    double sum = 0;
    const int64_t end = math::Min(first + kNormGroup, BlocksInUse(k));
    for (int64_t block = first; block < end; ++block)
      sum += k.partials[block * kNormLanes + i % kNormLanes];
    if (groups == 1) {
      k.control->squares[i] += sum;
    } else {
      k.group_sums[i] = sum;
    }
  });
  ParallelFor(queue, groups > 1 ? kNormLanes : 0, [=] LOCKSTEP_DEVICE(int64_t lane) {
    double sum = 0;
    for (int64_t group = 0; group < groups; ++group) sum += k.group_sums[group * kNormLanes + lane];
    k.control->squares[lane] += sum;
  });
}

template <typename T>
void Run(Queue queue, const kernels::DecideStep<T>& k) {
  ParallelFor(queue, 1, [=] LOCKSTEP_DEVICE(int64_t /*i*/) {
    kernels::StepControl& control = *k.control;
    double squares = 0;
    for (double& lane : control.squares) {
      squares += lane;
      lane = 0;
    }
    const double count = *k.loss_count;
    const double norm = math::Sqrt(squares) / count;
    const bool finite = squares < INFINITY;
    control.applies = finite && count > 0 && k.fault->raised == 0;
    control.scale = (k.clip_norm > 0 ? math::Min(1.0, k.clip_norm / (norm + 1e-6)) : 1.0) / count;

    UpdateTally& tally = control.tally;
    ++tally.steps;
    tally.last_loss = *k.loss_sum / count;
    tally.last_gradient_norm = norm;
    if (control.applies != 0) {
      tally.loss_sum += *k.loss_sum;
      tally.loss_count += count;
      tally.skipped_in_a_row = 0;
    } else if (!finite) {
      ++tally.skipped;
      ++tally.skipped_in_a_row;
      tally.last_skipped_step = tally.steps;
    }
  });
  ParallelFor(queue, k.parameter_count, [=] LOCKSTEP_DEVICE(int64_t i) {
    kernels::ParameterControl& parameter = k.parameters[i];
    parameter.applies = k.control->applies != 0 && k.reached[i] > 0;
    if (parameter.applies == 0) return;
    parameter.correction1 = 1 - k.beta1 * (1 - parameter.correction1);
    parameter.correction2 = 1 - k.beta2 * (1 - parameter.correction2);
    parameter.scale = k.control->scale;
    parameter.dense_epsilon_factor = math::Sqrt(parameter.correction2);
    parameter.step_size = *k.learning_rate * parameter.dense_epsilon_factor / parameter.correction1;
    parameter.shrink = 1 - *k.learning_rate * k.weight_decay;
  });
}

// Turns `gradient` into the direction of the step, and updates the moments at `at` on the way.
template <OptimizerKind kKind, typename T, typename Tile, typename V>
LOCKSTEP_INLINE V Direction(const kernels::Update<T>& k, Tile tile, int64_t at, V gradient,
                            T epsilon) {
  if constexpr (kKind == OptimizerKind::kSgd) {
    if (k.first_moment == nullptr) return gradient;
    const V velocity = tile.Splat(k.momentum) * tile.Load(k.first_moment + at) + gradient;
    tile.Store(k.first_moment + at, velocity);
    return velocity;
  } else if constexpr (kKind == OptimizerKind::kAdagrad) {
    const V squares = tile.Load(k.second_moment + at) + gradient * gradient;
    tile.Store(k.second_moment + at, squares);
    return gradient / (math::Sqrt(squares) + tile.Splat(epsilon));
  } else {
    V mean = tile.Load(k.first_moment + at);
    V square = tile.Load(k.second_moment + at);
    mean += V(1 - k.beta1) * (gradient - mean);
    square += V(1 - k.beta2) * (gradient * gradient - square);
    tile.Store(k.first_moment + at, mean);
    tile.Store(k.second_moment + at, square);
    return mean / (math::Sqrt(square) + tile.Splat(epsilon));
  }
}

template <OptimizerKind kKind, typename T>
void UpdateBy(Queue queue, const kernels::Update<T>& k) {
  const auto update = [=] LOCKSTEP_DEVICE(int64_t row, auto tile) {
    const kernels::ParameterControl& control = *k.parameter;
    if (control.applies == 0) return;
    int64_t at = 0;
    if (k.ids != nullptr) {
      at = k.ids[row] * k.width;
      LookAhead(row, k.rows.get(), [&](int64_t later) {
        const int64_t ahead = k.ids[later] * k.width + tile.column;
        PrefetchToWrite(k.weights + ahead);
        if (k.first_moment != nullptr) PrefetchToWrite(k.first_moment + ahead);
        if (k.second_moment != nullptr) PrefetchToWrite(k.second_moment + ahead);
      });
    }
    auto weights = tile.Load(k.weights + at);
    auto gradient =
        tile.Load(k.gradient + row * k.width) * tile.Splat(static_cast<T>(control.scale));
    if (k.weight_decay != 0) {
      if (kKind == OptimizerKind::kAdamW) {
        weights = weights * tile.Splat(static_cast<T>(control.shrink));
      } else {
        gradient += tile.Splat(k.weight_decay) * weights;
      }
    }
    const auto epsilon =
        static_cast<T>(k.ids == nullptr ? k.epsilon * control.dense_epsilon_factor : k.epsilon);
    const auto direction = Direction<kKind>(k, tile, at, gradient, epsilon);
    tile.Store(k.weights + at, weights - tile.Splat(static_cast<T>(control.step_size)) * direction);
  };
  ForEachWideTile<T>(queue, k.rows, k.width, update, /*cost=*/4);
}

template <typename T>
void Run(Queue queue, const kernels::Update<T>& k) {
  switch (k.kind) {
    case OptimizerKind::kSgd:
      return UpdateBy<OptimizerKind::kSgd>(queue, k);
    case OptimizerKind::kAdagrad:
      return UpdateBy<OptimizerKind::kAdagrad>(queue, k);
    case OptimizerKind::kAdam:
      return UpdateBy<OptimizerKind::kAdam>(queue, k);
    case OptimizerKind::kAdamW:
      return UpdateBy<OptimizerKind::kAdamW>(queue, k);
  }
}

LOCKSTEP_EXPORT_FLOATING(kernels::AddSquares);
LOCKSTEP_EXPORT_FLOATING(kernels::DecideStep);
LOCKSTEP_EXPORT_FLOATING(kernels::Update);

}  // namespace lockstep::LOCKSTEP_TARGET

#endif  // LOCKSTEP_TARGET
#endif  // LOCKSTEP_RUNTIME_OPTIM_UPDATE_KERNELS_H_
