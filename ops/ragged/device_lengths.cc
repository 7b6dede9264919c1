#include "ops/ragged/device_lengths.h"

#include <algorithm>
#include <bit>
#include <vector>

#include "ops/primitives/arguments.h"
#include "ops/tensor/tensor_state.h"

namespace lockstep::internal {

LengthBounds LengthBounds::Of(std::span<const int64_t> lengths) {
  constexpr int64_t kShortestHalfLife = 8;
  LengthBounds bounds{.steps = lengths.empty() ? 0 : std::ranges::max(lengths),
                      .half_life = kShortestHalfLife};
  std::vector<int64_t> ending_at(bounds.steps + 1);
  for (const int64_t length : lengths) ++ending_at[length];
  int64_t running = std::ssize(lengths);
  for (int64_t step = 0; step < bounds.steps; ++step) {
    running -= ending_at[step];
    // Two sizes in each doubling: 8, 12, 16, 24 and so on.
    while (bounds.MostRunningAt(step, std::ssize(lengths)) < running)
      bounds.half_life += static_cast<int64_t>(std::bit_floor<uint64_t>(bounds.half_life) / 2);
  }
  return bounds;
}

// Computed in integers: the result is a matrix product's row count, which changes its rounding, and
// exp2 may differ between hosts.
int64_t LengthBounds::MostRunningAt(int64_t step, int64_t sequences) const {
  // The height of a tensor core's tile, so that fewer rows would be no faster.
  constexpr int64_t kRowsAtOnce = 16;
  const int64_t falling_for = step - half_life / 2;
  if (half_life == 0 || falling_for <= 0) return sequences;
  // A straight line from each halving to the next.
  const int64_t on_line =
      DivideRoundingUp(sequences * (2 * half_life - falling_for % half_life), 2 * half_life);
  const int64_t halvings = std::min<int64_t>(falling_for / half_life, 48);
  return std::min(sequences, DivideRoundingUp(on_line, kRowsAtOnce << halvings) * kRowsAtOnce);
}

Tensor LengthsStandIn(const Tensor& lengths, DeviceLengths on_device) {
  const Tensor stand_in = lengths.Detach();
  stand_in.state().lengths = std::make_shared<DeviceLengths>(std::move(on_device));
  return stand_in;
}

}  // namespace lockstep::internal
