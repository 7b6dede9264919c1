// Types that operators and kernels share. Everything here also compiles as CUDA device code.

#ifndef LOCKSTEP_OPS_PRIMITIVES_ARGUMENTS_H_
#define LOCKSTEP_OPS_PRIMITIVES_ARGUMENTS_H_

#include <cstdint>

// Marks a function that kernels call. It is always inlined, because a copy compiled for one
// instruction set must never be linked into another's code.
#ifdef __CUDACC__
#define LOCKSTEP_INLINE __host__ __device__ __forceinline__
#else
#define LOCKSTEP_INLINE inline __attribute__((always_inline))
#endif

namespace lockstep {

// A pointer to int32 or int64 indices, so that one kernel serves both types.
struct Indices {
  const void* data;
  bool wide;

  LOCKSTEP_INLINE int64_t operator[](int64_t i) const {
    return wide ? static_cast<const int64_t*>(data)[i] : static_cast<const int32_t*>(data)[i];
  }
};

// A number of items that may be known only on the device. The host knows an upper bound,
// `capacity`.
struct Count {
  int64_t capacity;
  const int64_t* on_device = nullptr;

  // NOLINTNEXTLINE(google-explicit-constructor): a plain number is a count that the host knows.
  LOCKSTEP_INLINE Count(int64_t known) : capacity(known) {}
  LOCKSTEP_INLINE Count(int64_t bound, const int64_t* actual)
      : capacity(bound), on_device(actual) {}

  // The actual count. It may read device memory, so call it only inside a kernel's loop body.
  LOCKSTEP_INLINE int64_t get() const { return on_device != nullptr ? *on_device : capacity; }
};

// One of the loops of ParallelForAll.
template <typename Body>
struct Loop {
  Count count;
  Body body;
};

template <typename Body>
Loop(Count, Body) -> Loop<Body>;

LOCKSTEP_INLINE constexpr int64_t DivideRoundingUp(int64_t a, int64_t b) { return (a + b - 1) / b; }

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_PRIMITIVES_ARGUMENTS_H_
