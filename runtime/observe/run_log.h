#ifndef LOCKSTEP_RUNTIME_OBSERVE_RUN_LOG_H_
#define LOCKSTEP_RUNTIME_OBSERVE_RUN_LOG_H_

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "ops/base/range.h"
#include "ops/device/activity.h"
#include "ops/device/backend.h"
#include "runtime/checkpoint/progress.h"
#include "runtime/checkpoint/run_folder.h"
#include "runtime/observe/metrics.h"
#include "runtime/observe/status_line.h"
#include "runtime/observe/tensorboard.h"

namespace lockstep {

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
  // Of the weights at the epoch's end.
  std::string fingerprint;
};

// Reports on a run: records in metrics.jsonl and for TensorBoard, a report, and progress on
// standard error, as a bar on a terminal and as plain lines elsewhere.
class RunLog {
 public:
  // A log that writes nothing, for every rank but the first.
  RunLog() = default;
  // The log of a run that has `steps` ahead. Records of earlier steps stay in the files. With an
  // empty `folder`, no file is written.
  RunLog(const std::filesystem::path& folder, bool show_progress, Range steps);

  // Called after every step, with the latest loss that is known.
  void Advance(int64_t step, int64_t samples, std::optional<double> loss);
  void RecordStep(const StepRecord& record);
  void RecordEpoch(const EpochRecord& record);
  // Logs a validation, or the program's own values, after `step` steps.
  void RecordValidation(int64_t step, const Metrics& metrics);
  void RecordValues(int64_t step, const std::map<std::string, double>& values);
  // Clears the progress bar, so that another writer's line does not run into it.
  void EraseBar() { status_.Erase(); }
  void Note(std::string_view line) { status_.Note(line); }
  // Writes report.html. A failure is only a warning, since the page can be drawn again.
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
