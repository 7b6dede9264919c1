#ifndef LOCKSTEP_LAUNCHER_BENCH_SWEEP_H_
#define LOCKSTEP_LAUNCHER_BENCH_SWEEP_H_

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "launcher/bench/measurement.h"

namespace lockstep {

// Parses a list such as "1,2,4" into ascending rank counts. With no list, returns the powers of two
// below `most`, and then `most`.
std::vector<int> RankCounts(const std::optional<std::string>& list, int most);

// `asked`, or else a folder beside the job's output. It is never in that.
std::filesystem::path ScalingFolder(const std::filesystem::path& asked,
                                    const std::filesystem::path& job_output);

// A job on one number of ranks, measured or projected.
struct ScalingPoint {
  int ranks = 1;
  double samples_per_s = 0;
  double efficiency = 1;
  // The time of each part of one step.
  StepParts parts;
  double bytes = 0;
  // The part of a step that loses the most against perfect scaling. On one rank, the largest part.
  std::string bottleneck;
};

// Sets the point's efficiency and bottleneck.
void CompareWithOneRank(const ScalingPoint& one, bool weak, ScalingPoint& point);

struct MeasuredPoint : ScalingPoint {
  // The repeat of median speed.
  Measurement median;
  // The fastest less the slowest, over the median.
  double spread = 0;
};

// Takes all repeats, in any order, and gives a point for each number of ranks. One rank is among
// them.
std::vector<MeasuredPoint> Summarize(std::vector<Measurement> repeats, bool weak);

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_BENCH_SWEEP_H_
