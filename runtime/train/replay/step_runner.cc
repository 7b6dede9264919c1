#include "runtime/train/replay/step_runner.h"

#include <algorithm>
#include <utility>

#include "comm/timing/timeline.h"
#include "ops/engine/fault.h"

namespace lockstep {

StepRunner::StepRunner(const World& world, const LossFunction& loss, GradientReducer& reducer,
                       Optimizer& optimizer, bool replay,
                       std::function<void(const std::string&)> note)
    : world_(world),
      loss_(loss),
      reducer_(reducer),
      optimizer_(optimizer),
      note_(std::move(note)),
      replays_(replay && world.device() == Device::kCuda),
      arena_(MakeArena(world.device())) {
  // It is made on first use, which must not be in a recording.
  FaultWord(world.device());
  if (replays_ && world.size() > 1) update_.emplace(optimizer);
}

bool StepRunner::Run(int64_t batch_count, const BatchSource& source) {
  const auto whole = [](const std::optional<FlatBatch>& batch) {
    return batch.has_value() ? std::optional(batch->Whole()) : std::nullopt;
  };
  if (replays_ && batch_count > kMostBatches)
    GiveUp(absl::StrCat("a step of more than ", kMostBatches, " batches"));
  if (!replays_) {
    Compute(batch_count, [&](int64_t i) {
      Timeline::Begin(Task::kData);
      return whole(source(i));
    });
    return false;
  }
  StepBatches batches(batch_count);
  for (int64_t i = 0; i < batch_count; ++i) batches[i] = source(i);
  Recorded* const recorded = RecordingFor(batches);
  if (recorded == nullptr) {
    Compute(batch_count, [&](int64_t i) { return whole(batches[i]); });
    return false;
  }
  for (int64_t i = 0; i < batch_count; ++i) {
    std::optional<BatchSlots>& slots = recorded->slots[i];
    const std::optional<FlatBatch>& batch = batches[i];
    if (slots.has_value() && batch.has_value()) slots->Fill(*batch);
  }
  Timeline::Begin(Task::kForward);
  recorded->recording->Replay();
  return true;
}

void StepRunner::Compute(int64_t batch_count,
                         const std::function<std::optional<Batch>(int64_t)>& batch_at) {
  Tape tape;
  for (int64_t i = 0; i + 1 < batch_count; ++i) reducer_.Accumulate(tape, LossesOf(batch_at(i)));
  std::vector<Tensor> tables = reducer_.Finish(tape, LossesOf(batch_at(batch_count - 1)));
  const auto exchange = [this, tables = std::move(tables)] {
    ReducedGradients gradients = reducer_.Exchange(tables);
    Timeline::Begin(Task::kUpdate);
    return gradients;
  };
  if (!update_.has_value()) return optimizer_.Step(exchange());
  // Collectives stay outside the recording, so the update has one of its own.
  RunBetweenRecordings([this, exchange] { update_->Run(exchange()); });
}

Tensor StepRunner::LossesOf(std::optional<Batch> batch) const {
  Timeline::Begin(Task::kForward);
  if (!batch.has_value()) return {};
  batch->sum_over_ranks = [this](const Tensor& tensor) { reducer_.SumOverRanks(tensor); };
  Tensor losses = loss_(*batch);
  if (losses.rank() == 0) {
    throw BadInput(
        "the loss function returned a scalar. Return a loss for each sample, and the "
        "trainer takes the mean over all ranks");
  }
  return losses;
}

StepRunner::Recorded* StepRunner::RecordingFor(StepBatches& batches) {
  Sizes sizes;
  for (std::optional<FlatBatch>& batch : batches) {
    if (batch.has_value() && !batch->IsDense()) {
      GiveUp("a batch with sparse labels or row-sparse inputs");
      return nullptr;
    }
    std::ranges::copy(batch.has_value() ? BatchSlots::Describe(*batch, pads_) : Sizes{0},
                      std::back_inserter(sizes));
  }
  if (const auto found = recordings_.find(sizes); found != recordings_.end()) return &found->second;

  constexpr size_t kMostSeen = 4 * kMostRecordings;
  if (recordings_.size() == kMostRecordings || seen_.size() == kMostSeen) {
    if (!std::exchange(has_too_many_sizes_, true))
      note_(absl::StrCat("some steps run eagerly: batches have more than the ", kMostRecordings,
                         " sizes that are recorded",
                         pads_ ? "" : ", since an operator needs their exact size"));
    seen_.clear();
    return nullptr;
  }
  // The eager run checks the model, and lets libraries make what they keep.
  if (seen_.insert(sizes).second) return nullptr;
  try {
    return &recordings_.emplace(sizes, Record(batches)).first->second;
  } catch (const NotRecordable& refusal) {
    if (!pads_ || !refusal.is_for_padding()) GiveUp(refusal.what());
    pads_ = false;
    recordings_.clear();
    seen_.clear();
  } catch (const std::exception& error) {
    // If the model is at fault, the eager run throws it again.
    GiveUp(absl::StrCat("a step that fails with \"", error.what(), "\""));
  }
  reducer_.Forget();
  return nullptr;
}

StepRunner::Recorded StepRunner::Record(const StepBatches& batches) {
  Recorded recorded;
  for (const std::optional<FlatBatch>& batch : batches) {
    auto& slots = recorded.slots.emplace_back();
    if (batch.has_value()) slots.emplace(*batch, pads_);
  }
  recorded.recording = std::make_unique<Recording>(arena_, [&] {
    Compute(std::ssize(batches), [&](int64_t i) {
      const auto& slots = recorded.slots[i];
      return slots.has_value() ? std::optional(slots->StandIn()) : std::nullopt;
    });
  });
  return recorded;
}

void StepRunner::GiveUp(std::string_view cause) {
  note_(absl::StrCat("steps run eagerly, because ", cause, " cannot be recorded"));
  replays_ = false;
  recordings_.clear();
  arena_ = nullptr;
}

}  // namespace lockstep
