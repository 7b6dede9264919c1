#ifndef LOCKSTEP_OPS_BASE_STOPWATCH_H_
#define LOCKSTEP_OPS_BASE_STOPWATCH_H_

#include <algorithm>
#include <chrono>
#include <utility>

namespace lockstep {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

  // Restarts the stopwatch, and returns the seconds that it had counted.
  double Lap() {
    const Clock::time_point before = std::exchange(start_, Clock::now());
    return std::chrono::duration<double>(start_ - before).count();
  }

  // Lap, capped at half a second, for polling loops that measure a timeout. A longer lap means that
  // this process was suspended, which must not count against the process that it waits for.
  double LapAwake() { return std::min(Lap(), 0.5); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_BASE_STOPWATCH_H_
