#ifndef LOCKSTEP_COMM_GRADIENTS_PARAMETER_H_
#define LOCKSTEP_COMM_GRADIENTS_PARAMETER_H_

#include <cstddef>
#include <string>

#include "ops/tensor/tensor.h"

namespace lockstep {

// A weight of a model, as the reducer, the optimizer, checkpoints and the memory check see it.
struct Parameter {
  // A parameter for the leaf `tensor`, which every rank holds whole.
  static Parameter Replicated(std::string name, const Tensor& tensor);

  // What is trained: `tensor`, or the stored values of a CSR matrix.
  const Tensor& values() const;

  std::string name;
  // This rank's weights.
  Tensor tensor;
  // The shape of the whole parameter.
  Shape shape;
  // Whether its gradient is row-sparse, as an embedding table's is.
  bool is_table = false;
  // The index of the optimizer's settings that apply to it.
  size_t group = 0;
  // A frozen parameter is saved, and has no gradient and no optimizer state.
  bool frozen = false;
};

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_GRADIENTS_PARAMETER_H_
