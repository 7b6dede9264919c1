#include "runtime/train/step_runner.h"

#include <algorithm>
#include <utility>

#include "ops/device/fault.h"
#include "ops/device/timeline.h"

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
  Captured* const captured = GraphFor(batches);
  if (captured == nullptr) {
    Compute(batch_count, [&](int64_t i) { return whole(batches[i]); });
    return false;
  }
  for (int64_t i = 0; i < batch_count; ++i) {
    std::optional<StaticInputs>& slots = captured->slots[i];
    const std::optional<FlatBatch>& batch = batches[i];
    if (slots.has_value() && batch.has_value()) slots->Fill(*batch);
  }
  Timeline::Begin(Task::kForward);
  captured->graph->Replay();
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
  GraphBreak([this, exchange] { update_->Run(exchange()); });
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

StepRunner::Captured* StepRunner::GraphFor(StepBatches& batches) {
  Sizes sizes;
  for (std::optional<FlatBatch>& batch : batches) {
    if (batch.has_value() && !batch->IsDense()) {
      GiveUp("a batch with sparse labels or row-sparse inputs");
      return nullptr;
    }
    std::ranges::copy(batch.has_value() ? StaticInputs::Describe(*batch, pads_) : Sizes{0},
                      std::back_inserter(sizes));
  }
  if (const auto found = graphs_.find(sizes); found != graphs_.end()) return &found->second;

  constexpr size_t kMostSeen = 4 * kMostGraphs;
  if (graphs_.size() == kMostGraphs || seen_.size() == kMostSeen) {
    if (!std::exchange(has_too_many_sizes_, true))
      note_(absl::StrCat("some steps run eagerly: batches have more than the ", kMostGraphs,
                         " sizes that are recorded",
                         pads_ ? "" : ", since an operator needs their exact size"));
    seen_.clear();
    return nullptr;
  }
  // The eager run checks the model, and lets libraries make what they keep.
  if (seen_.insert(sizes).second) return nullptr;
  try {
    return &graphs_.emplace(sizes, Record(batches)).first->second;
  } catch (const NotCapturable& refusal) {
    if (!pads_ || !refusal.is_for_padding()) GiveUp(refusal.what());
    pads_ = false;
    graphs_.clear();
    seen_.clear();
  } catch (const std::exception& error) {
    // If the model is at fault, the eager run throws it again.
    GiveUp(absl::StrCat("a step that fails with \"", error.what(), "\""));
  }
  reducer_.Forget();
  return nullptr;
}

StepRunner::Captured StepRunner::Record(const StepBatches& batches) {
  Captured captured;
  for (const std::optional<FlatBatch>& batch : batches) {
    auto& slots = captured.slots.emplace_back();
    if (batch.has_value()) slots.emplace(*batch, pads_);
  }
  captured.graph = std::make_unique<Graph>(arena_, [&] {
    Compute(std::ssize(batches), [&](int64_t i) {
      const auto& slots = captured.slots[i];
      return slots.has_value() ? std::optional(slots->StandIn()) : std::nullopt;
    });
  });
  return captured;
}

void StepRunner::GiveUp(std::string_view cause) {
  note_(absl::StrCat("steps run eagerly, because ", cause, " cannot be recorded"));
  replays_ = false;
  graphs_.clear();
  arena_ = nullptr;
}

}  // namespace lockstep
