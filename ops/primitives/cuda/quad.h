// Four neighbouring float columns for one thread, which a GPU moves in a single access.

#ifndef LOCKSTEP_OPS_PRIMITIVES_CUDA_QUAD_H_
#define LOCKSTEP_OPS_PRIMITIVES_CUDA_QUAD_H_

#include <cstdint>

namespace lockstep::cuda {

struct Quad {
  float4 lanes;

  __device__ Quad(float4 lanes) : lanes(lanes) {}
  __device__ explicit Quad(double value) : lanes(make_float4(value, value, value, value)) {}

  __device__ Quad Sqrt() const {
    return make_float4(sqrtf(lanes.x), sqrtf(lanes.y), sqrtf(lanes.z), sqrtf(lanes.w));
  }
};

#define LOCKSTEP_QUAD_OPERATOR(op)                                                             \
  __device__ inline Quad operator op(Quad a, Quad b) {                                         \
    return make_float4(a.lanes.x op b.lanes.x, a.lanes.y op b.lanes.y, a.lanes.z op b.lanes.z, \
                       a.lanes.w op b.lanes.w);                                                \
  }
LOCKSTEP_QUAD_OPERATOR(+)
LOCKSTEP_QUAD_OPERATOR(-)
LOCKSTEP_QUAD_OPERATOR(*)
LOCKSTEP_QUAD_OPERATOR(/)
#undef LOCKSTEP_QUAD_OPERATOR

__device__ inline void operator+=(Quad& a, Quad b) { a = a + b; }

// A tile of four columns, with some of ScalarTile's methods. A view of a tensor may start at any
// address, so each access checks its alignment.
struct QuadTile {
  int64_t column;

  __device__ static bool IsAligned(const float* at) {
    return reinterpret_cast<uintptr_t>(at) % sizeof(float4) == 0;
  }

  __device__ Quad Splat(float value) const { return make_float4(value, value, value, value); }

  __device__ Quad Load(const float* row) const {
    const float* const at = row + column;
    if (IsAligned(at)) return *reinterpret_cast<const float4*>(at);
    return make_float4(at[0], at[1], at[2], at[3]);
  }

  __device__ void Store(float* row, Quad value) const {
    float* const at = row + column;
    if (IsAligned(at)) {
      *reinterpret_cast<float4*>(at) = value.lanes;
      return;
    }
    at[0] = value.lanes.x;
    at[1] = value.lanes.y;
    at[2] = value.lanes.z;
    at[3] = value.lanes.w;
  }
};

}  // namespace lockstep::cuda

#endif  // LOCKSTEP_OPS_PRIMITIVES_CUDA_QUAD_H_
