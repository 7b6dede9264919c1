#include "runtime/train/divergence.h"

#include <algorithm>

#include "ops/base/error.h"
#include "runtime/checkpoint/finite_weights.h"

namespace lockstep {
namespace {

constexpr int64_t kMostSkipsInARow = 32;
constexpr int64_t kMostSkipsAtTheEnd = 4;

Error Diverged(const StepStats& stats) {
  return Failure("training stopped: the gradient was not finite in the last ",
                 stats.skipped_in_a_row,
                 " steps. Lower the learning rate, set clip_norm, or scale the data");
}

}  // namespace

void RequireNotDiverged(const StepStats& stats) {
  if (stats.skipped_in_a_row >= kMostSkipsInARow) throw Diverged(stats);
}

void RequireRecovered(const StepStats& stats) {
  if (stats.skipped > 0 && stats.skipped_in_a_row >= std::min(stats.steps, kMostSkipsAtTheEnd))
    throw Diverged(stats);
}

void RequireFinite(const std::vector<NamedTensor>& weights) {
  if (const std::optional<std::string> name = FirstNotFinite(weights)) {
    throw Failure("training stopped: ", *name,
                  " is not finite. Lower the learning rate, or raise epsilon");
  }
}

}  // namespace lockstep
