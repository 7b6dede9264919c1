#ifndef LOCKSTEP_LAUNCHER_BENCH_OPTIONS_H_
#define LOCKSTEP_LAUNCHER_BENCH_OPTIONS_H_

#include <filesystem>
#include <optional>
#include <string>

namespace lockstep {

struct ScalingOptions {
  // The rank counts as the user typed them, such as "1,2,4".
  std::optional<std::string> ranks;
  // Weak scaling: each rank gets the job's whole batch size, and not a share of it.
  bool weak = false;
  bool json = false;
  int repeats = 3;
  double seconds = 2;
  std::optional<int> cores;
  // The network that the projection assumes. The default is the measured one.
  std::optional<double> gigabits;
  std::optional<double> microseconds;
  std::filesystem::path output;
  // Whether this process is a rank that the benchmark has started.
  bool is_rank = false;
};

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_BENCH_OPTIONS_H_
