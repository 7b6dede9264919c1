#ifndef LOCKSTEP_RUNTIME_OBSERVE_TRACE_H_
#define LOCKSTEP_RUNTIME_OBSERVE_TRACE_H_

#include <cstdint>
#include <filesystem>
#include <vector>

#include "comm/group/communicator.h"
#include "ops/device/timeline.h"

namespace lockstep {

// All ranks' spans on one clock, for a file in Chrome's trace format. All ranks make every call.
class Trace {
 public:
  static constexpr int64_t kMostSteps = 10'000;

  explicit Trace(Communicator& communicator);

  // Whole steps, from number `first_step`.
  void Add(const std::vector<Span>& spans, int64_t first_step);
  // Ranks that pass an empty path only send their spans.
  void Write(const std::filesystem::path& path) const;

 private:
  Communicator& communicator_;
  // The trace's time zero: one moment for all ranks, on this host's clock.
  double origin_;
  // A row of rank, lane, task, step, begin and end for each span.
  std::vector<double> rows_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_OBSERVE_TRACE_H_
