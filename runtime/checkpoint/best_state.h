#ifndef LOCKSTEP_RUNTIME_CHECKPOINT_BEST_STATE_H_
#define LOCKSTEP_RUNTIME_CHECKPOINT_BEST_STATE_H_

#include <filesystem>
#include <memory>
#include <vector>

#include "runtime/checkpoint/checkpoint_folder.h"
#include "runtime/io/named_tensor.h"

namespace lockstep {

// The weights and optimizer state of a run's best epoch so far. They wait in scratch files, and
// every checkpoint takes them along. Only a checkpoint need put them on the disk, because a run
// that is killed repeats the epochs since its last one.
class BestState {
 public:
  // Replaces the state, in scratch files on the disk of `folder`.
  void Take(const std::filesystem::path& folder, const std::vector<NamedTensor>& weights,
            const std::vector<NamedTensor>& optimizer);
  // Takes the state that an intact checkpoint has, if any.
  void Resume(const std::filesystem::path& checkpoint);
  void Forget() { *this = BestState(); }

  void AddTo(CheckpointWriter& checkpoint);
  // The weights as a safetensors file.
  FileContents weights() const;

 private:
  std::unique_ptr<HeldFile> weights_;
  std::unique_ptr<HeldFile> optimizer_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_CHECKPOINT_BEST_STATE_H_
