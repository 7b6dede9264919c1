#ifndef LOCKSTEP_RUNTIME_OBSERVE_RUN_LOG_H_
#define LOCKSTEP_RUNTIME_OBSERVE_RUN_LOG_H_

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "comm/sparse/sparse_all_reduce.h"
#include "ops/base/range.h"
#include "ops/device/activity.h"
#include "ops/device/backend.h"
#include "runtime/checkpoint/run_folder.h"
#include "runtime/observe/metrics.h"
#include "runtime/observe/status_line.h"
#include "runtime/observe/tensorboard.h"

namespace lockstep {

struct Traffic {
  // Received by this rank.
  int64_t bytes = 0;
  // How many sparse exchanges each algorithm ran.
  std::map<SparseAlgorithm, int64_t> exchanges;

  void Add(const Traffic& other);
};

struct GpuRecord {
  bool replayed;
  Activity activity;
  MemorySize memory;
};

struct StepRecord {
  int64_t step;
  double loss;
  double learning_rate;
  double gradient_norm;
  Traffic traffic;
  std::optional<GpuRecord> gpu;
};

struct EpochRecord {
  int64_t epoch;  // From 1.
  int64_t step;
  int64_t samples;
  double seconds;
  double train_loss;
  std::optional<Metrics> valid;
  Traffic traffic;
};

// What a run tells: records in metrics.jsonl and for TensorBoard, a report, and progress on
// standard error, as a bar on a terminal and as plain lines elsewhere.
class RunLog {
 public:
  // Tells nothing, as on every rank but the first.
  RunLog() = default;
  // For a run that has `steps` ahead. The files keep their records from before them, and an
  // empty `folder` gets none.
  RunLog(const std::filesystem::path& folder, bool show_progress, Range steps);

  // Called after every step, with the latest loss that is known.
  void Advance(int64_t step, int64_t samples, std::optional<double> loss);
  void RecordStep(const StepRecord& record);
  void RecordEpoch(const EpochRecord& record);
  void Note(std::string_view line) { status_.Note(line); }
  // A failure is only a warning, since the page can be drawn again.
  void DrawReport();

 private:
  void Append(const std::string& json, int64_t step, const std::map<std::string, double>& scalars);

  RunPaths paths_;
  std::ofstream metrics_;
  std::optional<EventFile> events_;
  bool show_progress_ = false;
  Range steps_{};
  int64_t samples_ = 0;
  Stopwatch since_start_;
  StatusLine status_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_OBSERVE_RUN_LOG_H_
