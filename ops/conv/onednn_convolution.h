#ifndef LOCKSTEP_OPS_CONV_ONEDNN_CONVOLUTION_H_
#define LOCKSTEP_OPS_CONV_ONEDNN_CONVOLUTION_H_

#include "ops/conv/conv_kernels.h"

namespace lockstep {

void ConvolveWithOneDnn(const kernels::Convolution<float>& k);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_CONV_ONEDNN_CONVOLUTION_H_
