#ifndef LOCKSTEP_COMM_GROUP_REDUCTION_KERNELS_H_
#define LOCKSTEP_COMM_GROUP_REDUCTION_KERNELS_H_

#include <cstdint>

namespace lockstep::kernels {

// Turns the bits of floats into integer keys that compare as the floats do, or keys back into
// floats. Key is the signed integer as wide as the float. -0 is less than +0.
template <typename Key>
struct OrderedKeys {
  const Key* in;
  Key* out;
  int64_t count;
  bool to_keys;
  // Whether a NaN's key is below all others. Otherwise it is above them.
  bool nan_is_least;
};

// Adds up the rows of terms[rows, count], first to last. Integers wrap around.
template <typename T>
struct SumInOrder {
  const T* terms;
  int64_t rows;
  int64_t count;
  T* sum;
};

}  // namespace lockstep::kernels

#ifdef LOCKSTEP_TARGET

#include "ops/primitives/kernel.h"

namespace lockstep::LOCKSTEP_TARGET {

template <typename Key>
void Run(Queue queue, const kernels::OrderedKeys<Key>& k) {
  const auto magnitude = static_cast<Key>(sizeof(Key) == 4 ? INT32_MAX : INT64_MAX);
  const auto infinity = static_cast<Key>(sizeof(Key) == 4 ? 0x7F800000 : 0x7FF0000000000000);
  const Key quiet_nan = infinity | infinity >> 1;
  const Key nan = k.to_keys && k.nan_is_least ? quiet_nan | ~magnitude : quiet_nan;
  ParallelFor(queue, k.count, [=] LOCKSTEP_DEVICE(int64_t i) {
    // Negative floats fall as their bits rise, so their magnitude is inverted in a key.
    Key bits = k.in[i];
    if (!k.to_keys && bits < 0) bits ^= magnitude;
    if ((bits & magnitude) > infinity) bits = nan;
    k.out[i] = k.to_keys && bits < 0 ? bits ^ magnitude : bits;
  });
}

template <typename T>
void Run(Queue queue, const kernels::SumInOrder<T>& k) {
  const auto add = [=] LOCKSTEP_DEVICE(int64_t i) {
    T sum = k.terms[i];
    for (int64_t row = 1; row < k.rows; ++row) sum += k.terms[row * k.count + i];
    k.sum[i] = sum;
  };
  ParallelFor(queue, k.count, add, k.rows);
}

LOCKSTEP_EXPORT(kernels::OrderedKeys<int32_t>);
LOCKSTEP_EXPORT(kernels::OrderedKeys<int64_t>);
LOCKSTEP_EXPORT_FLOATING(kernels::SumInOrder);
LOCKSTEP_EXPORT(kernels::SumInOrder<uint32_t>);
LOCKSTEP_EXPORT(kernels::SumInOrder<uint64_t>);

}  // namespace lockstep::LOCKSTEP_TARGET

#endif  // LOCKSTEP_TARGET
#endif  // LOCKSTEP_COMM_GROUP_REDUCTION_KERNELS_H_
