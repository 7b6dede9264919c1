#ifndef LOCKSTEP_RUNTIME_OBSERVE_STATUS_LINE_H_
#define LOCKSTEP_RUNTIME_OBSERVE_STATUS_LINE_H_

#include <string>
#include <string_view>

#include "ops/base/stopwatch.h"
#include "runtime/observe/metrics.h"

namespace lockstep {

// A loss or a metric with four decimals, or with an exponent if that would hide or pad its digits.
std::string MetricText(double value);
// Each metric's name and value, each after a space.
std::string MetricsText(const Metrics& metrics);
// A metric for a table, or an empty text if it is missing or undefined.
std::string MetricCell(const std::map<std::string, double>& values, const std::string& name);

// What a progress bar writes before it is drawn again.
constexpr std::string_view kEraseLine = "\r\033[K";

// The width of the terminal that shows standard error, or 0. A rank's is a pipe to mpirun, so the
// launcher passes its own on in LOCKSTEP_TERMINAL_COLUMNS.
int TerminalColumns();

// Progress on standard error: a bar on a terminal, and now and then a plain line elsewhere.
class StatusLine {
 public:
  StatusLine() = default;
  ~StatusLine() { Erase(); }
  StatusLine(const StatusLine&) = delete;
  StatusLine& operator=(const StatusLine&) = delete;

  bool has_bar() const { return columns_ > 0; }
  bool is_due() const { return since_shown_.seconds() >= (has_bar() ? 0.1 : 10); }

  // Shows the progress bar, with `done` from 0 to 1.
  void Show(double done, std::string_view status);
  // Prints a line that the progress bar will not overwrite.
  void Note(std::string_view line);
  void Erase();

 private:
  int columns_ = TerminalColumns();
  bool is_shown_ = false;
  Stopwatch since_shown_;
};

// Estimates the time left, as "1:02:03 left", if the fraction `done` of the work took `seconds`.
std::string TimeLeft(double done, double seconds);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_OBSERVE_STATUS_LINE_H_
