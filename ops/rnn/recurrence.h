// One layer's arithmetic for a CPU: the large products with the input weights and for the weights'
// gradients, around the steps of stepping.h.

#ifndef LOCKSTEP_OPS_RNN_RECURRENCE_H_
#define LOCKSTEP_OPS_RNN_RECURRENCE_H_

#include <optional>
#include <vector>

#include "ops/rnn/layer.h"
#include "ops/rnn/stepping.h"
#include "ops/tensor/tensor_state.h"

namespace lockstep {

struct InputRows {
  // Maps tokens to rows and back, where tokens with the same id read one row.
  struct Sharing {
    Tensor row_of_token;
    internal::IdGroups tokens_of_row;
  };
  Tensor rows;
  // Empty if each token has a row of its own.
  std::optional<Sharing> sharing;
};

// Runs the layer. The rows of its initial and last state are in `schedule.order`.
LayerResult Recur(const Layer& layer, InputRows inputs, PackedSchedule schedule);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_RNN_RECURRENCE_H_
