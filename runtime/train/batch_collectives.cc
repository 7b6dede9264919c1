#include "runtime/train/batch_collectives.h"

#include <algorithm>
#include <memory>
#include <numeric>
#include <utility>

#include "comm/group/plain_collectives.h"
#include "ops/autograd/tape.h"
#include "ops/device/graph.h"
#include "ops/sparse/sparse.h"
#include "ops/tensor/in_place.h"
#include "ops/tensor/open_tape.h"
#include "runtime/train/loss_shape.h"

namespace lockstep {

Tensor BatchCollectives::CallLoss(const LossFunction& loss, Batch batch, const BatchShard& shard) {
  if (MustAsk(shard) && !AnyRankCommunicates(/*this_one_does=*/false)) return {};
  empty_ranks_are_waiting_ =
      !runs_empty_batches_ && shard.samples > 0 && shard.global_samples < communicator_.size();
  batch.sum_over_ranks = [this](const Tensor& tensor) { Sum(tensor); };
  batch.gather_over_ranks = [this, samples = shard.samples, global = shard.global_samples](
                                const Tensor& mine) { return AllGather(mine, samples, global); };
  Tensor losses = loss(batch);
  RequireALossForEachSample(losses);
  if (checks_shape_ && !IsCapturing())
    checks_shape_ = !CheckShapeOfLosses(losses.shape(), batch, shard.samples);
  TellEmptyRanks(/*communicates=*/false);
  return losses;
}

bool BatchCollectives::AnyRankCommunicates(bool this_one_does) const {
  return IsTrueOnAnyRank(communicator_, this_one_does);
}

void BatchCollectives::TellEmptyRanks(bool communicates) {
  if (std::exchange(empty_ranks_are_waiting_, false))
    GraphBreak([this, communicates] { AnyRankCommunicates(communicates); });
}

void BatchCollectives::Sum(const Tensor& tensor) {
  internal::RequireNoGradient("sum_over_ranks", tensor);
  if (communicator_.size() == 1) return;
  TellEmptyRanks(/*communicates=*/true);
  reducer_.RunBetweenBuckets([this, tensor] { communicator_.AllReduce(tensor); });
}

GatheredRows BatchCollectives::AllGather(const Tensor& mine, int64_t samples,
                                         int64_t global_samples) {
  // A loss over gathered rows may well have an element for each pair of samples.
  checks_shape_ = false;
  if (communicator_.size() == 1) return {mine, Iota(mine.size(0), mine.device())};
  TellEmptyRanks(/*communicates=*/true);

  // The collectives run again at each replay, when the ranks' shares may be others.
  struct Gathering {
    Tensor all;
    std::vector<int64_t> rows_of_each_rank;
  };
  const auto gathering = std::make_shared<Gathering>();
  if (IsCapturing()) {
    // A graph needs the result's size, which is known only with a row for each sample.
    if (mine.size(0) != samples)
      RequireNotCapturing("Batch::AllGather of other rows than one for each sample");
    gathering->all = Tensor::Empty(mine.shape().With(0, global_samples), mine.options());
  }
  const Tensor own = Tensor::Empty({mine.size(0)}, {DType::kInt64, mine.device()});
  reducer_.RunBetweenBuckets([this, gathering, own, part = mine.Detach()] {
    auto& [all, rows] = *gathering;
    rows = AllGatherStructs<int64_t>(communicator_, {part.size(0)});
    const Tensor gathered = communicator_.AllGather(part);
    all.defined() ? all.CopyFrom(gathered) : void(all = gathered);
    const int64_t first = std::reduce(rows.begin(), rows.begin() + communicator_.rank());
    own.CopyFrom(Iota(all.size(0), own.device()).View(own.shape(), first));
  });

  const auto backward = [this, gathering, shape = mine.shape()](const Tensor& gradient) {
    const Tensor dy = gradient.storage() == Storage::kDense ? gradient : ToDense(gradient);
    const Tensor dx = Tensor::Empty(shape, dy.options());
    reducer_.RunBetweenBuckets([this, gathering, dy, dx] {
      dx.CopyFrom(communicator_.ReduceScatter(dy, gathering->rows_of_each_rank));
    });
    return dx;
  };
  return {Record(gathering->all.Detach(), {{mine, backward}}), own};
}

}  // namespace lockstep
