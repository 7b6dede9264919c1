#include "comm/gradients/gradient_reducer.h"

#include <algorithm>
#include <utility>

#include "comm/group/overlap_queue.h"
#include "comm/sparse/slices.h"
#include "ops/autograd/gradient_slot.h"
#include "ops/device/graph.h"
#include "ops/device/timeline.h"
#include "ops/tensor/in_place.h"
#include "ops/tensor/launch.h"
#include "ops/tensor/row_merge.h"

namespace lockstep {
namespace {

using internal::SlotOf;

Tensor RowSparseGradient(const Tensor& table) {
  const Tensor gradient = table.gradient();
  // A table that was also used whole, as by a tied softmax, has had all of its rows touched.
  return gradient.storage() == Storage::kDense ? WithAllRows(gradient) : gradient;
}

}  // namespace

GradientReducer::GradientReducer(Communicator& communicator, std::vector<Parameter> parameters,
                                 ReducerOptions options)
    : communicator_(communicator),
      parameters_(std::move(parameters)),
      sparse_(communicator, {options.exchange.sparse_algorithm,
                             options.exchange.compression == Compression::kBfloat16}),
      residuals_(parameters_.size()) {
  MakeBuckets(options.bucket_bytes);
  if (options.exchange.shard_optimizer == true && communicator.size() > 1) {
    int64_t largest = 0;
    for (Bucket& bucket : buckets_) {
      CutIntoSlices(bucket);
      largest = std::max(largest, bucket.plan.elements);
    }
    slice_terms_ = Tensor::Empty({largest + communicator.size()}, totals_.options());
  }
  if (options.exchange.compression != Compression::kNone) {
    std::vector<Tensor> gradients;
    gradients.reserve(buckets_.size());
    for (const Bucket& bucket : buckets_)
      gradients.push_back(bucket.buffer.View({bucket.plan.elements}));
    const BucketCompressor& compressor =
        compressor_.emplace(communicator, options.exchange, gradients, totals_, dense_.loss_count);
    for (size_t i = 0; i < compressor.residuals().size(); ++i) {
      for (const auto [index, offset] : buckets_[i].plan.members)
        residuals_[index] = compressor.residuals()[i].View(dense_.sums[index].shape(), offset);
    }
  } else if (options.overlap && communicator_.size() > 1) {
    overlap_ = std::make_unique<OverlapQueue>(totals_.device());
  }
  Reset();
}

GradientReducer::~GradientReducer() {
  overlap_ = nullptr;
  for (const Parameter& parameter : parameters_) SlotOf(parameter.tensor).KeepIn({});
}

void GradientReducer::MakeBuckets(int64_t bucket_bytes) {
  const Tensor& first = parameters_.at(0).values();
  std::vector<int64_t> sizes;
  for (const Parameter& parameter : parameters_) {
    RequireAlike("the model's parameters", first, parameter.values());
    sizes.push_back(parameter.is_table ? -1 : parameter.values().elements());
  }
  const int64_t count = std::ssize(parameters_);
  const std::vector<BucketPlan> plans = PlanBuckets(
      sizes, DivideRoundingUp(bucket_bytes, static_cast<int64_t>(SizeOf(first.dtype()))));
  dense_.sums.resize(count);
  for (const BucketPlan& plan : plans) {
    const bool is_last = &plan == &plans.back();
    const Tensor buffer =
        Tensor::Zeros({plan.elements + (is_last ? count + 2 : 0)}, first.options());
    for (const auto [index, offset] : plan.members) {
      internal::GradientSlot& slot = SlotOf(parameters_[index].tensor);
      dense_.sums[index] = buffer.View(parameters_[index].values().shape(), offset);
      slot.KeepIn(dense_.sums[index]);
      bucket_of_[&slot] = buckets_.size();
    }
    buckets_.push_back({.plan = plan, .buffer = buffer});
  }
  totals_ = buckets_.back().buffer.View({count + 2}, plans.back().elements);
  dense_.reached = totals_.View({count});
  dense_.loss_count = totals_.View({}, count);
  dense_.loss_sum = totals_.View({}, count + 1);
  ones_ = Tensor::Full({count}, 1, first.options());
}

void GradientReducer::CutIntoSlices(Bucket& bucket) {
  bucket.cuts = EqualCuts(bucket.plan.elements, communicator_.size());
  for (const auto [index, offset] : bucket.plan.members) {
    Parameter& parameter = parameters_[index];
    internal::ShardLayout& slices = parameter.slices.emplace(communicator_.rank());
    for (const int64_t cut : bucket.cuts)
      slices.cuts.push_back(std::clamp<int64_t>(cut - offset, 0, parameter.values().elements()));
  }
}

// Buckets leave in one order on all ranks. The last carries the loss, so it waits for the pass's
// end.
void GradientReducer::OnGradientReady(const internal::GradientSlot& gradient) {
  const auto found = bucket_of_.find(&gradient);
  // Among other collectives, a rank with no overlap must keep the order of one that has it.
  const bool sends_early = overlap_ || (step_has_other_collectives_ && !compressor_.has_value());
  if (found == bucket_of_.end() || !sends_early) return;
  --buckets_[found->second].unfinished;
  while (next_bucket_ + 1 < buckets_.size() && buckets_[next_bucket_].unfinished == 0)
    SendNextBucket({});
}

std::vector<Tensor> GradientReducer::SendBuckets(const LocalLoss& loss) {
  while (next_bucket_ < buckets_.size()) SendNextBucket(loss);
  std::vector<Tensor> tables;
  for (const Parameter& parameter : parameters_) {
    if (parameter.is_table && !parameter.is_sharded())
      tables.push_back(RowSparseGradient(parameter.tensor));
  }
  Reset();
  return tables;
}

ReducedGradients GradientReducer::Exchange(std::vector<Tensor> tables) {
  if (communicator_.size() > 1) Timeline::Begin(Task::kExchange);
  if (overlap_) overlap_->Join();
  if (compressor_.has_value()) std::ranges::copy(compressor_->Select(), std::back_inserter(tables));
  const std::vector<Tensor> sums = sparse_(tables);
  ReducedGradients reduced = dense_;
  auto sum = sums.begin();
  for (size_t i = 0; i < parameters_.size(); ++i) {
    const Parameter& parameter = parameters_[i];
    if (parameter.is_table && !parameter.is_sharded()) reduced.sums[i] = *sum++;
    reduced.sums[i] = parameter.UpdatedPartOf(reduced.sums[i]);
  }
  if (compressor_.has_value()) compressor_->Apply({sum, sums.end()});
  return reduced;
}

void GradientReducer::AllGatherWeights() {
  std::vector<Message> sends;
  std::vector<Message> receives;
  for (const Parameter& parameter : parameters_) {
    if (!parameter.slices.has_value()) continue;
    const std::vector<int64_t>& cuts = parameter.slices->cuts;
    const Tensor mine = parameter.updated_values();
    for (int peer = 0; peer < communicator_.size(); ++peer) {
      if (peer == communicator_.rank()) continue;
      const int64_t size = cuts[peer + 1] - cuts[peer];
      if (mine.elements() > 0) sends.push_back({peer, mine});
      if (size > 0)
        receives.push_back({peer, internal::Alias(parameter.values(), {size}, cuts[peer])});
    }
  }
  if (buckets_.front().cuts.empty()) return;
  Timeline::During(Task::kExchange, [&] {
    communicator_.AllToAll(totals_.device(), std::move(sends), std::move(receives));
  });
}

void GradientReducer::RunBetweenBuckets(std::function<void()> collective) {
  step_has_other_collectives_ = true;
  GraphBreak([this, collective = std::move(collective)] {
    Timeline::During(Task::kStatistics, [&] {
      if (overlap_) overlap_->Join();
      collective();
    });
  });
}

void GradientReducer::Reset() {
  for (const Parameter& parameter : parameters_) SlotOf(parameter.tensor).Clear();
  for (Bucket& bucket : buckets_) bucket.unfinished = bucket.plan.members.size();
  next_bucket_ = 0;
  step_has_other_collectives_ = false;
}

void GradientReducer::FillBucket(const Bucket& bucket, const LocalLoss& loss) {
  std::vector<Tensor> to;
  std::vector<Tensor> from;
  const auto copy_or_zero = [&](const Tensor& home, const Tensor& value) {
    if (value.defined() && value.bytes() == home.bytes()) return;
    to.push_back(home);
    from.push_back(value.defined() ? value : home.View({0}));
  };
  for (const auto [index, offset] : bucket.plan.members)
    copy_or_zero(dense_.sums[index], SlotOf(parameters_[index].tensor).MoveHome());
  if (&bucket != &buckets_.back()) return CopyAll(to, from);

  copy_or_zero(dense_.reached, ones_);
  copy_or_zero(dense_.loss_sum, loss.sum);
  CopyAll(to, from);
  for (int64_t i = 0; i < std::ssize(parameters_); ++i) {
    if (!SlotOf(parameters_[i].tensor).reached()) Fill(dense_.reached.View({}, i), 0);
  }
  Fill(dense_.loss_count, static_cast<double>(loss.count));
  for (const Tensor& count : loss.counts_on_device) AddInto(dense_.loss_count, count);
}

void GradientReducer::SumBucket(const Bucket& bucket) {
  if (bucket.cuts.empty()) return communicator_.AllReduce(bucket.buffer);
  std::vector<int64_t> sizes(communicator_.size());
  for (size_t rank = 0; rank < sizes.size(); ++rank)
    sizes[rank] = bucket.cuts[rank + 1] - bucket.cuts[rank];
  const int rank = communicator_.rank();
  communicator_.ReduceScatterInto(bucket.buffer.View({sizes[rank]}, bucket.cuts[rank]),
                                  bucket.buffer.View({bucket.plan.elements}), sizes, slice_terms_);
  if (&bucket == &buckets_.back()) communicator_.AllReduce(totals_);
}

void GradientReducer::SendNextBucket(const LocalLoss& loss) {
  const size_t index = next_bucket_++;
  FillBucket(buckets_[index], loss);
  if (communicator_.size() == 1) return;
  GraphBreak([this, index] {
    const auto send = [this, index] {
      compressor_.has_value() ? compressor_->Send(index) : SumBucket(buckets_[index]);
    };
    if (overlap_) return overlap_->Submit(Timeline::Aside(Task::kBucket, send));
    Timeline::During(Task::kBucket, send);
  });
}

}  // namespace lockstep
