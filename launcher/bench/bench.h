#ifndef LOCKSTEP_LAUNCHER_BENCH_BENCH_H_
#define LOCKSTEP_LAUNCHER_BENCH_BENCH_H_

#include <cstdint>
#include <vector>

#include "runtime/world/world.h"

namespace lockstep {

struct BenchOptions {
  WorldOptions world;
  bool json = false;
  int64_t largest_bytes = int64_t{1} << 27;
  int64_t rows = int64_t{1} << 20;
  int64_t width = 32;
  std::vector<int64_t> draws = {1 << 12, 1 << 16, 1 << 20};
};

// The benchmarks of collectives. Each prints its timings, and throws if a sum was wrong.
void BenchAllReduce(const World& world, const BenchOptions& options);
void BenchSparse(const World& world, const BenchOptions& options);

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_BENCH_BENCH_H_
