#include "runtime/train/logical_batch.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "comm/gradients/gradient_accumulator.h"
#include "comm/group/plain_collectives.h"
#include "ops/device/timeline.h"
#include "ops/norm/running_statistics.h"
#include "ops/shape/shape_ops.h"
#include "ops/sparse/sparse.h"
#include "ops/tensor/in_place.h"
#include "ops/tensor/open_tape.h"
#include "ops/tensor/storage.h"
#include "runtime/train/loss_shape.h"

namespace lockstep {

LogicalBatch::LogicalBatch(const LogicalRanks& ranks, OrderedReducer& reducer, Kept& kept,
                           const std::vector<BatchShard>& shards, const std::vector<Batch>& batches)
    : ranks_(ranks), reducer_(reducer), kept_(kept), leaves_(reducer.Leaves()) {
  for (size_t i = 0; i < shards.size(); ++i) {
    Part& part = parts_.emplace_back(&batches[i], shards[i].samples);
    for (const Tensor& leaf : leaves_)
      part.gradients.emplace_back(internal::SlotOf(leaf).declared());
  }
}

LogicalBatch::~LogicalBatch() {
  for (Part& part : parts_) {
    if (part.call != kSum && part.call != kAllGather) continue;
    SwapState(part);
    part.fiber->Cancel();
    SwapState(part);
  }
}

void LogicalBatch::Run(const LossFunction& loss) {
  for (Part& part : parts_) {
    if (part.samples > 0) Start(part, loss);
  }
  for (std::vector<Stop> stops = ShareStops();; stops = ShareStops()) {
    const int64_t call = std::ranges::max(stops, {}, &Stop::call).call;
    if (call <= kEnded) break;
    if (std::ranges::none_of(parts_, &Part::fiber)) Start(parts_.front(), loss);
    const auto is_odd = [&](int64_t other) { return other != kAbsent && other != call; };
    if (std::ranges::any_of(stops, is_odd, &Stop::call) ||
        std::ranges::any_of(parts_, is_odd, &Part::call)) {
      throw BadInput(
          "logical ranks disagree: the loss function must call AllGather and sum_over_ranks in the "
          "same order for every part of a batch");
    }
    Timeline::During(Task::kStatistics, [&] { call == kSum ? ServeSum() : ServeAllGather(stops); });
    for (Part& part : parts_) {
      if (part.call != kAbsent) Resume(part);
    }
  }
  AddEndedParts();
}

void LogicalBatch::Start(Part& part, const LossFunction& loss) {
  if (fibers_in_use_ == kept_.fibers.size()) kept_.fibers.emplace_back();
  part.repeats_statistics = std::ranges::any_of(parts_, &Part::fiber);
  part.fiber = &kept_.fibers[fibers_in_use_];
  part.fiber->Begin([this, &part, &loss] { Compute(part, loss); });
  Resume(part);
  fibers_in_use_ += part.fiber->is_paused() ? 1 : 0;
}

void LogicalBatch::Compute(Part& part, const LossFunction& loss) {
  Batch batch = *part.batch;
  batch.sum_over_ranks = [&part](const Tensor& tensor) {
    internal::RequireNoGradient("sum_over_ranks", tensor);
    tensor.CopyFrom(Await(part, kSum, tensor));
  };
  batch.gather_over_ranks = [this, &part](const Tensor& mine) { return AllGather(part, mine); };
  Timeline::Begin(Task::kForward);
  Tape tape;
  const Tensor losses = loss(batch);
  RequireALossForEachSample(losses);
  if (kept_.checks_shape)
    kept_.checks_shape = !CheckShapeOfLosses(losses.shape(), batch, part.samples);
  Backpropagate(tape, losses, batch.weights, internal::StoredValues(leaves_.front()), part.loss);
}

void LogicalBatch::Resume(Part& part) {
  part.call = kEnded;
  {
    SwapState(part);
    const absl::Cleanup swap_back = [&] { SwapState(part); };
    part.fiber->Resume();
  }
  AddEndedParts();
}

void LogicalBatch::SwapState(Part& part) {
  for (size_t i = 0; i < leaves_.size(); ++i)
    std::swap(internal::SlotOf(leaves_[i]), part.gradients[i]);
  std::swap(internal::OpenTape(), part.tape);
  std::swap(LossCount::Open(), part.loss_count);
  std::swap(internal::RepeatsRunningStatistics(), part.repeats_statistics);
}

// A part with no sample counts as zero, whether it ran or not.
void LogicalBatch::AddEndedParts() {
  for (; parts_added_ < parts_.size(); ++parts_added_) {
    Part& part = parts_[parts_added_];
    if (part.samples > 0 && part.call != kEnded) return;
    if (part.samples > 0) SwapState(part);
    reducer_.AddPart(part.samples > 0 ? part.loss : LocalLoss());
    if (part.samples > 0) SwapState(part);
  }
}

Tensor LogicalBatch::Await(Part& part, Call call, const Tensor& tensor) {
  part.call = call;
  part.tensor = tensor.Detach();
  part.fiber->Pause();
  return std::exchange(part.tensor, {});
}

GatheredRows LogicalBatch::AllGather(Part& part, const Tensor& mine) {
  // A loss over gathered rows may well have an element for each pair of samples.
  kept_.checks_shape = false;
  const Tensor all = Await(part, kAllGather, mine);
  const Range rows = part.own_rows;
  const auto backward = [&part, rows](const Tensor& gradient) {
    const Tensor dy = gradient.storage() == Storage::kDense ? gradient : ToDense(gradient);
    return Slice(Await(part, kSum, dy), 0, rows.begin, rows.end).Clone();
  };
  return {Record(all.Detach(), {{mine, backward}}),
          Iota(rows.end, all.device()).View({rows.size()}, rows.begin)};
}

std::vector<LogicalBatch::Stop> LogicalBatch::ShareStops() const {
  const int size = ranks_.communicator.size();
  const int64_t most = DivideRoundingUp(ranks_.count, size);
  std::vector<Stop> mine(most);
  for (size_t i = 0; const Part& part : parts_) {
    if (part.samples > 0) mine[i] = {part.call, part.call == kAllGather ? part.tensor.size(0) : 0};
    ++i;
  }
  const std::vector<Stop> padded = AllGatherStructs(ranks_.communicator, mine);
  std::vector<Stop> stops;
  for (int rank = 0; rank < size; ++rank)
    std::copy_n(padded.begin() + rank * most, ranks_.PartsOf(rank).size(), back_inserter(stops));
  return stops;
}

void LogicalBatch::ServeSum() {
  const Tensor like = std::ranges::find(parts_, kSum, &Part::call)->tensor;
  TreeSum tree(ranks_);
  for (const Part& part : parts_) {
    if (part.call == kSum &&
        (part.tensor.shape() != like.shape() || part.tensor.options() != like.options())) {
      throw BadInput("sum_over_ranks: logical ranks disagree, with ", like.Describe(), " and ",
                     part.tensor.Describe());
    }
    tree.Add({part.samples > 0 ? part.tensor : Tensor::Zeros(like.shape(), like.options())});
  }
  const Tensor sum = tree.Finish().front();
  for (Part& part : parts_) part.tensor = sum;
}

void LogicalBatch::ServeAllGather(const std::vector<Stop>& stops) {
  const Range mine = ranks_.own_parts();
  int64_t first = 0;
  for (int64_t number = 0; number < mine.begin; ++number) first += stops[number].rows;
  std::vector<Tensor> tensors;
  for (int64_t number = mine.begin; Part& part : parts_) {
    part.own_rows = {first, first + stops[number++].rows};
    first = part.own_rows.end;
    if (part.call == kAllGather) tensors.push_back(Slice(part.tensor, 0, 0, part.own_rows.size()));
  }
  const Tensor all = ranks_.communicator.AllGather(Concatenate(tensors));
  for (Part& part : parts_) part.tensor = all;
}

}  // namespace lockstep
