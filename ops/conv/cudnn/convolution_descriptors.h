#ifndef LOCKSTEP_OPS_CONV_CUDNN_CONVOLUTION_DESCRIPTORS_H_
#define LOCKSTEP_OPS_CONV_CUDNN_CONVOLUTION_DESCRIPTORS_H_

#include "ops/conv/conv_kernels.h"
#include "ops/primitives/cuda/cudnn_handles.h"

namespace lockstep::cudnn {

// cuDNN's descriptors of a float32 convolution. Making them needs no GPU.
struct ConvolutionDescriptors {
  explicit ConvolutionDescriptors(const kernels::Windows& windows);

  Descriptor<cudnnTensorStruct> in;
  Descriptor<cudnnTensorStruct> out;
  Descriptor<cudnnFilterStruct> weight =
      Create(cudnnCreateFilterDescriptor, cudnnDestroyFilterDescriptor);
  Descriptor<cudnnConvolutionStruct> sliding =
      Create(cudnnCreateConvolutionDescriptor, cudnnDestroyConvolutionDescriptor);
};

}  // namespace lockstep::cudnn

#endif  // LOCKSTEP_OPS_CONV_CUDNN_CONVOLUTION_DESCRIPTORS_H_
