// The part of TrainingRun that decides when to save or stop, and saves.

#include <algorithm>
#include <utility>

#include "comm/group/job_control.h"
#include "runtime/train/divergence.h"
#include "runtime/train/training_run.h"

namespace lockstep {
namespace {

// Slurm and Kubernetes kill a job 30 s after they ask it to stop, so a job saves before a
// validation this long, if its last checkpoint is this old.
constexpr double kLongValidationSeconds = 5;
constexpr double kSecondsWorthSaving = 10;

}  // namespace

void TrainingRun::SaveOrStopIfAsked() {
  const uint64_t requested = std::exchange(requested_, 0);
  const bool stops = (requested & kStop) != 0;
  if (is_over()) {
    ReadStats();
    RequireRecovered(progress_.stats);
  }
  if (is_over() || requested != 0)
    Save(!is_over() && requested == kSaveInBackground ? Saving::kInBackground : Saving::kInPlace);
  // The profile follows the checkpoint, since a scheduler allows little time and a trace may be
  // long.
  if (is_over() || stops) FinishProfile();
  if (stops) throw Stopped();
}

void TrainingRun::RequestCheckpoint() {
  // Outside a loop, the newest checkpoint is that of the current step already.
  if (is_looping()) requested_ |= kSave;
}

bool TrainingRun::AnyRankAsksToStop() {
  SetRequests(world_.communicator(), StopWasAsked() ? kStop : 0);
  world_.communicator().Barrier();
  return RequestsOfAnyRank(world_.communicator()) == kStop;
}

// Clocks differ, so rank 0 decides.
uint64_t TrainingRun::CheckpointDue() const {
  if (world_.rank() != 0 || !checkpointer_.saves()) return 0;
  const bool leads_into_long_validation = options_.validate &&
                                          PositionsOfStep().end == plan_.epoch_size &&
                                          validation_seconds_ >= kLongValidationSeconds;
  const int64_t every = options_.checkpoint_every;
  const double interval = options_.checkpoint_seconds;
  const bool is_due =
      (every > 0 && (progress_.step + 1) % every == 0) ||
      (interval > 0 &&
       since_saved_.seconds() >=
           (leads_into_long_validation ? std::min(interval, kSecondsWorthSaving) : interval));
  // Ranks learn only during steps that all have written their shares.
  return !is_due ? 0 : leads_into_long_validation ? kSave : kSaveInBackground;
}

void TrainingRun::Save(Saving how) {
  if (!checkpointer_.saves()) return;
  if (checkpointer_.saved_step() == progress_.step) return checkpointer_.FinishSaving();
  ReadStats();
  RequireFinite(model_.parameters());
  UpdateBuffers();
  checkpointer_.Save(progress_, how);
  since_saved_.Lap();
  since_counted_.Lap();
}

void TrainingRun::SaveModel(const Module& model) {
  RequireFinite(model.parameters());
  UpdateBuffers();
  log_->EraseBar();
  checkpointer_.SaveModel(model.state(), progress_.epochs_begun(), /*is_final=*/!is_looping());
  progress_.choices.saved_model = true;
}

void TrainingRun::SaveKeptEpoch() {
  if (progress_.choices.saved_model) return checkpointer_.KeepModel();
  RequireFinite(model_.parameters());
  UpdateBuffers();
  log_->EraseBar();
  const KeptEpoch& kept = outcome_.kept.emplace(keeper_.SaveModel(model_.state()));
  if (!checkpointer_.saves()) return;
  result_.kept_epoch = kept.epoch;
  result_.kept_valid = kept.valid.values.empty() ? std::nullopt : std::optional(kept.valid);
  if (world_.rank() == 0) WriteOutcome(checkpointer_.folder(), outcome_);
  if (options_.show_progress && (options_.validate || IsBuiltIn(plan_.fingerprint)))
    world_.Log(outcome_.Line());
}

Error TrainingRun::Stopped() const {
  const std::string stopped = absl::StrCat("stopped by a signal at step ", progress_.step);
  if (!checkpointer_.saves()) return Failure(stopped, ", with no output folder to save in");
  return Error(
      absl::CancelledError(absl::StrCat(stopped, " and saved; ", checkpointer_.HowToResume())));
}

}  // namespace lockstep
