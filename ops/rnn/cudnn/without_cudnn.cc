#include "ops/rnn/cudnn_layer.h"

namespace lockstep {

LayerResult RunCudnnLayer(const Layer& /*layer*/, const Tensor& /*packed*/,
                          const std::vector<int64_t>& /*lengths*/) {
  throw BadInput("cuDNN was asked for, and ", WhyNoGpu());
}

}  // namespace lockstep
