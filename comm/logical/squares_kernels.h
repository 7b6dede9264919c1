#ifndef LOCKSTEP_COMM_LOGICAL_SQUARES_KERNELS_H_
#define LOCKSTEP_COMM_LOGICAL_SQUARES_KERNELS_H_

#include <cstdint>

#include "ops/primitives/arguments.h"

namespace lockstep::kernels {

// Writes the sum of the squares in each of the first `rows` rows, and 0 for the other rows of their
// capacity. The last row ends where the `elements` do.
template <typename T>
struct RowSquares {
  const T* values;
  Count rows;
  int64_t width;
  int64_t elements;
  double* squares;
};

}  // namespace lockstep::kernels

#ifdef LOCKSTEP_TARGET

#include "ops/primitives/kernel.h"

namespace lockstep::LOCKSTEP_TARGET {

template <typename T>
void Run(Queue queue, const kernels::RowSquares<T>& k) {
  const auto square_row = [=] LOCKSTEP_DEVICE(int64_t row) {
    constexpr int kLanes = 8;
    const T* const values = k.values + row * k.width;
    const int64_t length = row < k.rows.get() ? math::Min(k.width, k.elements - row * k.width) : 0;
    double lanes[kLanes] = {};
    int64_t i = 0;
    for (; i + kLanes <= length; i += kLanes) {
      for (int lane = 0; lane < kLanes; ++lane)
        lanes[lane] += static_cast<double>(values[i + lane]) * values[i + lane];
    }
    double sum = ((lanes[0] + lanes[4]) + (lanes[2] + lanes[6])) +
                 ((lanes[1] + lanes[5]) + (lanes[3] + lanes[7]));
    for (; i < length; ++i) sum += static_cast<double>(values[i]) * values[i];
    k.squares[row] = sum;
  };
  ParallelFor(queue, k.rows.capacity, square_row, k.width);
}

LOCKSTEP_EXPORT_FLOATING(kernels::RowSquares);

}  // namespace lockstep::LOCKSTEP_TARGET

#endif  // LOCKSTEP_TARGET
#endif  // LOCKSTEP_COMM_LOGICAL_SQUARES_KERNELS_H_
