#ifndef LOCKSTEP_RUNTIME_CHECKPOINT_CHECKPOINTER_H_
#define LOCKSTEP_RUNTIME_CHECKPOINT_CHECKPOINTER_H_

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "runtime/checkpoint/background_writes.h"
#include "runtime/checkpoint/best_state.h"
#include "runtime/checkpoint/progress.h"
#include "runtime/checkpoint/run_fingerprint.h"
#include "runtime/checkpoint/run_folder.h"
#include "runtime/io/load_options.h"
#include "runtime/world/world.h"

namespace lockstep {

class InitialState;

// The tensors that a checkpoint holds.
struct TrainingState {
  // The weights and the optimizer's state are the same on all ranks, unless they are sharded.
  std::vector<NamedTensor> weights;
  std::vector<NamedTensor> optimizer;
  // Each rank's own residuals of top-k compression.
  std::vector<NamedTensor> residuals;
  // What the program has added with Trainer::AddState. Rank 0's is saved.
  std::vector<NamedTensor> extra;
};

// The members of TrainOptions that concern the output folder.
struct CheckpointOptions {
  std::filesystem::path output;
  std::filesystem::path init_from;
  LoadOptions load;
  std::string model_json;
  std::map<std::string, std::string> model_files;
  int64_t keep_checkpoints = 1;
  bool fresh = false;
  bool writes_trace = false;
  bool show_progress = false;
};

// The model.json that describes `init_from`, a file or a folder, for a job with this output folder,
// or an empty path if it has none. It follows weights that `fresh` has moved to old/. If it has
// been deleted since the run began, the newest checkpoint's model.json stands in for it.
std::filesystem::path DescriptionOfInitialWeights(const std::filesystem::path& init_from,
                                                  const std::filesystem::path& output, bool fresh);

enum class Saving : uint8_t {
  kInPlace,
  // The state is copied and then written while training goes on, if it is large and memory allows.
  kInBackground
};

// Keeps a run's state in its output folder. All ranks make every call. Hosts need share no files:
// rank 0 reads and writes them, and the others only help to write a checkpoint that they can reach.
class Checkpointer {
 public:
  Checkpointer(const World& world, const Module& model, TrainingState state,
               RunFingerprint fingerprint, CheckpointOptions options);

  // Whether there is an output folder.
  bool saves() const { return saves_; }
  // The output folder on rank 0. On other ranks, the path is empty.
  std::filesystem::path folder() const { return folder_ ? folder_->folder : ""; }

  // The step of the checkpoint that was last begun or resumed.
  std::optional<int64_t> saved_step() const { return saved_step_; }
  // Words for a message, such as "the same command resumes".
  std::string_view HowToResume() const;

  // Gives all ranks the state to go on from: the newest intact checkpoint's, or the initial one.
  Progress Begin();
  void Save(const Progress& progress, Saving how);
  // Whether this rank is still writing its share of a checkpoint that all ranks write. It throws
  // once a write in the background has failed.
  bool IsWritingShare();
  // Completes such a checkpoint, if there is one. Call it only once no rank is writing its share.
  void CommitInBackground();
  // Waits until the last checkpoint is on the disk.
  void FinishSaving();
  // Replaces the model in the output folder with these weights, which are of that epoch.
  void SaveModel(const std::vector<NamedTensor>& weights, int64_t epoch, bool is_final);
  // Ends a run that keeps the model that it saved earlier.
  void KeepModel();

  // Puts the weights and the optimizer's state aside as the best, for later checkpoints to hold.
  void StoreAsBest();
  void ForgetBest();
  // Ends a run with the weights that were put aside as its model.
  void SaveBestModel(int64_t epoch);
  // Calls `use` while the model has the best weights of the checkpoint that Begin has just resumed.
  void WithBestWeights(const std::function<void()>& use);

 private:
  struct Found {
    std::filesystem::path folder;
    RunRecord record;
    // For a new run: whether `init_from` brought optimizer state.
    bool has_initial_optimizer = false;
  };

  // The next six functions run on rank 0 alone.
  Found Load();
  std::optional<InitialState> LoadInitialWeights(const std::filesystem::path& path);
  Found BeginFrom(std::optional<InitialState>& initial) const;
  std::optional<Found> FindCheckpoint() const;
  bool CanResume() const;
  void Resume(const Found& found);

  // Runs `work` on rank 0, with access to the sharded tensors of the state and of `more`.
  void OnRankZero(const std::function<void()>& work,
                  const std::vector<NamedTensor>& more = {}) const;
  void Broadcast(const std::vector<NamedTensor>& tensors) const;
  bool HasRoomForCopy() const;
  // Returns the checksum of the replicated tensors. `writer` is null except on rank 0, and `later`
  // is null unless the checkpoint is written in the background.
  uint32_t AddTensors(const std::shared_ptr<CheckpointWriter>& writer, const std::string& name,
                      const std::vector<NamedTensor>& tensors, BackgroundWrites* later) const;
  void WriteModel(const FileContents& weights, const std::vector<NamedTensor>& tensors,
                  int64_t epoch, bool is_final);
  void SharePluginStates(const Found& found) const;
  void ShareResiduals(const Found& found) const;
  std::vector<NamedTensor> HostCopyOfResiduals() const;
  void Send(const std::vector<NamedTensor>& tensors, int from, int to) const;

  const World& world_;
  const Module& model_;
  const TrainingState state_;
  RunFingerprint fingerprint_;
  RunFingerprint initial_weights_;
  const CheckpointOptions options_;
  bool saves_ = false;
  bool began_from_moved_weights_ = false;
  std::optional<int64_t> saved_step_;
  std::optional<RunFolder> folder_;
  std::filesystem::path resumed_from_;
  BestState best_;
  // Whether a checkpoint has been begun in the background since FinishSaving.
  bool is_saving_ = false;
  // What completes it, while that has to wait for the shares of all ranks.
  std::function<void()> commit_;
  // It is last, so that its thread ends before the rest is destroyed.
  BackgroundWrites background_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_CHECKPOINT_CHECKPOINTER_H_
