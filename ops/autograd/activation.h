#ifndef LOCKSTEP_OPS_AUTOGRAD_ACTIVATION_H_
#define LOCKSTEP_OPS_AUTOGRAD_ACTIVATION_H_

#include <functional>

#include "ops/tensor/tensor.h"

namespace lockstep::internal {

// An operator's input that may be cheaper to compute again in backward than to keep until then.
struct Activation {
  // A function that gives the values. Unless `again` is set, it keeps `value` alive.
  std::function<Tensor()> ForBackward() const {
    if (again) return again;
    return [kept = value] { return kept; };
  }

  Tensor value;
  std::function<Tensor()> again;
};

}  // namespace lockstep::internal

#endif  // LOCKSTEP_OPS_AUTOGRAD_ACTIVATION_H_
