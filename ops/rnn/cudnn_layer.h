#ifndef LOCKSTEP_OPS_RNN_CUDNN_LAYER_H_
#define LOCKSTEP_OPS_RNN_CUDNN_LAYER_H_

#include <cstdint>
#include <vector>

#include "ops/rnn/layer.h"

namespace lockstep {

// A PackedLayer that runs cuDNN's variable-length RNN. It must never be captured in a CUDA graph,
// whose replays would keep the first batch's lengths in silence.
LayerResult RunCudnnLayer(const Layer& layer, const Tensor& packed,
                          const std::vector<int64_t>& lengths);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_RNN_CUDNN_LAYER_H_
