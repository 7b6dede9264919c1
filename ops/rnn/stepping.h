// Takes a layer's cells through time on a CPU: at each step a product with the hidden weights, and
// a fused cell. The batch shrinks as sequences end. Tokens stay in Ragged's order and cells find
// theirs by index, so nothing is copied to pack or reverse.

#ifndef LOCKSTEP_OPS_RNN_STEPPING_H_
#define LOCKSTEP_OPS_RNN_STEPPING_H_

#include <functional>
#include <vector>

#include "ops/rnn/cell_kernels.h"
#include "ops/rnn/packed_schedule.h"
#include "ops/tensor/tensor.h"

namespace lockstep {

// A matrix product, and the cells that finish it. A step has one stage, or two for an LSTM with a
// projection. A stage multiplies the hidden state of the stage before it, and the first stage that
// of the last.
template <typename Cell>
struct StepStage {
  // One for each direction, with all of its rows.
  std::vector<Cell> cells;
  // A matrix for each direction, whose rows may be padded. The forward pass takes it transposed.
  Tensor weights;
};

template <typename T>
void StepForward(const PackedSchedule& schedule,
                 const std::vector<StepStage<kernels::CellForward<T>>>& stages);

// `to_initial` asks for the gradient of the initial hidden state.
template <typename T>
void StepBack(const PackedSchedule& schedule,
              const std::vector<StepStage<kernels::CellBackward<T>>>& stages, bool to_initial);

// Runs tasks 0 to count - 1: side by side with one thread each, or else in turn with all threads.
void RunTasks(int64_t count, bool side_by_side, const std::function<void(int64_t)>& task);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_RNN_STEPPING_H_
