// DLPack for a library that shares Lockstep's current stream, as under a ForeignStreamScope. The
// stream orders both sides' work, so nothing here waits for the device.

#ifndef LOCKSTEP_OPS_TENSOR_DLPACK_ON_STREAM_H_
#define LOCKSTEP_OPS_TENSOR_DLPACK_ON_STREAM_H_

#include <dlpack/dlpack.h>

#include "ops/tensor/tensor.h"

namespace lockstep {

// Views a contiguous tensor, whose owner must keep its memory for as long as the view is used.
Tensor BorrowDLTensor(const DLTensor& given);

// Exports a dense tensor in the unversioned struct, which every release of PyTorch takes.
DLManagedTensor* LendDLTensor(const Tensor& tensor);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_TENSOR_DLPACK_ON_STREAM_H_
