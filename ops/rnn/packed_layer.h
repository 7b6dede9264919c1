#ifndef LOCKSTEP_OPS_RNN_PACKED_LAYER_H_
#define LOCKSTEP_OPS_RNN_PACKED_LAYER_H_

#include <cstdint>
#include <functional>
#include <vector>

#include "ops/rnn/layer.h"

namespace lockstep {

// A layer on tokens packed as cuDNN takes them: the first token of each sequence, then the second
// of each that has one, and so on. The lengths descend, and none is zero.
using PackedLayer = std::function<LayerResult(const Layer&, const Tensor& packed,
                                              const std::vector<int64_t>& lengths)>;

// Runs `packed_layer` on any sequences, by sorting them and setting the empty ones aside. A
// batch with no tokens, or with a sequence too long for cuDNN, goes to RunLayer instead.
LayerResult RunPacked(const PackedLayer& packed_layer, const Layer& layer, const Ragged& x);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_RNN_PACKED_LAYER_H_
