#include "ops/rnn/stepping.h"

#include <exception>

#include "ops/device/precision_scope.h"
#include "ops/linalg/gemm.h"

namespace lockstep {
namespace {

// step.products = the hidden state of `source` times the weights of `direction`.
template <typename T>
void MultiplyForward(const kernels::CellStep<T>& source, const kernels::CellStep<T>& step,
                     const Tensor& weights, int64_t direction) {
  LaunchGemm<T>(weights.device(),
                {.a = source.hidden,
                 .b = weights.data<T>() + direction * weights.shape().Product(1, 3),
                 .c = step.products,
                 .m = step.rows,
                 .n = kernels::GatesIn(step.type) * step.width,
                 .k = source.width,
                 .a_pitch = source.width,
                 .b_pitch = weights.size(2),
                 .c_pitch = step.product_pitch});
}

// The gradient of MultiplyForward. A GRU's is added to what its cell has left there.
template <typename T>
void MultiplyBack(const kernels::CellStep<T>& source, const kernels::CellStep<T>& step,
                  const Tensor& weights, int64_t direction) {
  LaunchGemm<T>(weights.device(),
                {.a = step.products,
                 .b = weights.data<T>() + direction * weights.shape().Product(1, 3),
                 .c = source.hidden,
                 .m = step.rows,
                 .n = source.width,
                 .k = kernels::GatesIn(step.type) * step.width,
                 .a_pitch = step.product_pitch,
                 .b_pitch = weights.size(2),
                 .c_pitch = source.width,
                 .beta = step.type == kernels::CellType::kGru ? T{1} : T{0}});
}

// Calls body(cells, direction, lane) for each lane, on a thread of its own. `cells` has that lane's
// rows of each stage.
template <typename Cell, typename Body>
void ForEachLane(const PackedSchedule& schedule, const std::vector<StepStage<Cell>>& stages,
                 const Body& body) {
  const int64_t directions = std::ssize(stages.front().cells);
  RunTasks(directions * std::ssize(schedule.lanes), /*side_by_side=*/true, [&](int64_t task) {
    const int64_t direction = task % directions;
    const Lane& lane = schedule.lanes[task / directions];
    std::vector<Cell> cells;
    for (const StepStage<Cell>& stage : stages) {
      auto& step = cells.emplace_back(stage.cells[direction]).step;
      step.first_tokens =
          (direction == 0 ? schedule.first_tokens : schedule.last_tokens).data() + lane.first_row;
      step.hidden += lane.first_row * step.width;
      if (step.cell != nullptr) step.cell += lane.first_row * step.width;
      step.products += lane.first_row * step.product_pitch;
    }
    body(cells, direction, lane);
  });
}

template <typename T>
void MoveTo(kernels::CellStep<T>& cells, int64_t direction, const Lane& lane, int64_t step) {
  cells.rows = lane.running[step];
  cells.shift = direction == 0 ? step : -step;
}

// The stage whose hidden state is multiplied in stage `index`.
template <typename Cell>
const auto& SourceOfStage(const std::vector<Cell>& cells, int64_t index) {
  return (index == 0 ? cells.back() : cells[index - 1]).step;
}

}  // namespace

template <typename T>
void StepForward(const PackedSchedule& schedule,
                 const std::vector<StepStage<kernels::CellForward<T>>>& stages) {
  ForEachLane(schedule, stages, [&](auto& cells, int64_t direction, const Lane& lane) {
    for (int64_t step = 0; step < std::ssize(lane.running); ++step) {
      for (int64_t i = 0; i < std::ssize(cells); ++i) {
        MoveTo(cells[i].step, direction, lane, step);
        MultiplyForward(SourceOfStage(cells, i), cells[i].step, stages[i].weights, direction);
        Launch(Device::kCpu, cells[i]);
      }
    }
  });
}

template <typename T>
void StepBack(const PackedSchedule& schedule,
              const std::vector<StepStage<kernels::CellBackward<T>>>& stages, bool to_initial) {
  ForEachLane(schedule, stages, [&](auto& cells, int64_t direction, const Lane& lane) {
    for (int64_t step = std::ssize(lane.running) - 1; step >= 0; --step) {
      for (int64_t i = std::ssize(cells) - 1; i >= 0; --i) {
        MoveTo(cells[i].step, direction, lane, step);
        Launch(Device::kCpu, cells[i]);
        if (step > 0 || i > 0 || to_initial)
          MultiplyBack(SourceOfStage(cells, i), cells[i].step, stages[i].weights, direction);
      }
    }
  });
}

template void StepForward(const PackedSchedule&,
                          const std::vector<StepStage<kernels::CellForward<float>>>&);
template void StepForward(const PackedSchedule&,
                          const std::vector<StepStage<kernels::CellForward<double>>>&);
template void StepBack(const PackedSchedule&,
                       const std::vector<StepStage<kernels::CellBackward<float>>>&, bool);
template void StepBack(const PackedSchedule&,
                       const std::vector<StepStage<kernels::CellBackward<double>>>&, bool);

void RunTasks(int64_t count, bool side_by_side, const std::function<void(int64_t)>& task) {
  if (!side_by_side || count == 1) {
    for (int64_t i = 0; i < count; ++i) task(i);
    return;
  }
  // No exception may leave a parallel region.
  std::vector<std::exception_ptr> failures(count);
  const Precision precision = internal::CurrentPrecision();
#pragma omp parallel for
  for (int64_t i = 0; i < count; ++i) {
    try {
      const internal::PrecisionScope scope(precision);
      task(i);
    } catch (...) {
      failures[i] = std::current_exception();
    }
  }
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace lockstep
