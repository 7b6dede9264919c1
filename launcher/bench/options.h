#ifndef LOCKSTEP_LAUNCHER_BENCH_OPTIONS_H_
#define LOCKSTEP_LAUNCHER_BENCH_OPTIONS_H_

#include <filesystem>
#include <optional>
#include <string>

namespace lockstep {

struct ScalingOptions {
  // As typed, such as "1,2,4".
  std::optional<std::string> ranks;
  // Each rank gets the job's batch, and not a share of it.
  bool weak = false;
  bool json = false;
  int repeats = 3;
  double seconds = 2;
  std::optional<int> cores;
  // Of the network to project to. By default, as measured.
  std::optional<double> gigabits;
  std::optional<double> microseconds;
  std::filesystem::path output;
  // Whether this process is a rank that the benchmark has started.
  bool is_rank = false;
};

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_BENCH_OPTIONS_H_
