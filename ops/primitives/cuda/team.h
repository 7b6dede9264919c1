#ifndef LOCKSTEP_OPS_PRIMITIVES_CUDA_TEAM_H_
#define LOCKSTEP_OPS_PRIMITIVES_CUDA_TEAM_H_

#include <cstdint>

#include "ops/primitives/row_lanes.h"
#include "ops/primitives/scalar_tile.h"

namespace lockstep::cuda {

// The threads that share a row in ForEachRow (see kernel.h): neighbours in a block of kBlockLanes.
template <typename T>
struct Team {
  int lanes;

  __device__ int lane() const { return static_cast<int>(threadIdx.x) & (lanes - 1); }
  __device__ bool is_leader() const { return lane() == 0; }

  template <typename Visit>
  __device__ void ForEach(int64_t length, const Visit& visit) const {
    // Unrolled, so that a thread has several loads in flight at once.
#pragma unroll 8
    for (int64_t column = lane(); column < length; column += lanes) visit(ScalarTile<T>{column});
  }

  template <typename Combine, typename Term>
  __device__ T Reduce(int64_t length, T identity, const Combine& combine, const Term& term) const {
    T total = identity;
    ForEach(length, [&](ScalarTile<T> tile) { total = combine(total, term(tile)); });
    if (lanes > kWarpLanes) total = AcrossWarps(total, combine);
    const int width = lanes < kWarpLanes ? lanes : kWarpLanes;
    const unsigned mask = ~0U >> (kWarpLanes - width) << (threadIdx.x % kWarpLanes & -width);
    for (int half = width / 2; half > 0; half /= 2) {
      const T other = __shfl_xor_sync(mask, total, half);
      // With the lower lane first on both sides, all lanes end with the same bits.
      total = (lane() & half) == 0 ? combine(total, other) : combine(other, total);
    }
    return total;
  }

 private:
  // Reduces across a block's warps: lane i of each warp gets the reduction of lanes i of all warps.
  template <typename Combine>
  __device__ static T AcrossWarps(T mine, const Combine& combine) {
    constexpr int kWarps = kBlockLanes / kWarpLanes;
    __shared__ T all[kBlockLanes];
    all[threadIdx.x] = mine;
    __syncthreads();
    T totals[kWarps];
#pragma unroll
    for (int warp = 0; warp < kWarps; ++warp)
      totals[warp] = all[warp * kWarpLanes + threadIdx.x % kWarpLanes];
    // Every thread must finish reading `all` before the next reduction overwrites it.
    __syncthreads();
#pragma unroll
    for (int half = kWarps / 2; half > 0; half /= 2) {
#pragma unroll
      for (int warp = 0; warp < half; ++warp)
        totals[warp] = combine(totals[warp], totals[warp + half]);
    }
    return totals[0];
  }
};

}  // namespace lockstep::cuda

#endif  // LOCKSTEP_OPS_PRIMITIVES_CUDA_TEAM_H_
