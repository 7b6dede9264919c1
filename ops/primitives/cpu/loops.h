// The CPU's implementation of the loops in ops/primitives/kernel.h.

#ifndef LOCKSTEP_OPS_PRIMITIVES_CPU_LOOPS_H_
#define LOCKSTEP_OPS_PRIMITIVES_CPU_LOOPS_H_

#include <cstdint>
#include <type_traits>

#include "ops/device/stream.h"
#include "ops/primitives/arguments.h"
#include "ops/primitives/cpu/highway_pack.h"
#include "ops/primitives/cpu/team.h"
#include "ops/primitives/cpu/threads.h"
#include "ops/primitives/scalar_tile.h"

#define LOCKSTEP_DEVICE
#define LOCKSTEP_OVERLAP_LOADS

namespace lockstep::LOCKSTEP_TARGET {

struct Queue {};

constexpr bool kIsGpu = false;

template <typename Kernel>
void Enter(StreamHandle /*stream*/, const Kernel& kernel) {
  Run(Queue{}, kernel);
}

LOCKSTEP_INLINE void Prefetch(const void* address) { __builtin_prefetch(address); }
using cpu::PrefetchToWrite;

// Atomically sets `flag` from 0 to 1, and returns true to the one caller that did so.
LOCKSTEP_INLINE bool Claim(int32_t* flag) { return __sync_bool_compare_and_swap(flag, 0, 1); }

// RunElements and RunTiles copy the loop's lambda, so that the compiler knows that no store changes
// its captures.
template <typename Body>
[[gnu::flatten]] void RunElements(int64_t begin, int64_t end, const Body& shared_body) {
  const Body body = shared_body;
  for (int64_t i = begin; i < end; ++i) body(i);
}

template <typename T, typename Body>
[[gnu::flatten]] void RunTiles(int64_t first_row, int64_t last_row, int64_t first_column,
                               int64_t last_column, const Body& shared_body) {
  const Body body = shared_body;
  if constexpr (std::is_same_v<T, float>) {
    if (last_column > 1) {
      for (int64_t row = first_row; row < last_row; ++row) {
        int64_t column = first_column;
        for (; column + Pack::kLanes <= last_column; column += Pack::kLanes) {
          body(row, PackTile{column, Pack::kLanes});
        }
        if (column < last_column) body(row, PackTile{column, last_column - column});
      }
      return;
    }
  }
  for (int64_t row = first_row; row < last_row; ++row) {
    for (int64_t column = first_column; column < last_column; ++column) {
      body(row, ScalarTile<T>{column});
    }
  }
}

template <typename Body>
void ParallelFor(Queue /*queue*/, Count count, const Body& body, int64_t cost = 1) {
  cpu::ForEachShare(count.get(), cpu::ThreadsFor(count.get() * cost),
                    [&](int64_t begin, int64_t end) { RunElements(begin, end, body); });
}

template <typename... Bodies>
void ParallelForAll(Queue queue, const Loop<Bodies>&... loops) {
  (ParallelFor(queue, loops.count, loops.body), ...);
}

template <typename T, typename Body>
void ForEachTile(Queue /*queue*/, Count row_count, int64_t width, const Body& body,
                 int64_t cost = 1) {
  const int64_t rows = row_count.get();
  const int threads = cpu::ThreadsFor(rows * width * cost);
  const int64_t packs = DivideRoundingUp(width, Pack::kLanes);
  // Threads divide the rows among them, or the columns when there are few rows.
  const bool by_rows = rows >= packs || rows >= int64_t{8} * threads;
  cpu::ForEachShare(by_rows ? rows : packs, threads, [&](int64_t begin, int64_t end) {
    const int64_t last_column = by_rows || end == packs ? width : end * Pack::kLanes;
    RunTiles<T>(by_rows ? begin : 0, by_rows ? end : rows, by_rows ? 0 : begin * Pack::kLanes,
                last_column, body);
  });
}

template <typename T, typename Body>
void ForEachWideTile(Queue queue, Count rows, int64_t width, const Body& body, int64_t cost = 1) {
  ForEachTile<T>(queue, rows, width, body, cost);
}

template <typename T, typename Body>
void ForEachRow(Queue queue, Count rows, int64_t width, const Body& body, int64_t cost = 1) {
  const Team<T> team{LanesFor(width)};
  ParallelFor(queue, rows, [=](int64_t row) { body(row, team); }, width * cost);
}

}  // namespace lockstep::LOCKSTEP_TARGET

#endif  // LOCKSTEP_OPS_PRIMITIVES_CPU_LOOPS_H_
