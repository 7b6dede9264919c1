// Exchanges tensors with other libraries through DLPack, with no copy and no gradient. A sparse
// matrix goes as its parts.

#ifndef LOCKSTEP_OPS_TENSOR_DLPACK_H_
#define LOCKSTEP_OPS_TENSOR_DLPACK_H_

#include "ops/tensor/tensor.h"

struct DLManagedTensor;
struct DLManagedTensorVersioned;

namespace [[gnu::visibility("default")]] lockstep {

// Takes over a contiguous row-major tensor on the CPU or on this process's GPU, unless it throws.
// Its producer must have finished writing it. The deleter runs when the last user of the memory
// goes.
Tensor FromDLPack(DLManagedTensorVersioned* managed);
// The struct of DLPack before 1.0.
Tensor FromDLPack(DLManagedTensor* managed);

// Waits for the device. The dense tensor's memory lives until the caller calls the deleter, which
// first waits for any kernels that the caller has queued.
DLManagedTensorVersioned* ToDLPack(const Tensor& tensor);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_TENSOR_DLPACK_H_
