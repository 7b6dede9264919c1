#ifndef LOCKSTEP_RUNTIME_OPTIM_UPDATE_KERNELS_H_
#define LOCKSTEP_RUNTIME_OPTIM_UPDATE_KERNELS_H_

#include <cstdint>

#include "ops/device/fault.h"
#include "ops/primitives/arguments.h"
#include "runtime/optim/options.h"

namespace lockstep {

// Counts and sums over the steps so far. They live on the device, so that no step waits to read
// them.
struct StepStats {
  // The sum and the number of the losses in the steps that were applied.
  double loss_sum;
  double loss_count;
  // The latest step's mean loss, and the norm of its gradient before clipping.
  double last_loss;
  double last_gradient_norm;

  int64_t steps;
  // Steps that were left out because a gradient, or its square after clipping, was not finite.
  int64_t skipped;
  int64_t last_skipped_step;
  int64_t skipped_in_a_row;
};

namespace kernels {

// A launch carries its tensors' addresses in its arguments, which have room for this many.
constexpr int kMostTensors = 64;

// The tensors of one launch, cut into blocks that are numbered through all of them.
template <typename Part>
struct TensorList {
  Part parts[kMostTensors];
  int64_t first_blocks[kMostTensors + 1];
  int count;

  int64_t blocks() const { return first_blocks[count]; }
  void Append(const Part& part, int64_t part_blocks) {
    parts[count] = part;
    first_blocks[count + 1] = first_blocks[count] + part_blocks;
    ++count;
  }
};

// How many elements one warp or block of a GPU, or one task of a CPU, takes.
constexpr int64_t kOptimizerBlock = 4096;

// The settings of one parameter group. They are in device memory, so that a replayed step sees a
// new learning rate.
struct GroupControl {
  double learning_rate;
  double weight_decay;
  // Adam's decay rates, which are 0 for the other optimizers.
  double beta1;
  double beta2;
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
  // The factor by which AdamW's weight decay shrinks the weights.
  double shrink;
};

// Writes the sum of the squares in each block of the gradients, and 0 for a block beyond their end.
template <typename T>
struct SumSquares {
  struct Gradient {
    const T* values;
    const int64_t* rows;  // On the device. Null for a dense gradient, which is one row.
    int64_t width;
  };
  TensorList<Gradient> gradients;
  double* block_sums;
};

// totals[0] = the sum of `block_sums`, and totals[1] = whether the fault word is raised.
struct SumOwnParts {
  const double* block_sums;
  int64_t blocks;
  const Fault* fault;
  double* totals;
};

// Decides from the gradients' sums of squares whether the update applies, and with what scale. One
// warp adds the sums, so the norm keeps its bits when an embedding table's spare capacity inserts
// kWarpLanes zeros.
template <typename T>
struct DecideStep {
  const double* block_sums;
  int64_t blocks;
  const double* split_totals;  // SumOwnParts' totals, summed over the ranks, or null.
  const T* loss_sum;
  const T* loss_count;
  const T* reached;
  int64_t parameter_count;
  const int64_t* group_of;  // For each parameter, its index in `groups`.
  const GroupControl* groups;
  double clip_norm;
  const Fault* fault;
  StepStats* stats;
  ParameterControl* parameters;
};

template <typename T>
struct UpdateRule {
  OptimizerKind kind;
  T momentum;
  T weight_decay;
  double beta1;
  double beta2;
  double epsilon;
};

template <typename T>
struct UpdateTarget {
  const ParameterControl* control;
  const T* gradient;
  T* weights;
  // The optimizer's moments, shaped like the weights, or for row-wise Adagrad with a number for
  // each row. Each is null if the rule has no use for it.
  T* first_moment;
  T* second_moment;
  // The elements in a row. A dense parameter is one row.
  int64_t width;
};

template <typename T>
struct UpdateDense {
  UpdateRule<T> rule;
  TensorList<UpdateTarget<T>> targets;
};

// Updates the rows of a table that a step touched. Gradient row i belongs to row ids[i].
template <typename T>
struct UpdateTable {
  UpdateRule<T> rule;
  UpdateTarget<T> target;
  const int64_t* ids;
  Count rows;
};

}  // namespace kernels
}  // namespace lockstep

#ifdef LOCKSTEP_TARGET

#include "ops/primitives/kernel.h"

// Only + - * / and square roots appear here. Those are exactly rounded everywhere, so replicas on
// different processors stay bit-identical.
namespace lockstep::LOCKSTEP_TARGET {

using kernels::kOptimizerBlock;

template <typename T>
void Run(Queue queue, const kernels::SumSquares<T>& k) {
  const auto square_block = [=] LOCKSTEP_DEVICE(int64_t number, auto team) {
    const int64_t* const firsts = k.gradients.first_blocks;
    const int64_t index = SegmentOf(firsts, k.gradients.count, number);
    const auto& gradient = k.gradients.parts[index];
    const int64_t elements = (gradient.rows != nullptr ? *gradient.rows : 1) * gradient.width;
    const int64_t used = DivideRoundingUp(elements, kOptimizerBlock);
    const int64_t turn = number - firsts[index];
    if (turn >= used && team.is_leader()) k.block_sums[number] = 0;
    // The blocks in use are spread over the turns, so that a CPU's thread sums rows that it wrote.
    const int64_t turns = firsts[index + 1] - firsts[index];
    const int64_t block = turn * used / turns;
    if (block == (turn + 1) * used / turns) return;
    const T* const values = gradient.values + block * kOptimizerBlock;
    const int64_t length = math::Min(kOptimizerBlock, elements - block * kOptimizerBlock);
    const auto squares_times = [&](T factor) -> double {
      return team.Reduce(length, 0, math::Plus(), [&](auto tile) {
        const auto value = tile.Load(values) * tile.Splat(factor);
        return value * value;
      });
    };
    double sum = squares_times(1);
    // Squares of finite floats may overflow, and clipping must still find their norm.
    if (sum == INFINITY) sum = squares_times(static_cast<T>(0x1p-80)) * 0x1p160;
    if (team.is_leader()) k.block_sums[firsts[index] + block] = sum;
  };
  ForEachRow<T>(queue, k.gradients.blocks(), kOptimizerBlock, square_block);
}

LOCKSTEP_DEVICE inline void CountStep(StepStats& stats, double loss_sum, double loss_count,
                                      bool applies, bool finite) {
  ++stats.steps;
  stats.last_loss = loss_sum / loss_count;
  if (applies) {
    stats.loss_sum += loss_sum;
    stats.loss_count += loss_count;
    stats.skipped_in_a_row = 0;
  } else if (!finite) {
    ++stats.skipped;
    ++stats.skipped_in_a_row;
    stats.last_skipped_step = stats.steps;
  }
}

void Run(Queue queue, const kernels::SumOwnParts& k) {
  ForEachRow<double>(queue, 1, kWarpLanes, [=] LOCKSTEP_DEVICE(int64_t /*row*/, auto team) {
    const double squares =
        team.Reduce(k.blocks, 0, math::Plus(), [&](auto tile) { return tile.Load(k.block_sums); });
    if (!team.is_leader()) return;
    k.totals[0] = squares;
    k.totals[1] = k.fault->raised;
  });
}

template <typename T>
void Run(Queue queue, const kernels::DecideStep<T>& k) {
  ForEachRow<double>(queue, 1, kWarpLanes, [=] LOCKSTEP_DEVICE(int64_t /*row*/, auto team) {
    const bool is_split = k.split_totals != nullptr;
    const double squares = team.Reduce(k.blocks, 0, math::Plus(), [&](auto tile) {
      return tile.Load(k.block_sums);
    }) + (is_split ? k.split_totals[0] : 0.0);
    const bool has_fault = k.fault->raised != 0 || (is_split && k.split_totals[1] != 0);
    const double count = *k.loss_count;
    const double norm = math::Sqrt(squares) / (count > 0 ? count : 1.0);
    const double clip = k.clip_norm > 0 ? math::Min(1.0, k.clip_norm / (norm + 1e-6)) : 1.0;
    // The moments hold the gradient's squares, so after clipping those must be finite as well.
    const bool finite = static_cast<T>(squares * clip * clip) < INFINITY;
    const bool applies = finite && count > 0 && !has_fault;
    if (team.is_leader()) {
      k.stats->last_gradient_norm = norm;
      CountStep(*k.stats, *k.loss_sum, count, applies, finite);
    }
    team.ForEach(k.parameter_count, [&](ScalarTile<double> tile) {
      kernels::ParameterControl& parameter = k.parameters[tile.column];
      parameter.applies = applies && k.reached[tile.column] > 0;
      if (parameter.applies == 0) return;
      const kernels::GroupControl& group = k.groups[k.group_of[tile.column]];
      parameter.correction1 = 1 - group.beta1 * (1 - parameter.correction1);
      parameter.correction2 = 1 - group.beta2 * (1 - parameter.correction2);
      parameter.scale = clip / count;
      parameter.dense_epsilon_factor = math::Sqrt(parameter.correction2);
      parameter.step_size =
          group.learning_rate * parameter.dense_epsilon_factor / parameter.correction1;
      parameter.shrink = 1 - group.learning_rate * group.weight_decay;
    });
  });
}

// Turns `gradient` into the direction of the step, and updates the moments at `at` on the way.
template <OptimizerKind kKind, typename T, typename Tile, typename V>
LOCKSTEP_INLINE V Direction(const kernels::UpdateRule<T>& rule, const kernels::UpdateTarget<T>& k,
                            Tile tile, int64_t at, V gradient, T epsilon) {
  if constexpr (kKind == OptimizerKind::kSgd) {
    if (k.first_moment == nullptr) return gradient;
    const V velocity = tile.Splat(rule.momentum) * tile.Load(k.first_moment + at) + gradient;
    tile.Store(k.first_moment + at, velocity);
    return velocity;
  } else if constexpr (kKind == OptimizerKind::kAdagrad) {
    const V squares = tile.Load(k.second_moment + at) + gradient * gradient;
    tile.Store(k.second_moment + at, squares);
    return gradient / (math::Sqrt(squares) + tile.Splat(epsilon));
  } else {
    V mean = tile.Load(k.first_moment + at);
    V square = tile.Load(k.second_moment + at);
    mean += V(1 - rule.beta1) * (gradient - mean);
    square += V(1 - rule.beta2) * (gradient * gradient - square);
    tile.Store(k.first_moment + at, mean);
    tile.Store(k.second_moment + at, square);
    return mean / (math::Sqrt(square) + tile.Splat(epsilon));
  }
}

// Updates the weights at `at` by the gradient at `from`.
template <OptimizerKind kKind, typename T, typename Tile>
LOCKSTEP_INLINE void UpdateTile(const kernels::UpdateRule<T>& rule,
                                const kernels::UpdateTarget<T>& k,
                                const kernels::ParameterControl& control, Tile tile, int64_t at,
                                int64_t from, double epsilon) {
  auto weights = tile.Load(k.weights + at);
  auto gradient = tile.Load(k.gradient + from) * tile.Splat(static_cast<T>(control.scale));
  if (rule.weight_decay != 0) {
    if (kKind == OptimizerKind::kAdamW) {
      weights = weights * tile.Splat(static_cast<T>(control.shrink));
    } else {
      gradient += tile.Splat(rule.weight_decay) * weights;
    }
  }
  const auto direction = Direction<kKind>(rule, k, tile, at, gradient, static_cast<T>(epsilon));
  tile.Store(k.weights + at, weights - tile.Splat(static_cast<T>(control.step_size)) * direction);
}

template <OptimizerKind kKind, typename T>
void UpdateBy(Queue queue, const kernels::UpdateDense<T>& k) {
  const auto update = [=] LOCKSTEP_DEVICE(int64_t number, auto team) {
    const int64_t index = SegmentOf(k.targets.first_blocks, k.targets.count, number);
    // Copies, which no store to the weights can change.
    const kernels::UpdateRule<T> rule = k.rule;
    const kernels::UpdateTarget<T> target = k.targets.parts[index];
    const kernels::ParameterControl control = *target.control;
    if (control.applies == 0) return;
    const int64_t at = (number - k.targets.first_blocks[index]) * kOptimizerBlock;
    const double epsilon = rule.epsilon * control.dense_epsilon_factor;
    team.ForEach(math::Min(kOptimizerBlock, target.width - at), [&](auto tile) {
      UpdateTile<kKind>(rule, target, control, tile, at, at, epsilon);
    });
  };
  ForEachRow<T>(queue, k.targets.blocks(), kOptimizerBlock, update);
}

template <OptimizerKind kKind, typename T>
void UpdateBy(Queue queue, const kernels::UpdateTable<T>& k) {
  // A CPU reads these once. In the loop it would read them again after every store.
  const kernels::ParameterControl on_cpu = kIsGpu ? kernels::ParameterControl{} : *k.target.control;
  const int64_t rows_on_cpu = kIsGpu ? 0 : k.rows.get();
  const auto update = [=] LOCKSTEP_DEVICE(int64_t row, auto tile) {
    const kernels::UpdateTarget<T>& target = k.target;
    const kernels::ParameterControl& control = kIsGpu ? *target.control : on_cpu;
    if (control.applies == 0) return;
    LookAhead(row, rows_on_cpu, [&](int64_t later) {
      const int64_t ahead = k.ids[later] * target.width + tile.column;
      PrefetchToWrite(target.weights + ahead);
      if (kKind != OptimizerKind::kAdagrad && target.first_moment != nullptr)
        PrefetchToWrite(target.first_moment + ahead);
      if (kKind != OptimizerKind::kSgd) PrefetchToWrite(target.second_moment + ahead);
    });
    UpdateTile<kKind>(k.rule, target, control, tile, k.ids[row] * target.width, row * target.width,
                      k.rule.epsilon);
  };
  ForEachWideTile<T>(queue, k.rows, k.target.width, update, /*cost=*/4);
}

template <typename T>
void UpdateRowwise(Queue queue, const kernels::UpdateDense<T>& k) {
  UpdateBy<OptimizerKind::kAdagrad>(queue, k);
}

template <typename T>
void UpdateRowwise(Queue queue, const kernels::UpdateTable<T>& k) {
  const auto update = [=] LOCKSTEP_DEVICE(int64_t row, auto team) {
    const kernels::UpdateTarget<T>& target = k.target;
    if (target.control->applies == 0) return;
    LookAhead(row, k.rows.get(), [&](int64_t later) {
      PrefetchToWrite(target.second_moment + k.ids[later]);
      for (int64_t column = 0; !kIsGpu && column < target.width; column += 64 / sizeof(T))
        PrefetchToWrite(target.weights + k.ids[later] * target.width + column);
    });
    T* const weights = target.weights + k.ids[row] * target.width;
    const auto gradient_at = [&](auto tile) {
      const auto gradient = tile.Load(target.gradient + row * target.width) *
                            tile.Splat(static_cast<T>(target.control->scale));
      return gradient + tile.Splat(k.rule.weight_decay) * tile.Load(weights);
    };
    // On a GPU the leader alone reads the accumulator that it will store, and this shares it.
    const T before = !kIsGpu ? target.second_moment[k.ids[row]]
                             : team.Reduce(1, 0, math::Plus(), [&](auto tile) {
                                 return tile.Load(target.second_moment + k.ids[row]);
                               });
    const T squares = team.Reduce(target.width, 0, math::Plus(), [&](auto tile) {
      const auto gradient = gradient_at(tile);
      return gradient * gradient;
    });
    const T after = before + squares / static_cast<T>(math::Max<int64_t>(target.width, 1));
    const T rate = static_cast<T>(target.control->step_size) /
                   (math::Sqrt(after) + static_cast<T>(k.rule.epsilon));
    team.ForEach(target.width, [&](auto tile) {
      tile.Store(weights, tile.Load(weights) - tile.Splat(rate) * gradient_at(tile));
    });
    if (team.is_leader()) target.second_moment[k.ids[row]] = after;
  };
  ForEachRow<T>(queue, k.rows, k.target.width, update, /*cost=*/4);
}

template <typename Update>
void UpdateByItsRule(Queue queue, const Update& k) {
  switch (k.rule.kind) {
    case OptimizerKind::kSgd:
      return UpdateBy<OptimizerKind::kSgd>(queue, k);
    case OptimizerKind::kAdagrad:
      return UpdateBy<OptimizerKind::kAdagrad>(queue, k);
    case OptimizerKind::kAdam:
      return UpdateBy<OptimizerKind::kAdam>(queue, k);
    case OptimizerKind::kAdamW:
      return UpdateBy<OptimizerKind::kAdamW>(queue, k);
    case OptimizerKind::kRowwiseAdagrad:
      return UpdateRowwise(queue, k);
  }
}

template <typename T>
void Run(Queue queue, const kernels::UpdateDense<T>& k) {
  UpdateByItsRule(queue, k);
}

template <typename T>
void Run(Queue queue, const kernels::UpdateTable<T>& k) {
  UpdateByItsRule(queue, k);
}

LOCKSTEP_EXPORT_FLOATING(kernels::SumSquares);
LOCKSTEP_EXPORT(kernels::SumOwnParts);
LOCKSTEP_EXPORT_FLOATING(kernels::DecideStep);
LOCKSTEP_EXPORT_FLOATING(kernels::UpdateDense);
LOCKSTEP_EXPORT_FLOATING(kernels::UpdateTable);

}  // namespace lockstep::LOCKSTEP_TARGET

#endif  // LOCKSTEP_TARGET
#endif  // LOCKSTEP_RUNTIME_OPTIM_UPDATE_KERNELS_H_
