#ifndef LOCKSTEP_RUNTIME_TRAIN_EPOCH_KEEPER_H_
#define LOCKSTEP_RUNTIME_TRAIN_EPOCH_KEEPER_H_

#include <cstdint>
#include <optional>
#include <string>

#include "runtime/checkpoint/checkpointer.h"
#include "runtime/observe/outcome.h"
#include "runtime/train/options.h"

namespace lockstep {

// Throws BadInput unless the options on the best epoch can be followed.
void RequireRankable(const TrainOptions& options);

// Follows a run's best epoch in Progress::best, and chooses the epoch for model/. All ranks make
// every call.
class EpochKeeper {
 public:
  EpochKeeper(const World& world, const TrainOptions& options, Checkpointer& checkpointer,
              Progress& progress)
      : world_(world), options_(options), checkpointer_(checkpointer), progress_(progress) {}

  // Suits the best epoch of a run that has just resumed to options that may have changed.
  void Begin();
  bool keeps_best() const { return keeps_best_; }

  // Ranks the current epoch by its validation. Unless it `is_last`, a new best epoch's state is put
  // aside, since training will overwrite it.
  void Rank(const Metrics& valid, bool is_last);
  // Lets the weights that a new run has loaded compete as epoch 0, so that an update which only
  // makes them worse is not kept.
  void RankInitialWeights(const std::vector<NamedTensor>& weights);
  // Whether `patience` epochs, up to the current one, have brought no new best.
  bool IsOutOfPatience() const;

  // Writes the kept epoch to model/, and says which it is.
  KeptEpoch SaveModel(const std::vector<NamedTensor>& weights);

 private:
  void RankEpoch(int64_t epoch, const Metrics& valid, bool is_last);
  bool Beats(const Metrics& valid) const;
  void Forget();

  const World& world_;
  const TrainOptions& options_;
  Checkpointer& checkpointer_;
  Progress& progress_;
  bool keeps_best_ = false;
  // The validation that Rank was last given, and its step.
  Metrics latest_;
  std::optional<int64_t> latest_step_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_TRAIN_EPOCH_KEEPER_H_
