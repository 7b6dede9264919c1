#ifndef LOCKSTEP_OPS_ATTENTION_ROTARY_KERNELS_H_
#define LOCKSTEP_OPS_ATTENTION_ROTARY_KERNELS_H_

#include <cmath>
#include <cstdint>

namespace lockstep::kernels {

template <typename T>
struct Rotate {
  const int64_t* starts;
  int64_t sequences;
  int64_t rows;
  int64_t heads;
  int64_t pairs;
  double base;
  int64_t first_position;
  // 1, or -1 to turn back, as the gradient does.
  double direction;
  const T* x;
  T* y;
};

}  // namespace lockstep::kernels

#ifdef LOCKSTEP_TARGET

#include "ops/primitives/kernel.h"

namespace lockstep::LOCKSTEP_TARGET {

template <typename T>
void Run(Queue queue, const kernels::Rotate<T>& k) {
  const auto rotate = [=] LOCKSTEP_DEVICE(int64_t i) {
    const int64_t row = i / k.pairs;
    const int64_t pair = i % k.pairs;
    const int64_t sequence = SegmentOf(k.starts, k.sequences, row);
    // In float32, the angles of late positions would lose most of their digits.
    const double angle =
        k.direction * static_cast<double>(k.first_position + row - k.starts[sequence]) *
        std::pow(k.base, -static_cast<double>(pair) / static_cast<double>(k.pairs));
    const auto cosine = static_cast<T>(std::cos(angle));
    const auto sine = static_cast<T>(std::sin(angle));
    const bool is_token = sequence < k.sequences;
    for (int64_t head = 0; head < k.heads; ++head) {
      const int64_t at = (row * k.heads + head) * 2 * k.pairs + pair;
      k.y[at] = is_token ? k.x[at] * cosine - k.x[at + k.pairs] * sine : 0;
      k.y[at + k.pairs] = is_token ? k.x[at + k.pairs] * cosine + k.x[at] * sine : 0;
    }
  };
  ParallelFor(queue, k.rows * k.pairs, rotate, /*cost=*/200);
}

LOCKSTEP_EXPORT_FLOATING(kernels::Rotate);

}  // namespace lockstep::LOCKSTEP_TARGET

#endif  // LOCKSTEP_TARGET
#endif  // LOCKSTEP_OPS_ATTENTION_ROTARY_KERNELS_H_
