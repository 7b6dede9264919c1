#ifndef LOCKSTEP_OPS_BASE_STOPWATCH_H_
#define LOCKSTEP_OPS_BASE_STOPWATCH_H_

#include <algorithm>
#include <chrono>
#include <utility>

namespace lockstep {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

  // Starts again, and returns the seconds until then.
  double Lap() {
    const Clock::time_point before = std::exchange(start_, Clock::now());
    return std::chrono::duration<double>(start_ - before).count();
  }

  // For a loop that turns several times a second. A long lap means that this process was suspended,
  // and that time must not count against those that it waits for.
  double LapAwake() { return std::min(Lap(), 0.5); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_BASE_STOPWATCH_H_
