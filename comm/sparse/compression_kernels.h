#ifndef LOCKSTEP_COMM_SPARSE_COMPRESSION_KERNELS_H_
#define LOCKSTEP_COMM_SPARSE_COMPRESSION_KERNELS_H_

#include <cstdint>

namespace lockstep::kernels {

// Converts values to bfloat16, rounding to nearest with ties to even.
template <typename T>
struct ToBfloat16 {
  const T* in;
  uint16_t* out;
  int64_t count;
};

template <typename T>
struct FromBfloat16 {
  const uint16_t* in;
  T* out;
  int64_t count;
};

// The first half of top-k compression: residual += gradient, and keys[i] = (the float32 bits of
// |residual[i]| << 32) + i, which sort by magnitude.
template <typename T>
struct AddAndRank {
  const T* gradient;
  T* residual;
  int64_t* keys;
  int64_t count;
};

// The second half of top-k compression: moves the elements that `keys` name from `residual` to
// `ids` and `values`, and zeroes any that stay behind and are not finite.
template <typename T>
struct TakeRanked {
  const int64_t* keys;
  int64_t taken;
  T* residual;
  int64_t count;
  int64_t* ids;
  T* values;
};

}  // namespace lockstep::kernels

#ifdef LOCKSTEP_TARGET

#include "ops/primitives/kernel.h"

namespace lockstep::LOCKSTEP_TARGET {

template <typename To, typename From>
LOCKSTEP_INLINE To SameBitsAs(From from) {
  To to;
  __builtin_memcpy(&to, &from, sizeof(to));
  return to;
}

constexpr uint32_t kMagnitudeBits = 0x7FFFFFFF;
constexpr uint32_t kInfinityBits = 0x7F800000;

template <typename T>
void Run(Queue queue, const kernels::ToBfloat16<T>& k) {
  ParallelFor(queue, k.count, [=] LOCKSTEP_DEVICE(int64_t i) {
    const auto bits = SameBitsAs<uint32_t>(static_cast<float>(k.in[i]));
    // NaN is a special case, since rounding could carry its bits into another number.
    const bool is_nan = (bits & kMagnitudeBits) > kInfinityBits;
    k.out[i] = static_cast<uint16_t>(is_nan ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
  });
}

template <typename T>
void Run(Queue queue, const kernels::FromBfloat16<T>& k) {
  ParallelFor(queue, k.count, [=] LOCKSTEP_DEVICE(int64_t i) {
    k.out[i] = SameBitsAs<float>(uint32_t{k.in[i]} << 16);
  });
}

template <typename T>
void Run(Queue queue, const kernels::AddAndRank<T>& k) {
  ParallelFor(queue, k.count, [=] LOCKSTEP_DEVICE(int64_t i) {
    k.residual[i] += k.gradient[i];
    k.keys[i] =
        (int64_t{SameBitsAs<uint32_t>(static_cast<float>(k.residual[i])) & kMagnitudeBits} << 32) +
        i;
  });
}

template <typename T>
void Run(Queue queue, const kernels::TakeRanked<T>& k) {
  ParallelFor(queue, k.taken, [=] LOCKSTEP_DEVICE(int64_t i) {
    const int64_t id = k.keys[i] & 0xFFFFFFFF;
    k.ids[i] = id;
    k.values[i] = k.residual[id];
    k.residual[id] = 0;
  });
  ParallelFor(queue, k.count, [=] LOCKSTEP_DEVICE(int64_t i) {
    k.residual[i] = math::Abs(k.residual[i]) < INFINITY ? k.residual[i] : 0;
  });
}

LOCKSTEP_EXPORT_FLOATING(kernels::ToBfloat16);
LOCKSTEP_EXPORT_FLOATING(kernels::FromBfloat16);
LOCKSTEP_EXPORT_FLOATING(kernels::AddAndRank);
LOCKSTEP_EXPORT_FLOATING(kernels::TakeRanked);

}  // namespace lockstep::LOCKSTEP_TARGET

#endif  // LOCKSTEP_TARGET
#endif  // LOCKSTEP_COMM_SPARSE_COMPRESSION_KERNELS_H_
