// One layer's arithmetic for a GPU. The device sorts the sequences by length, and each step
// multiplies only as many of the longest as the LengthBounds allow to be running. No launch depends
// on anything else about the lengths, so a CUDA graph of the layer serves all batches within those
// bounds.

#ifndef LOCKSTEP_OPS_RNN_SORTED_RECURRENCE_H_
#define LOCKSTEP_OPS_RNN_SORTED_RECURRENCE_H_

#include "ops/ragged/device_lengths.h"
#include "ops/rnn/layer.h"

namespace lockstep {

// The inputs and the outputs have rows of zeros after their tokens, up to the tokens' CapacityFor.
LayerResult RecurSorted(const Layer& layer, const Tensor& inputs,
                        const internal::DeviceLengths& lengths);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_RNN_SORTED_RECURRENCE_H_
