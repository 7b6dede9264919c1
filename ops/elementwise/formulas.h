#ifndef LOCKSTEP_OPS_ELEMENTWISE_FORMULAS_H_
#define LOCKSTEP_OPS_ELEMENTWISE_FORMULAS_H_

#include <string_view>

#include "ops/elementwise/formula_kernels.h"
#include "ops/tensor/tensor.h"

namespace lockstep {

// The binary operator `op`, for an integer `a`. It checks that `b` matches.
Tensor ApplyToIntegers(std::string_view op, kernels::IntegerFormula formula, const Tensor& a,
                       const Tensor& b);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_ELEMENTWISE_FORMULAS_H_
