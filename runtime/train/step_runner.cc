#include "runtime/train/step_runner.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "comm/gradients/gradient_accumulator.h"
#include "ops/device/fault.h"
#include "ops/device/timeline.h"
#include "runtime/train/table_fetching.h"

namespace lockstep {
namespace {

constexpr std::string_view kChangingNumber = "a number of the host's that changes between steps";

// A loop may take turns with several loss functions, which must not replay each other's graphs.
std::vector<int64_t> IdentityOf(const LossFunction& loss) {
  const auto* const function = loss.target<Tensor (*)(const Batch&)>();
  return {static_cast<int64_t>(loss.target_type().hash_code()), std::bit_cast<int64_t>(&loss),
          function != nullptr ? std::bit_cast<int64_t>(*function) : 0};
}

}  // namespace

StepRunner::StepRunner(const World& world, GradientReducer& reducer, TableExchange& tables,
                       Optimizer& optimizer, Options options)
    : communicator_(world.communicator()),
      reducer_(reducer),
      tables_(tables),
      optimizer_(optimizer),
      trained_(LeavesOf(reducer.parameters())),
      collectives_(world.communicator(), reducer, options.runs_empty_batches),
      note_(std::move(options.note)),
      replays_(options.replay && world.device() == Device::kCuda),
      arena_(MakeArena(world.device())) {
  // The fault word is allocated on its first use, which must not be during a capture.
  FaultWord(world.device());
  if (replays_ && world.size() > 1) update_.emplace(optimizer);
}

bool StepRunner::Run(const LossFunction& loss, int64_t batch_count, const BatchSource& source) {
  if (replays_ && batch_count > kMostBatches)
    GiveUp(absl::StrCat("a step of more than ", kMostBatches, " batches"));
  if (!replays_) {
    Compute(loss, batch_count, [&](int64_t i) {
      Timeline::Begin(Task::kData);
      const BatchShard shard = source(i);
      return std::pair(shard, shard.batch.Whole());
    });
    return false;
  }

  std::vector<BatchShard> shards(batch_count);
  for (int64_t i = 0; i < batch_count; ++i) shards[i] = source(i);
  const Key key = KeyOf(loss, shards);
  const auto found = graphs_.find(key);
  if (found == graphs_.end()) return RunWithoutGraph(loss, key, shards);
  Captured& captured = found->second;
  if (++captured.uses % kReplaysBetweenChecks != 0) {
    Replay(captured, shards);
    return true;
  }
  if (ComputeEagerly(loss, shards) != captured.constants) {
    note_(absl::StrCat(
        "warning: a number that the loss function reads from the host has changed, and up to ",
        kReplaysBetweenChecks,
        " replayed steps have used its old value. Pass it as a tensor, or turn replay off"));
    GiveUp(kChangingNumber);
  }
  return false;
}

HostConstants::Set StepRunner::Compute(const LossFunction& loss, int64_t batch_count,
                                       const BatchAt& batch_at) {
  const internal::TrainedParameters::Scope freeze_the_rest(trained_);
  GradientAccumulator accumulator(reducer_);
  HostConstants::Set constants;
  std::function<void()> return_gradients;
  Tape tape;
  for (int64_t i = 0; i < batch_count; ++i) {
    const auto [shard, batch] = batch_at(i);
    Timeline::Begin(Task::kForward);
    TableExchange::Fetch fetch(tables_,
                               [&](const std::string& name) { return FeatureNamed(batch, name); });
    std::optional<HostConstants> watch;
    if (replays_) watch.emplace(constants);
    const Tensor losses = collectives_.CallLoss(loss, batch, shard);
    watch.reset();
    const bool is_last = i + 1 == batch_count;
    is_last ? accumulator.AccumulateLast(tape, losses, batch.weights)
            : accumulator.Accumulate(tape, losses, batch.weights);
    return_gradients = fetch.CollectGradients();
    // The last batch's gradients wait for the buckets, which ranks send at different moments.
    if (!is_last && !tables_.empty()) GraphBreak(return_gradients);
  }
  const auto finish = [this, tables = accumulator.Finish(), return_gradients] {
    ExchangeAndUpdate(tables, return_gradients);
  };
  // Collectives stay outside the step's graph, so the update that follows them has one of its own.
  update_.has_value() ? GraphBreak(finish) : finish();
  return constants;
}

void StepRunner::ExchangeAndUpdate(const std::vector<Tensor>& replicated_tables,
                                   const std::function<void()>& return_gradients) {
  ReducedGradients gradients = reducer_.Exchange(replicated_tables);
  if (!tables_.empty()) {
    Timeline::Begin(Task::kBackward);
    return_gradients();
  }
  for (size_t i = 0; const Parameter& parameter : reducer_.parameters()) {
    if (parameter.is_sharded()) gradients.sums[i] = tables_.TakeGradient(parameter.tensor);
    ++i;
  }
  Timeline::Begin(Task::kUpdate);
  if (const Tensor totals = optimizer_.TotalsOfOwnParts(gradients); totals.defined())
    Timeline::During(Task::kExchange, [&] { communicator_.AllReduce(totals); });
  update_.has_value() ? update_->Run(gradients) : optimizer_.Step(gradients);
  reducer_.AllGatherWeights();
}

HostConstants::Set StepRunner::ComputeEagerly(const LossFunction& loss,
                                              const std::vector<BatchShard>& shards) {
  return Compute(loss, std::ssize(shards),
                 [&](int64_t i) { return std::pair(shards[i], shards[i].batch.Whole()); });
}

StepRunner::Key StepRunner::KeyOf(const LossFunction& loss, std::vector<BatchShard>& shards) {
  Key key = IdentityOf(loss);
  for (BatchShard& shard : shards) {
    if (collectives_.MustAsk(shard)) return {};
    if (!shard.batch.IsDense()) {
      GiveUp("a batch with sparse labels or row-sparse inputs");
      return {};
    }
    key.insert(key.end(), {shard.samples, shard.global_samples});
    std::ranges::copy(StaticInputs::Describe(shard.batch, pads_), std::back_inserter(key));
  }
  return key;
}

bool StepRunner::RunWithoutGraph(const LossFunction& loss, const Key& key,
                                 const std::vector<BatchShard>& shards) {
  constexpr size_t kMostSeen = 4 * kMostGraphs;
  if (key.empty()) {
    // This step cannot be captured, but others may.
  } else if (graphs_.size() == kMostGraphs || seen_.size() == kMostSeen) {
    if (!std::exchange(has_too_many_sizes_, true)) {
      note_(absl::StrCat("some steps run eagerly: batches have more than the ", kMostGraphs,
                         " sizes that are captured",
                         pads_ ? "" : ", since an operator needs their exact size"));
    }
    seen_.clear();
  } else if (!seen_.contains(key)) {
    // An eager run first checks the model, and lets libraries allocate what they keep.
    seen_[key] = ComputeEagerly(loss, shards);
    return false;
  } else if (Captured* const captured = Capture(loss, key, shards)) {
    Replay(*captured, shards);
    return true;
  }
  ComputeEagerly(loss, shards);
  return false;
}

StepRunner::Captured* StepRunner::Capture(const LossFunction& loss, const Key& key,
                                          const std::vector<BatchShard>& shards) {
  try {
    Captured captured;
    for (const BatchShard& shard : shards) captured.inputs.emplace_back(shard.batch, pads_);
    captured.graph = std::make_unique<Graph>(arena_, [&] {
      captured.constants = Compute(loss, std::ssize(shards), [&](int64_t i) {
        return std::pair(shards[i], captured.inputs[i].StandIn());
      });
    });
    if (captured.constants == seen_.at(key))
      return &graphs_.emplace(key, std::move(captured)).first->second;
    GiveUp(kChangingNumber);
  } catch (const NotCapturable& refusal) {
    if (!pads_ || !refusal.is_for_padding()) GiveUp(refusal.what());
    pads_ = false;
    graphs_.clear();
    seen_.clear();
  } catch (const std::exception& error) {
    // If the model is at fault, the eager run throws the error again.
    GiveUp(absl::StrCat("a step that fails with \"", error.what(), "\""));
  }
  reducer_.Reset();
  return nullptr;
}

void StepRunner::Replay(Captured& captured, const std::vector<BatchShard>& shards) {
  for (size_t i = 0; i < shards.size(); ++i) captured.inputs[i].Fill(shards[i].batch);
  Timeline::Begin(Task::kForward);
  captured.graph->Replay();
}

void StepRunner::GiveUp(std::string_view cause) {
  note_(absl::StrCat("steps run eagerly, because ", cause, " cannot be captured"));
  replays_ = false;
  graphs_.clear();
  arena_ = nullptr;
}

}  // namespace lockstep
