#ifndef LOCKSTEP_OPS_CONTROL_RECOMPUTE_H_
#define LOCKSTEP_OPS_CONTROL_RECOMPUTE_H_

#include <functional>
#include <memory>
#include <type_traits>

#include "ops/ragged/ragged.h"
#include "ops/tensor/tensor.h"

namespace [[gnu::visibility("default")]] lockstep {

// What Recompute calls, once the arguments are bound.
Tensor RecomputeBound(std::function<Tensor()> function);

// Returns function(arguments...), which is a Tensor or a Ragged. Nothing that the function computes
// on the way is kept, and backward calls it again: activation checkpointing. The gradients have the
// same bits, and so do dropout's masks.
//
//   for (int i = 0; i < 12; ++i) x = Recompute(layers[i], x, batch.noise.Fork(i));
//
// The function and the arguments are copied, so pass local variables as arguments, or capture them
// by value. The function must give the same result again and change nothing, unlike BatchNorm.
template <typename Function, typename... Arguments>
auto Recompute(const Function& function, const Arguments&... arguments) {
  if constexpr (std::is_same_v<std::decay_t<decltype(function(arguments...))>, Ragged>) {
    const auto lengths = std::make_shared<Tensor>();
    const Tensor values = RecomputeBound([=] {
      const Ragged result = function(arguments...);
      *lengths = result.lengths();
      return result.values();
    });
    return Ragged(values, *lengths);
  } else {
    return RecomputeBound([=] { return function(arguments...); });
  }
}

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_CONTROL_RECOMPUTE_H_
