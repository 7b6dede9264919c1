#ifndef LOCKSTEP_RUNTIME_TRAIN_CHECKPOINTER_H_
#define LOCKSTEP_RUNTIME_TRAIN_CHECKPOINTER_H_

#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

#include "runtime/checkpoint/run_folder.h"
#include "runtime/train/progress.h"
#include "runtime/train/run_fingerprint.h"
#include "runtime/train/train.h"

namespace lockstep {

// The tensors that steps change.
struct TrainingState {
  // These two are the same on all ranks.
  std::vector<NamedTensor> weights;
  std::vector<NamedTensor> optimizer;
  // Each rank's own error feedback.
  std::vector<NamedTensor> residual;
};

// Keeps a run's state in its output folder. All ranks make every call. Only rank 0 touches files,
// so hosts need share none.
class Checkpointer {
 public:
  Checkpointer(const World& world, const Module& model, TrainingState state,
               RunFingerprint fingerprint, const TrainOptions& options);

  // Whether there is an output folder.
  bool saves() const { return saves_; }
  // Empty on other ranks, and with no output folder.
  std::filesystem::path folder() const { return folder_ ? folder_->folder : ""; }

  // Of the checkpoint that was last written or resumed.
  std::optional<int64_t> saved_step() const { return saved_step_; }
  // Such as "the same command resumes".
  std::string_view HowToResume() const;

  // Gives all ranks the state to go on from: the newest intact checkpoint's, or the initial one.
  Progress Begin();
  void Save(const Progress& progress);
  void SaveModel();

 private:
  struct Found {
    std::filesystem::path folder;
    RunRecord record;
  };

  // These run on rank 0 alone.
  Found Load();
  void LoadInitialWeights(const std::filesystem::path& path);
  std::optional<Found> FindCheckpoint() const;
  bool CanResume() const;
  void Resume(const Found& found);

  void SharePluginStates(const Found& found) const;
  void ShareResiduals(const Found& found) const;
  std::vector<NamedTensor> HostCopyOfResiduals() const;
  void Send(const std::vector<NamedTensor>& tensors, int from, int to) const;

  const World& world_;
  const Module& model_;
  const TrainingState state_;
  RunFingerprint fingerprint_;
  RunFingerprint initial_weights_;
  const TrainOptions& options_;
  bool saves_ = false;
  bool began_from_moved_weights_ = false;
  std::optional<int64_t> saved_step_;
  std::optional<RunFolder> folder_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_TRAIN_CHECKPOINTER_H_
