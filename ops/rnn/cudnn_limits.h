#ifndef LOCKSTEP_OPS_RNN_CUDNN_LIMITS_H_
#define LOCKSTEP_OPS_RNN_CUDNN_LIMITS_H_

#include <cstdint>

namespace lockstep::cudnn {

// cuDNN's RNN refuses a sequence of more tokens.
constexpr int64_t kLongestSequence = 65'535;

}  // namespace lockstep::cudnn

#endif  // LOCKSTEP_OPS_RNN_CUDNN_LIMITS_H_
