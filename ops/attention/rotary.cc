#include "ops/attention/rotary.h"

#include "ops/attention/attend.h"
#include "ops/attention/rotary_kernels.h"
#include "ops/autograd/tape.h"
#include "ops/shape/shape_ops.h"
#include "ops/tensor/launch.h"
#include "ops/tensor/tensor_state.h"

namespace lockstep {
namespace {

Tensor RotateRows(const Tensor& x, const Tensor& starts, const RotaryOptions& options) {
  RequireFloating("Rotary", x);
  if (x.rank() != 2 || options.heads < 1 || x.size(1) % (2 * options.heads) != 0) {
    throw BadInput("Rotary: ", x.shape(), " is not [tokens, ", options.heads,
                   " x an even head width]");
  }
  if (!(options.base > 0)) throw BadInput("Rotary: the base must be above 0, not ", options.base);
  const auto turn = [starts, options](const Tensor& from, double direction) {
    const Tensor to = Tensor::Empty(from.shape(), from.options());
    LaunchLike(from, [&]<typename T>() {
      return kernels::Rotate<T>{.starts = starts.data<int64_t>(),
                                .sequences = starts.size(0) - 1,
                                .rows = from.size(0),
                                .heads = options.heads,
                                .pairs = from.size(1) / options.heads / 2,
                                .base = options.base,
                                .first_position = options.first_position,
                                .direction = direction,
                                .x = from.data<T>(),
                                .y = to.data<T>()};
    });
    return to;
  };
  return Record(turn(x, 1), {{x, [turn](const Tensor& dy) { return turn(dy, -1); }}});
}

}  // namespace

Ragged Rotary(const Ragged& x, const RotaryOptions& options) {
  const auto [whole, count] = internal::Unwrap(x.values());
  return x.With(internal::Wrap({RotateRows(whole, x.on_device().starts, options), count}));
}

Tensor Rotary(const Tensor& x, const RotaryOptions& options) {
  if (x.rank() != 3) throw BadInput("Rotary: ", x.shape(), " is not [sequences, steps, columns]");
  const Tensor starts = internal::EqualLengths(x.size(0), x.size(1), x.device()).starts;
  return Reshape(RotateRows(Reshape(x, {x.size(0) * x.size(1), x.size(2)}), starts, options),
                 x.shape());
}

}  // namespace lockstep
