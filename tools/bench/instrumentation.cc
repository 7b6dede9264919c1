// Measures the profiler's cost for each step with tracing off, by timing steps that do nothing.

#include "absl/strings/str_format.h"
#include "runtime/lockstep.h"
#include "runtime/observe/profiler.h"

namespace lockstep {
namespace {

double SecondsAStep(const World& world, int batch_sums) {
  constexpr int64_t kSteps = 100'000;
  Profiler profiler(world, {}, /*trace_steps=*/0);
  const Stopwatch stopwatch;
  for (int64_t step = 1; step <= kSteps; ++step) {
    profiler.BeginStep();
    Timeline::Begin(Task::kForward);
    Timeline::Begin(Task::kBackward);
    for (int sum = 0; sum < batch_sums; ++sum) Timeline::During(Task::kStatistics, [] {});
    Timeline::During(Task::kBucket, [] {});
    Timeline::Begin(Task::kExchange);
    Timeline::Begin(Task::kUpdate);
    profiler.EndStep(/*samples=*/1, /*bytes=*/0, {});
    profiler.AddSeconds(1);
    if (profiler.is_due()) profiler.Settle(step);
  }
  return stopwatch.seconds() / kSteps;
}

}  // namespace
}  // namespace lockstep

int main() {
  return lockstep::Main([](const lockstep::World& world) {
    for (const int batch_sums : {0, 42}) {
      world.Print(absl::StrFormat("%.2f us a step, with %d sums of batch statistics",
                                  1e6 * lockstep::SecondsAStep(world, batch_sums), batch_sums));
    }
  });
}
