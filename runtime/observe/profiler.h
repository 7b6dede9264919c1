#ifndef LOCKSTEP_RUNTIME_OBSERVE_PROFILER_H_
#define LOCKSTEP_RUNTIME_OBSERVE_PROFILER_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

#include "comm/gradients/parameter.h"
#include "ops/base/stopwatch.h"
#include "ops/device/timeline.h"
#include "runtime/observe/profile.h"
#include "runtime/observe/trace.h"
#include "runtime/world/world.h"

namespace lockstep {

// Finds out where the steps' time goes on all ranks, and traces the first `trace_steps` of them.
// Every rank makes the same calls.
class Profiler {
 public:
  Profiler(const World& world, const std::vector<Parameter>& parameters, int64_t trace_steps);

  // Where profile.json and trace.json go. Until then, and on other ranks, nothing is written.
  void WriteTo(std::filesystem::path folder);

  void set_sharding(std::string words) { profile_.sharding = std::move(words); }

  void BeginStep();
  void EndStep(int64_t samples, int64_t bytes, const internal::SparseVolume& sparse);
  // Adds the wall-clock time of the steps since the last call.
  void AddSeconds(double seconds) { profile_.seconds += seconds; }

  bool is_tracing() const { return trace_.has_value(); }
  bool is_due() const;
  // A collective, which brings the profile up to the run's `step`. It waits for the device.
  void Settle(int64_t step);
  // Settles the profile for the last time, after which its files are complete.
  void Finish(int64_t step);

  // Gives the profile so far, and starts a new one.
  Profile Take();

 private:
  void AddParts(const std::vector<Span>& spans);
  void AddSpeed(int64_t step);
  void WriteProfile();
  void WriteTrace();

  const World& world_;
  const double dense_bytes_a_step_;
  const int64_t trace_steps_;
  Timeline timeline_;
  std::optional<Trace> trace_;
  std::filesystem::path folder_;
  Profile profile_;
  int64_t unsettled_steps_ = 0;
  int64_t calls_before_ = 0;
  // The profile's totals when the last entry was added to its `speeds`.
  int64_t samples_at_speed_ = 0;
  double seconds_at_speed_ = 0;
  std::optional<Stopwatch> since_written_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_OBSERVE_PROFILER_H_
