#ifndef LOCKSTEP_OPS_RNN_CUDNN_RNN_DESCRIPTORS_H_
#define LOCKSTEP_OPS_RNN_CUDNN_RNN_DESCRIPTORS_H_

#include <cstdint>
#include <vector>

#include "ops/primitives/cuda/cudnn_handles.h"
#include "ops/tensor/dtype.h"

namespace lockstep::cudnn {

struct RnnSizes {
  cudnnRNNMode_t cell;
  DType dtype;
  int64_t directions;
  int64_t inputs;
  int64_t hidden;
  // The sequences' lengths, longest first. None is zero.
  std::vector<int64_t> lengths;
};

// cuDNN's descriptors for one layer on one batch. Making them needs no GPU.
struct RnnDescriptors {
  // `dropout` must outlive the descriptors.
  RnnDescriptors(const RnnSizes& sizes, cudnnDropoutDescriptor_t dropout);

  std::vector<int32_t> lengths;
  Descriptor<cudnnRNNStruct> rnn = Create(cudnnCreateRNNDescriptor, cudnnDestroyRNNDescriptor);
  Descriptor<cudnnRNNDataStruct> x =
      Create(cudnnCreateRNNDataDescriptor, cudnnDestroyRNNDataDescriptor);
  Descriptor<cudnnRNNDataStruct> y =
      Create(cudnnCreateRNNDataDescriptor, cudnnDestroyRNNDataDescriptor);
  Descriptor<cudnnTensorStruct> state = NewTensorDescriptor();
};

}  // namespace lockstep::cudnn

#endif  // LOCKSTEP_OPS_RNN_CUDNN_RNN_DESCRIPTORS_H_
