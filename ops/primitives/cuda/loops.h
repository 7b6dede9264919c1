// The GPU's implementation of the loops in ops/primitives/kernel.h.

#ifndef LOCKSTEP_OPS_PRIMITIVES_CUDA_LOOPS_H_
#define LOCKSTEP_OPS_PRIMITIVES_CUDA_LOOPS_H_

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "ops/primitives/arguments.h"
#include "ops/primitives/cuda/quad.h"
#include "ops/primitives/cuda/queue.h"
#include "ops/primitives/cuda/team.h"
#include "ops/primitives/scalar_tile.h"

#define LOCKSTEP_DEVICE __device__
#define LOCKSTEP_OVERLAP_LOADS _Pragma("unroll 8")

namespace lockstep::cuda {

constexpr bool kIsGpu = true;

// Prefetching does nothing on a GPU, which hides memory latency by switching warps.
__device__ inline void Prefetch(const void* /*address*/) {}
__device__ inline void PrefetchToWrite(const void* /*address*/) {}

// Atomically sets `flag` from 0 to 1, and returns true to the one caller that did so.
__device__ inline bool Claim(int32_t* flag) { return atomicCAS(flag, 0, 1) == 0; }

constexpr int kBlockThreads = kBlockLanes;

// The grid size for `elements` items. Kernels use grid-stride loops, so the size can be capped, and
// `elements` may be an upper bound.
inline unsigned BlocksFor(int64_t elements) {
  constexpr int64_t kMaxBlocks = 1 << 16;
  const int64_t blocks = DivideRoundingUp(elements, kBlockThreads);
  return static_cast<unsigned>(blocks < kMaxBlocks ? blocks : kMaxBlocks);
}

__device__ inline int64_t FirstElement() {
  return int64_t{blockIdx.x} * kBlockThreads + threadIdx.x;
}

__device__ inline int64_t GridThreads() { return int64_t{gridDim.x} * kBlockThreads; }

// Makes a kernel read its lambda from parameter memory, so that the arrays that the lambda captures
// are not copied into each thread.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 700
#define LOCKSTEP_IN_PLACE const
#else
#define LOCKSTEP_IN_PLACE const __grid_constant__
#endif

template <typename Body>
__device__ void RunShareOf(Count count, const Body& body) {
  const int64_t end = count.get();
  for (int64_t i = FirstElement(); i < end; i += GridThreads()) body(i);
}

template <typename Body>
__global__ void __launch_bounds__(kBlockThreads)
    RunElements(Count count, LOCKSTEP_IN_PLACE Body body) {
  RunShareOf(count, body);
}

template <typename... Bodies>
__global__ void __launch_bounds__(kBlockThreads) RunLoops(Loop<Bodies>... loops) {
  (RunShareOf(loops.count, loops.body), ...);
}

template <typename Tile, int kColumns, typename Body>
__global__ void __launch_bounds__(kBlockThreads)
    RunTiles(Count rows, int64_t tiles, LOCKSTEP_IN_PLACE Body body) {
  const int64_t end = rows.get() * tiles;
  for (int64_t i = FirstElement(); i < end; i += GridThreads()) {
    // The first row, which is all that most elementwise kernels have, needs no division.
    const int64_t row = i < tiles ? 0 : i / tiles;
    body(row, Tile{(i - row * tiles) * kColumns});
  }
}

template <typename T, typename Body>
__global__ void __launch_bounds__(kBlockThreads)
    RunRows(Count rows, Team<T> team, LOCKSTEP_IN_PLACE Body body) {
  const int64_t end = rows.get();
  const int64_t teams = GridThreads() / team.lanes;
  for (int64_t row = FirstElement() / team.lanes; row < end; row += teams) body(row, team);
}

template <typename... Parameters, typename... Arguments>
void LaunchThreads(Queue queue, int64_t threads, void (*kernel)(Parameters...),
                   const Arguments&... arguments) {
  if (threads == 0) return;
  cudaLaunchConfig_t config{};
  config.gridDim = BlocksFor(threads);
  config.blockDim = kBlockThreads;
  config.stream = queue.stream;
  Check(cudaLaunchKernelEx(&config, kernel, arguments...), "launch a kernel");
}

template <typename Body>
void ParallelFor(Queue queue, Count count, const Body& body, int64_t /*cost*/ = 1) {
  LaunchThreads(queue, count.capacity, RunElements<Body>, count, body);
}

template <typename... Bodies>
void ParallelForAll(Queue queue, const Loop<Bodies>&... loops) {
  LaunchThreads(queue, std::max({loops.count.capacity...}), RunLoops<Bodies...>, loops...);
}

template <typename T, typename Body>
void ForEachRow(Queue queue, Count rows, int64_t width, const Body& body, int64_t /*cost*/ = 1) {
  const Team<T> team{LanesFor(width)};
  LaunchThreads(queue, rows.capacity * team.lanes, RunRows<T, Body>, rows, team, body);
}

template <typename Tile, int kColumns, typename Body>
void LaunchTiles(Queue queue, Count rows, int64_t width, const Body& body) {
  const int64_t tiles = width / kColumns;
  LaunchThreads(queue, rows.capacity * tiles, RunTiles<Tile, kColumns, Body>, rows, tiles, body);
}

template <typename T, typename Body>
void ForEachTile(Queue queue, Count rows, int64_t width, const Body& body, int64_t /*cost*/ = 1) {
  LaunchTiles<ScalarTile<T>, 1>(queue, rows, width, body);
}

template <typename T, typename Body>
void ForEachWideTile(Queue queue, Count rows, int64_t width, const Body& body,
                     int64_t /*cost*/ = 1) {
  if constexpr (std::is_same_v<T, float>) {
    if (width % 4 == 0) return LaunchTiles<QuadTile, 4>(queue, rows, width, body);
  }
  ForEachTile<T>(queue, rows, width, body);
}

}  // namespace lockstep::cuda

#endif  // LOCKSTEP_OPS_PRIMITIVES_CUDA_LOOPS_H_
