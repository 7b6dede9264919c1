#ifndef LOCKSTEP_LAUNCHER_BENCH_RESULTS_H_
#define LOCKSTEP_LAUNCHER_BENCH_RESULTS_H_

#include <filesystem>
#include <string>
#include <vector>

#include "launcher/bench/projection.h"
#include "runtime/observe/page.h"

namespace lockstep {

// What `bench scaling` has found, in each of the forms that it tells it in.
class ScalingResults {
 public:
  ScalingResults(std::filesystem::path job_file, const Job& job, const ScalingOptions& options,
                 std::vector<Measurement> repeats);

  std::vector<std::string> Warnings() const;
  std::string AsText() const;
  // A line for each of `counts`. Projections are not among them.
  std::string AsJsonLines(const std::vector<int>& counts) const;
  // scaling.json and scaling.html, under options.output. Returns the page's path.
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
