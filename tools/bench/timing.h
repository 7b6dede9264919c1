#ifndef LOCKSTEP_TOOLS_BENCH_TIMING_H_
#define LOCKSTEP_TOOLS_BENCH_TIMING_H_

#include <algorithm>
#include <chrono>
#include <functional>
#include <vector>

namespace lockstep {

inline double Median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

// Returns each operation's median time in milliseconds. The runs are interleaved, so that drift
// affects all operations equally.
inline std::vector<double> Time(const std::vector<std::function<void()>>& operations) {
  constexpr int kTurns = 21;
  std::vector<std::vector<double>> times(operations.size());
  for (int turn = 0; turn < kTurns; ++turn) {
    for (size_t i = 0; i < operations.size(); ++i) {
      const auto start = std::chrono::steady_clock::now();
      operations[i]();
      times[i].push_back(
          std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
              .count());
    }
  }
  std::vector<double> medians;
  std::ranges::transform(times, std::back_inserter(medians), Median);
  return medians;
}

}  // namespace lockstep

#endif  // LOCKSTEP_TOOLS_BENCH_TIMING_H_
