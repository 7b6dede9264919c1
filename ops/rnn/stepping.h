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

// `cells` has all rows of each direction, and their memory lies one direction after the other.
// `weights` are [directions, hidden, pitch]: the hidden weights transposed, in padded rows.
template <typename T>
void StepForward(const PackedSchedule& schedule, const std::vector<kernels::CellForward<T>>& cells,
                 const Tensor& weights);

// Here they are not transposed. `to_initial` asks for the gradient of the initial hidden state.
template <typename T>
void StepBack(const PackedSchedule& schedule, const std::vector<kernels::CellBackward<T>>& cells,
              const Tensor& weights, bool to_initial);

// Runs tasks 0 to count - 1: side by side with one thread each, or else in turn with all threads.
void RunTasks(int64_t count, bool side_by_side, const std::function<void(int64_t)>& task);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_RNN_STEPPING_H_
