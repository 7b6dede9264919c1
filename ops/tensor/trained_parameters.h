#ifndef LOCKSTEP_OPS_TENSOR_TRAINED_PARAMETERS_H_
#define LOCKSTEP_OPS_TENSOR_TRAINED_PARAMETERS_H_

#include <unordered_set>
#include <vector>

#include "ops/tensor/tensor.h"

namespace lockstep::internal {

class GradientSlot;

// Marks a leaf as a weight of a model.
void MarkAsParameter(const Tensor& leaf);

// The parameters that one trainer trains. Within a Scope, every other parameter is frozen for this
// thread: it does not require a gradient, so none is computed for it or piles up in it.
class TrainedParameters {
 public:
  explicit TrainedParameters(const std::vector<Tensor>& parameters);

  class Scope {
   public:
    explicit Scope(const TrainedParameters& trained);
    ~Scope();
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    const TrainedParameters* outer_;
  };

  // Whether this thread is in a Scope whose trainer does not train `parameter`.
  static bool Excludes(const Tensor& parameter);

 private:
  std::unordered_set<const GradientSlot*> slots_;
};

}  // namespace lockstep::internal

#endif  // LOCKSTEP_OPS_TENSOR_TRAINED_PARAMETERS_H_
