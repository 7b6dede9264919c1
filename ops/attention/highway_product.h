// A matrix product for operands that are in the cache, where a library's set-up would cost more
// than the arithmetic.

#ifndef LOCKSTEP_OPS_ATTENTION_HIGHWAY_PRODUCT_H_
#define LOCKSTEP_OPS_ATTENTION_HIGHWAY_PRODUCT_H_

#include <cstdint>

#include "ops/primitives/cpu/highway_pack.h"

namespace lockstep::LOCKSTEP_TARGET {

// c[m, n] = a[m, k] b[k, n], where n is a multiple of Pack::kLanes.
struct SmallProduct {
  const float* a;
  // The distances between the rows of a, and between its columns.
  int64_t a_down;
  int64_t a_across;
  const float* b;
  int64_t b_pitch;
  float* c;
  int64_t c_pitch;
  int64_t m;
  int64_t n;
  int64_t k;
  // Whether the product is added to what c holds.
  bool adds;
};

// Computes `kRows` rows of one Pack's columns, in registers.
template <int kRows>
LOCKSTEP_INLINE void MultiplyTile(const SmallProduct& p, int64_t row, int64_t column) {
  const FloatTag tag;
  float* const c = p.c + row * p.c_pitch + column;
  Pack::Vector sums[kRows][kPackVectors];
#pragma GCC unroll 24
  for (int i = 0; i < kRows * kPackVectors; ++i) {
    sums[i / kPackVectors][i % kPackVectors] =
        p.adds ? hn::LoadU(tag, c + i / kPackVectors * p.c_pitch + i % kPackVectors * kVectorLanes)
               : hn::Zero(tag);
  }
  const float* a = p.a + row * p.a_down;
  const float* b = p.b + column;
  for (int64_t left = p.k; left > 0; --left, a += p.a_across, b += p.b_pitch) {
#pragma GCC unroll 24
    for (int i = 0; i < kRows * kPackVectors; ++i) {
      Pack::Vector& sum = sums[i / kPackVectors][i % kPackVectors];
      sum = hn::MulAdd(hn::Set(tag, a[i / kPackVectors * p.a_down]),
                       hn::LoadU(tag, b + i % kPackVectors * kVectorLanes), sum);
    }
  }
#pragma GCC unroll 24
  for (int i = 0; i < kRows * kPackVectors; ++i) {
    hn::StoreU(sums[i / kPackVectors][i % kPackVectors], tag,
               c + i / kPackVectors * p.c_pitch + i % kPackVectors * kVectorLanes);
  }
}

template <int kRows>
LOCKSTEP_INLINE void MultiplyRows(const SmallProduct& p, int64_t& row) {
  for (; row + kRows <= p.m; row += kRows) {
    for (int64_t column = 0; column < p.n; column += Pack::kLanes)
      MultiplyTile<kRows>(p, row, column);
  }
}

[[gnu::noinline]] inline void Multiply(const SmallProduct& shared) {
  // A copy, so that the compiler knows that no store changes it.
  const SmallProduct p = shared;
  // Twelve sums hide the latency of a multiply-add, and leave registers for the operands.
  int64_t row = 0;
  MultiplyRows<12 / kPackVectors>(p, row);
  MultiplyRows<4>(p, row);
  MultiplyRows<2>(p, row);
  MultiplyRows<1>(p, row);
}

// Transposes a square of four by four.
LOCKSTEP_INLINE void TransposeFour(const float* from, int64_t from_pitch, float* to,
                                   int64_t to_pitch) {
  const hn::FixedTag<float, 4> tag;
  const auto row = [&](int i) { return hn::LoadU(tag, from + i * from_pitch); };
  const auto low_even = hn::InterleaveLower(tag, row(0), row(2));
  const auto low_odd = hn::InterleaveLower(tag, row(1), row(3));
  const auto high_even = hn::InterleaveUpper(tag, row(0), row(2));
  const auto high_odd = hn::InterleaveUpper(tag, row(1), row(3));
  hn::StoreU(hn::InterleaveLower(tag, low_even, low_odd), tag, to);
  hn::StoreU(hn::InterleaveUpper(tag, low_even, low_odd), tag, to + to_pitch);
  hn::StoreU(hn::InterleaveLower(tag, high_even, high_odd), tag, to + 2 * to_pitch);
  hn::StoreU(hn::InterleaveUpper(tag, high_even, high_odd), tag, to + 3 * to_pitch);
}

}  // namespace lockstep::LOCKSTEP_TARGET

#endif  // LOCKSTEP_OPS_ATTENTION_HIGHWAY_PRODUCT_H_
