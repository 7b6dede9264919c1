#include "ops/rnn/stepping.h"

#include <exception>

#include "ops/device/precision_scope.h"
#include "ops/linalg/gemm.h"

namespace lockstep {
namespace {

template <typename T>
int64_t GateWidth(const kernels::CellStep<T>& step) {
  return (step.is_lstm ? 4 : 3) * step.width;
}

// products = hidden times the weights of `direction`.
template <typename T>
void MultiplyForward(const kernels::CellStep<T>& step, const Tensor& weights, int64_t direction) {
  LaunchGemm<T>(weights.device(),
                {.a = step.hidden,
                 .b = weights.data<T>() + direction * weights.shape().Product(1, 3),
                 .c = step.products,
                 .m = step.rows,
                 .n = GateWidth(step),
                 .k = step.width,
                 .a_pitch = step.width,
                 .b_pitch = weights.size(2),
                 .c_pitch = step.product_pitch});
}

template <typename T>
void MultiplyBack(const kernels::CellStep<T>& step, const Tensor& weights, int64_t direction,
                  bool adds) {
  LaunchGemm<T>(weights.device(),
                {.a = step.products,
                 .b = weights.data<T>() + direction * weights.shape().Product(1, 3),
                 .c = step.hidden,
                 .m = step.rows,
                 .n = step.width,
                 .k = GateWidth(step),
                 .a_pitch = step.product_pitch,
                 .b_pitch = weights.size(2),
                 .c_pitch = step.width,
                 .beta = adds ? T{1} : T{0}});
}

// Calls body(cell, direction, lane) with the cells of each lane, on a thread of its own.
template <typename Cell, typename Body>
void ForEachLane(const PackedSchedule& schedule, const std::vector<Cell>& cells, const Body& body) {
  const int64_t directions = std::ssize(cells);
  RunTasks(directions * std::ssize(schedule.lanes), /*side_by_side=*/true, [&](int64_t task) {
    const int64_t direction = task % directions;
    const Lane& lane = schedule.lanes[task / directions];
    Cell cell = cells[direction];
    auto& step = cell.step;
    step.first_tokens =
        (direction == 0 ? schedule.first_tokens : schedule.last_tokens).data() + lane.first_row;
    step.hidden += lane.first_row * step.width;
    if (step.is_lstm) step.cell += lane.first_row * step.width;
    step.products += lane.first_row * step.product_pitch;
    body(cell, direction, lane);
  });
}

template <typename T>
void MoveTo(kernels::CellStep<T>& cells, int64_t direction, const Lane& lane, int64_t step) {
  cells.rows = lane.running[step];
  cells.shift = direction == 0 ? step : -step;
}

}  // namespace

template <typename T>
void StepForward(const PackedSchedule& schedule, const std::vector<kernels::CellForward<T>>& cells,
                 const Tensor& weights) {
  ForEachLane(schedule, cells,
              [&](kernels::CellForward<T>& cell, int64_t direction, const Lane& lane) {
                for (int64_t step = 0; step < std::ssize(lane.running); ++step) {
                  MoveTo(cell.step, direction, lane, step);
                  MultiplyForward(cell.step, weights, direction);
                  Launch(Device::kCpu, cell);
                }
              });
}

template <typename T>
void StepBack(const PackedSchedule& schedule, const std::vector<kernels::CellBackward<T>>& cells,
              const Tensor& weights, bool to_initial) {
  ForEachLane(schedule, cells,
              [&](kernels::CellBackward<T>& cell, int64_t direction, const Lane& lane) {
                for (int64_t step = std::ssize(lane.running) - 1; step >= 0; --step) {
                  MoveTo(cell.step, direction, lane, step);
                  Launch(Device::kCpu, cell);
                  if (step > 0 || to_initial)
                    MultiplyBack(cell.step, weights, direction, /*adds=*/!cell.step.is_lstm);
                }
              });
}

template void StepForward(const PackedSchedule&, const std::vector<kernels::CellForward<float>>&,
                          const Tensor&);
template void StepForward(const PackedSchedule&, const std::vector<kernels::CellForward<double>>&,
                          const Tensor&);
template void StepBack(const PackedSchedule&, const std::vector<kernels::CellBackward<float>>&,
                       const Tensor&, bool);
template void StepBack(const PackedSchedule&, const std::vector<kernels::CellBackward<double>>&,
                       const Tensor&, bool);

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
