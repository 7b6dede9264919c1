#ifndef LOCKSTEP_LAUNCHER_BENCH_PROJECTION_H_
#define LOCKSTEP_LAUNCHER_BENCH_PROJECTION_H_

#include <vector>

#include "comm/sparse/sparse_all_reduce.h"
#include "launcher/bench/sweep.h"

namespace lockstep {

struct ProjectedJob {
  bool weak = false;
  SparseAlgorithm algorithm = SparseAlgorithm::kAuto;
  Link link;
};

// Estimates for 2, 4, ... 1,024 ranks, for as long as each has a sample. They rest on one rank and
// on `many`, which is more. docs/scaling.md has the model.
std::vector<ScalingPoint> Project(const MeasuredPoint& one, const MeasuredPoint& many,
                                  const ProjectedJob& job);

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_BENCH_PROJECTION_H_
