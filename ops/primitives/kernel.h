// The loops with which a kernel is written once for the CPU and the GPU. A kernel file starts with
// plain structs of arguments, which are all that an operator sees of it. The rest is compiled once
// for each CPU instruction set and once by nvcc, with LOCKSTEP_TARGET naming its namespace. The
// file defines `Run(Queue, const Kernel&)` for each struct, and exports it. Run loops with:
//
//   ParallelFor(queue, count, [=] LOCKSTEP_DEVICE(int64_t i) {...}, cost);
//   ParallelForAll(queue, Loop{count, body}, ...);  Independent loops, in one launch on a GPU.
//   ForEachTile<T>(queue, rows, width, [=] LOCKSTEP_DEVICE(int64_t row, auto tile) {...}, cost);
//   ForEachRow<T>(queue, rows, width, [=] LOCKSTEP_DEVICE(int64_t row, auto team) {...}, cost);
//
// A tile is some neighbouring columns of one row: a SIMD vector's worth on a CPU, and one column
// for each thread on a GPU. Columns never mix, so sums down them have one order on every target.
// ScalarTile shows a tile's methods. `cost` is the rough work for each element, from which a CPU
// picks its number of threads. ForEachWideTile is ForEachTile for bodies that need only Splat,
// Load, Store, + - * / and Sqrt: a GPU's thread may then take four columns. Bodies may also call
// Prefetch(address), PrefetchToWrite(address) and the functions below, and put
// LOCKSTEP_OVERLAP_LOADS before a loop whose loads do not depend on each other.
//
// A team is the lanes (on a GPU, the threads of a warp or a block) that run the body for one row.
// All lanes must make the same calls of team.Reduce, and none may read what another has stored.
//
//   team.Reduce(length, identity, combine, term)  Folds term(tile) over `length` columns, in the
//                                                 order of row_lanes.h. All lanes get the result.
//   team.ForEach(length, visit)                   Shares out visit(tile) over `length` columns.
//   team.is_leader()                              True in one lane, which stores a row's result.

#ifndef LOCKSTEP_OPS_PRIMITIVES_KERNEL_H_
#define LOCKSTEP_OPS_PRIMITIVES_KERNEL_H_

#include "ops/device/fault.h"
#include "ops/primitives/arguments.h"
#include "ops/primitives/math.h"

#ifdef __CUDACC__
#include "ops/primitives/cuda/loops.h"
#else
#include "ops/primitives/cpu/loops.h"
#endif

#define LOCKSTEP_EXPORT(...) template void Enter(StreamHandle, const __VA_ARGS__&)
#define LOCKSTEP_EXPORT_FLOATING(Kernel) \
  LOCKSTEP_EXPORT(Kernel<float>);        \
  LOCKSTEP_EXPORT(Kernel<double>)

namespace lockstep::LOCKSTEP_TARGET {

// Prefetches for step `i` of `count` by calling request(j) for later steps j, since embedding
// tables are far larger than a CPU's caches. Each step is requested twice, because a busy processor
// drops some prefetches.
template <typename Request>
LOCKSTEP_DEVICE void LookAhead(int64_t i, int64_t count, const Request& request) {
  if (i + 64 < count) request(i + 64);
  if (i + 32 < count) request(i + 32);
}

// The segment that holds `position`: the last i in [0, count] with starts[i] <= position. `starts`
// begins at 0 and never falls.
LOCKSTEP_DEVICE inline int64_t SegmentOf(const int64_t* starts, int64_t count, int64_t position) {
  int64_t low = 0;
  for (int64_t high = count; low < high;) {
    const int64_t middle = (low + high + 1) / 2;
    if (starts[middle] <= position) {
      low = middle;
    } else {
      high = middle - 1;
    }
  }
  return low;
}

// Whether 0 <= index < limit. The first index out of range is noted in the device's fault word (see
// fault.h), so that the host throws later.
LOCKSTEP_DEVICE inline bool InRange(int64_t index, int64_t limit, FaultReport report) {
  if (index >= 0 && index < limit) return true;
  if (Claim(&report.word->raised)) {
    report.word->subject = report.subject;
    report.word->index = index;
    report.word->limit = limit;
  }
  return false;
}

}  // namespace lockstep::LOCKSTEP_TARGET

#endif  // LOCKSTEP_OPS_PRIMITIVES_KERNEL_H_
