// Exchanges tensors with other libraries through DLPack, with no copy and no gradient. To exchange
// a sparse matrix, exchange its dense index and value tensors.

#ifndef LOCKSTEP_OPS_TENSOR_DLPACK_H_
#define LOCKSTEP_OPS_TENSOR_DLPACK_H_

#include "ops/tensor/tensor.h"

struct DLManagedTensor;
struct DLManagedTensorVersioned;

namespace [[gnu::visibility("default")]] lockstep {

// Takes ownership of a contiguous row-major tensor on the CPU or on this process's GPU. If the call
// throws, the caller keeps ownership. The producer must have finished writing the tensor. Its
// deleter runs when the last user of the memory goes.
Tensor FromDLPack(DLManagedTensorVersioned* managed);
// FromDLPack for the unversioned struct that DLPack used before 1.0.
Tensor FromDLPack(DLManagedTensor* managed);

// Waits for the device, and exports a dense tensor. The memory lives until the caller calls the
// deleter, which first waits for any kernels that the caller has queued.
DLManagedTensorVersioned* ToDLPack(const Tensor& tensor);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_TENSOR_DLPACK_H_
