// What a run was asked to do and which epoch it kept, as its last line, outcome.json and reports
// give them.

#ifndef LOCKSTEP_RUNTIME_OBSERVE_OUTCOME_H_
#define LOCKSTEP_RUNTIME_OBSERVE_OUTCOME_H_

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "runtime/observe/metrics.h"

namespace lockstep {

// The epoch whose weights model/ holds.
struct KeptEpoch {
  // Epochs count from 1, and 0 stands for the initial weights.
  int64_t epoch = 0;
  int64_t last_epoch = 0;
  // The metric by which it is the best, or empty if it was kept for being the last.
  std::string best_by;
  // Its validation, and that of a model that ignores its inputs. Either may have no values.
  Metrics valid;
  Metrics constant;

  // Whether both were validated, and any gain over the constant is within noise.
  bool IsNoBetterThanConstant() const;
  // Such as "epoch 3 of 8, the best by loss".
  std::string Name() const;
};

// The setting that tells one set of validation samples from another.
constexpr const char* kValidationDataSetting = "validation data";

struct Outcome {
  // Texts by keys such as "train.seed".
  std::map<std::string, std::string> settings;
  // Empty until the run has written its model, and if a program's own loop chose that.
  std::optional<KeptEpoch> kept;

  // One line on the kept epoch and the main settings, or an empty text.
  std::string Line() const;
};

void WriteOutcome(const std::filesystem::path& run_folder, const Outcome& outcome);
// An empty Outcome if the folder has none of Lockstep's.
Outcome ReadOutcome(const std::filesystem::path& run_folder);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_OBSERVE_OUTCOME_H_
