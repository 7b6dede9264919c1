#ifndef LOCKSTEP_OPS_RAGGED_TOKEN_NUMBERS_H_
#define LOCKSTEP_OPS_RAGGED_TOKEN_NUMBERS_H_

#include <cstdint>

#include "ops/ragged/token_kernels.h"
#include "ops/tensor/launch.h"

namespace lockstep {

// The int64 vector [tokens] of kernels::NumberTokens, on the device of `starts`.
inline Tensor NumberTokens(const Tensor& starts, int64_t tokens, const Tensor& bases,
                           int64_t stride) {
  const Tensor numbers = Tensor::Empty({tokens}, starts.options());
  Launch(starts.device(), kernels::NumberTokens{starts.data<int64_t>(), starts.size(0) - 1,
                                                bases.defined() ? IndicesOf(bases) : Indices{},
                                                stride, numbers.data<int64_t>(), tokens});
  return numbers;
}

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_RAGGED_TOKEN_NUMBERS_H_
