#ifndef LOCKSTEP_COMM_GRADIENTS_PARAMETER_H_
#define LOCKSTEP_COMM_GRADIENTS_PARAMETER_H_

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "ops/tensor/shard.h"
#include "ops/tensor/tensor.h"

namespace lockstep {

// A weight of a model, as the reducer, the optimizer, checkpoints and the memory check see it.
struct Parameter {
  // A parameter for the leaf `tensor`, in group 0 and not frozen.
  static Parameter Of(std::string name, const Tensor& tensor);

  // This rank's weights: all of them, the stored values of a CSR matrix, or its rows of a table.
  const Tensor& values() const { return internal::LocalValues(tensor); }
  bool is_sharded() const { return internal::ShardIn(tensor) != nullptr; }
  // Whether each rank updates only a part, and holds only that part's optimizer state.
  bool is_updated_in_parts() const { return is_sharded() || slices.has_value(); }
  // The part of values() that this rank updates.
  Tensor updated_values() const;
  // The part of a whole gradient that belongs to updated_values().
  Tensor UpdatedPartOf(const Tensor& gradient) const;
  // Takes optimizer state for updated_values(), with a number for each element or each row, and
  // returns the tensor that stands for that of the whole parameter.
  Tensor WholeState(const Tensor& own) const;

  std::string name;
  // The leaf that the model reads.
  Tensor tensor;
  // The shape of the whole parameter.
  Shape shape;
  // Whether its gradient is row-sparse, as an embedding table's is.
  bool is_table = false;
  // The index of the optimizer's settings that apply to it.
  size_t group = 0;
  // A frozen parameter is saved, and has no gradient and no optimizer state.
  bool frozen = false;
  // Set by the reducer if ranks share out the update of a dense parameter, as in ZeRO-1.
  std::optional<internal::ShardLayout> slices;
};

std::vector<Tensor> LeavesOf(const std::vector<Parameter>& parameters);

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_GRADIENTS_PARAMETER_H_
