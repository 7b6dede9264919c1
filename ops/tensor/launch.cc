#include "ops/tensor/launch.h"

namespace lockstep {

void RequireDense(std::string_view op, const Tensor& tensor) {
  if (tensor.storage() != Storage::kDense) {
    throw BadInput(op, ": needs a dense tensor, not ", tensor.Describe(), "; see ToDense");
  }
}

void RequireFloating(std::string_view op, const Tensor& tensor) {
  RequireDense(op, tensor);
  if (!IsFloating(tensor.dtype())) {
    throw BadInput(op, ": needs float32 or float64, not ", tensor.Describe(), "; see Cast");
  }
}

void RequireIndices(std::string_view op, const Tensor& indices, const Tensor& like) {
  RequireDense(op, indices);
  if (IsFloating(indices.dtype()) || indices.device() != like.device()) {
    throw BadInput(op, ": needs int32 or int64 indices on ", NameOf(like.device()), ", not ",
                   indices.Describe());
  }
}

void RequireAlike(std::string_view op, const Tensor& a, const Tensor& b) {
  if (a.options() != b.options()) {
    throw BadInput(op, ": ", a.Describe(), " and ", b.Describe(), " differ in type or device");
  }
}

}  // namespace lockstep
