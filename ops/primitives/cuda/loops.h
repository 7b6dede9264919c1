// The GPU's side of ops/primitives/kernel.h.

#ifndef LOCKSTEP_OPS_PRIMITIVES_CUDA_LOOPS_H_
#define LOCKSTEP_OPS_PRIMITIVES_CUDA_LOOPS_H_

#include <cstdint>
#include <type_traits>

#include "ops/primitives/arguments.h"
#include "ops/primitives/cuda/quad.h"
#include "ops/primitives/cuda/queue.h"
#include "ops/primitives/scalar_tile.h"

#define LOCKSTEP_DEVICE __device__

namespace lockstep::cuda {

// A GPU hides memory latency by switching warps.
__device__ inline void Prefetch(const void* /*address*/) {}
__device__ inline void PrefetchToWrite(const void* /*address*/) {}

// True for the one caller that turns the flag from 0 to 1.
__device__ inline bool Claim(int32_t* flag) { return atomicCAS(flag, 0, 1) == 0; }

constexpr int kBlockThreads = 256;

// Threads stride over the work, so the grid can be sized by a capacity and capped.
inline unsigned BlocksFor(int64_t elements) {
  constexpr int64_t kMaxBlocks = 1 << 16;
  const int64_t blocks = DivideRoundingUp(elements, kBlockThreads);
  return static_cast<unsigned>(blocks < kMaxBlocks ? blocks : kMaxBlocks);
}

__device__ inline int64_t FirstElement() {
  return int64_t{blockIdx.x} * kBlockThreads + threadIdx.x;
}

__device__ inline int64_t GridThreads() { return int64_t{gridDim.x} * kBlockThreads; }

template <typename Body>
__global__ void __launch_bounds__(kBlockThreads) RunElements(Count count, Body body) {
  const int64_t end = count.get();
  for (int64_t i = FirstElement(); i < end; i += GridThreads()) body(i);
}

template <typename Tile, int kColumns, typename Body>
__global__ void __launch_bounds__(kBlockThreads) RunTiles(Count rows, int64_t tiles, Body body) {
  const int64_t end = rows.get() * tiles;
  for (int64_t i = FirstElement(); i < end; i += GridThreads()) {
    body(i / tiles, Tile{i % tiles * kColumns});
  }
}

template <typename Body>
void ParallelFor(Queue queue, Count count, const Body& body, int64_t /*cost*/ = 1) {
  if (count.capacity == 0) return;
  RunElements<<<BlocksFor(count.capacity), kBlockThreads, 0, queue.stream>>>(count, body);
  Check(cudaGetLastError(), "launch a kernel");
}

template <typename Tile, int kColumns, typename Body>
void LaunchTiles(Queue queue, Count rows, int64_t width, const Body& body) {
  if (rows.capacity == 0 || width == 0) return;
  const int64_t tiles = width / kColumns;
  RunTiles<Tile, kColumns>
      <<<BlocksFor(rows.capacity * tiles), kBlockThreads, 0, queue.stream>>>(rows, tiles, body);
  Check(cudaGetLastError(), "launch a kernel");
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
