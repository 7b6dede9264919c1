#ifndef LOCKSTEP_LAUNCHER_BENCH_RESULTS_H_
#define LOCKSTEP_LAUNCHER_BENCH_RESULTS_H_

#include <filesystem>
#include <string>
#include <vector>

#include "launcher/bench/projection.h"
#include "runtime/observe/page.h"

namespace lockstep {

// The results of `bench scaling`, which it can give as text, JSON or an HTML page.
class ScalingResults {
 public:
  ScalingResults(std::filesystem::path job_file, const Job& job, const ScalingOptions& options,
                 std::vector<Measurement> repeats);

  std::vector<std::string> Warnings() const;
  std::string AsText() const;
  // A JSON line for the measurement at each of the rank `counts`, with no projections.
  std::string AsJsonLines(const std::vector<int>& counts) const;
  // Writes scaling.json and scaling.html under options.output, and returns the page's path.
  std::filesystem::path Write() const;

 private:
  std::string Method() const;
  std::string ProjectionNote() const;
  TextTable MeasuredTable() const;
  TextTable ProjectedTable() const;
  Page AsPage() const;

  const std::filesystem::path job_file_;
  const ScalingOptions& options_;
  const std::vector<MeasuredPoint> measured_;
  Link link_;
  std::vector<ScalingPoint> projected_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_BENCH_RESULTS_H_
