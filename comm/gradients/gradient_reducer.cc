#include "comm/gradients/gradient_reducer.h"

#include <array>
#include <utility>

#include "comm/gradients/top_k.h"
#include "comm/group/collective_checker.h"
#include "comm/group/overlap_queue.h"
#include "comm/group/plain_collectives.h"
#include "comm/sparse/slices.h"
#include "ops/autograd/gradient_slot.h"
#include "ops/device/graph.h"
#include "ops/device/timeline.h"
#include "ops/elementwise/elementwise.h"
#include "ops/loss/loss_count.h"
#include "ops/pattern/structure.h"
#include "ops/reduce/reduce.h"
#include "ops/sparse/sparse.h"
#include "ops/tensor/in_place.h"
#include "ops/tensor/launch.h"
#include "ops/tensor/open_tape.h"
#include "ops/tensor/row_merge.h"
#include "ops/tensor/tensor_state.h"

namespace lockstep {
namespace {

using internal::IsTable;

internal::GradientSlot& SlotOf(const Tensor& parameter) { return *parameter.state().slot; }

Tensor RowSparseGradient(const Tensor& table) {
  const Tensor gradient = table.gradient();

  // A table that was also used whole, as by a tied softmax, has had all of its rows touched.
  return gradient.storage() == Storage::kDense ? WithAllRows(gradient) : gradient;
}

}  // namespace

GradientReducer::GradientReducer(Communicator& communicator, const std::vector<Tensor>& parameters,
                                 ReducerOptions options)
    : communicator_(communicator),
      exchange_(options.exchange),
      sparse_(communicator,
              {exchange_.sparse_algorithm, exchange_.compression == Compression::kBfloat16}) {
  if (!(exchange_.topk_fraction > 0 && exchange_.topk_fraction <= 1))
    throw BadInput("topk_fraction must be above 0 and at most 1, not ", exchange_.topk_fraction);
  const bool has_residuals = exchange_.compression == Compression::kTopK;
  if (communicator.size() == 1) exchange_.compression = Compression::kNone;
  std::ranges::transform(parameters, std::back_inserter(parameters_), internal::ValuesOf);
  if (parameters_.empty()) throw BadInput("the model has no parameters to train");
  const TensorOptions like = parameters_.front().options();
  std::vector<int64_t> sizes;
  for (const Tensor& parameter : parameters_) {
    RequireAlike("the model's parameters", parameters_.front(), parameter);
    if (!parameter.requires_gradient() || !SlotOf(parameter).is_leaf()) {
      throw BadInput("parameter ", parameter.Describe(), " is not a leaf; see RequireGradient");
    }
    sizes.push_back(IsTable(parameter) ? -1 : parameter.elements());
  }
  RequireSameParametersOnAllRanks();
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (parameters[i].storage() == Storage::kCsr) RequireSamePatternOnAllRanks(parameters[i], i);
  }

  const int64_t count = std::ssize(parameters_);
  const auto plans = PlanBuckets(
      sizes, DivideRoundingUp(options.bucket_bytes, static_cast<int64_t>(SizeOf(like.dtype))));
  reduced_.sums.resize(count);
  residuals_.resize(count);
  for (const BucketPlan& plan : plans) {
    const bool is_last = &plan == &plans.back();
    const Tensor buffer = Tensor::Zeros({plan.elements + (is_last ? count + 2 : 0)}, like);
    const Tensor residual = has_residuals ? Tensor::Zeros({plan.elements}, like) : Tensor();
    for (const auto [index, offset] : plan.members) {
      if (has_residuals) residuals_[index] = residual.View(parameters_[index].shape(), offset);
      reduced_.sums[index] = buffer.View(parameters_[index].shape(), offset);
      SlotOf(parameters_[index]).KeepIn(reduced_.sums[index]);
      bucket_of_[&SlotOf(parameters_[index])] = buckets_.size();
    }
    buckets_.push_back({.plan = plan, .buffer = buffer, .residual = residual});
  }
  totals_ = buckets_.back().buffer.View({count + 2}, plans.back().elements);
  reduced_.reached = totals_.View({count});
  reduced_.loss_count = totals_.View({}, count);
  reduced_.loss_sum = totals_.View({}, count + 1);
  ones_ = Tensor::Full({count}, 1, like);
  if (options.overlap && communicator_.size() > 1 && exchange_.compression == Compression::kNone)
    overlap_ = std::make_unique<OverlapQueue>(like.device);
}

GradientReducer::~GradientReducer() {
  overlap_ = nullptr;
  for (const Tensor& parameter : parameters_) SlotOf(parameter).KeepIn({});
}

void GradientReducer::RequireSameParametersOnAllRanks() {
  const auto counts = AllGatherStructs<int64_t>(communicator_, {std::ssize(parameters_)});
  for (int rank = 1; rank < communicator_.size(); ++rank) {
    if (counts[rank] != counts[0]) {
      throw BadInput("rank 0 has ", counts[0], " parameters and rank ", rank, " has ", counts[rank],
                     "; all ranks must build the same model");
    }
  }
  using Outline = std::array<int64_t, 3>;
  std::vector<Outline> mine;
  mine.reserve(parameters_.size());
  for (const Tensor& parameter : parameters_) {
    mine.push_back({parameter.elements(), parameter.rank() > 0 ? parameter.size(0) : 1,
                    IsTable(parameter) ? 1 : 0});
  }
  const std::vector<Outline> all = AllGatherStructs<Outline>(communicator_, mine);
  for (size_t i = 0; i < all.size(); ++i) {
    if (all[i] != all[i % mine.size()]) {
      throw BadInput("parameter number ", i % mine.size(),
                     " differs in shape or storage between ranks 0 and ", i / mine.size(),
                     "; all ranks must build the same model");
    }
  }
}

void GradientReducer::RequireSamePatternOnAllRanks(const Tensor& csr, size_t index) {
  const Tensor mine = PositionsOf(csr).To(Device::kCpu);
  const Tensor first = mine.Clone();
  communicator_.Broadcast(first);
  const bool differs = mine.ToVector<int64_t>() != first.ToVector<int64_t>();
  const std::vector<int64_t> verdicts = AllGatherStructs<int64_t>(communicator_, {differs ? 1 : 0});
  if (const auto other = std::ranges::find(verdicts, 1); other != verdicts.end()) {
    throw BadInput("CSR parameter number ", index, " stores other entries on rank ",
                   other - verdicts.begin(),
                   " than on rank 0; all ranks must build the same model");
  }
}

void GradientReducer::Accumulate(Tape& tape, const Tensor& losses) { Backward(tape, losses, {}); }

std::vector<Tensor> GradientReducer::Finish(Tape& tape, const Tensor& losses) {
  next_bucket_ = 0;
  for (Bucket& bucket : buckets_) bucket.unfinished = bucket.plan.members.size();
  Backward(tape, losses, [this](const internal::GradientSlot& leaf) { OnLeafDone(leaf); });

  while (next_bucket_ < buckets_.size()) SendNextBucket();
  std::vector<Tensor> tables;
  for (const Tensor& parameter : parameters_) {
    if (IsTable(parameter)) tables.push_back(RowSparseGradient(parameter));
  }
  Forget();
  return tables;
}

ReducedGradients GradientReducer::Exchange(std::vector<Tensor> tables) {
  if (communicator_.size() > 1) Timeline::Begin(Task::kExchange);
  if (overlap_) overlap_->Join();
  if (exchange_.compression != Compression::kTopK) FlushResidual();
  ExchangeTables(std::move(tables));
  return reduced_;
}

void GradientReducer::SumOverRanks(const Tensor& tensor) {
  internal::RequireNoGradient("sum_over_ranks", tensor);
  if (communicator_.size() == 1) return;
  step_has_own_sums_ = true;
  GraphBreak([this, tensor] {
    Timeline::During(Task::kStatistics, [&] {
      if (overlap_) overlap_->Join();
      communicator_.AllReduce(tensor);
    });
  });
}

void GradientReducer::Forget() {
  for (const Tensor& parameter : parameters_) parameter.ClearGradient();
  local_loss_sum_ = {};
  local_loss_count_ = 0;
  counts_on_device_.clear();
  step_has_own_sums_ = false;
}

void GradientReducer::Backward(Tape& tape, const Tensor& losses,
                               const Tape::LeafListener& on_leaf_done) {
  // The last step's rows go back to the pool before this step's are made.
  for (Tensor& sum : reduced_.sums) {
    if (sum.defined() && sum.storage() == Storage::kRowSparse) sum = {};
  }
  if (!losses.defined()) return;
  RequireAlike("the losses and the parameters", losses, parameters_.front());
  const Tensor sum = Sum(losses.Detach());
  local_loss_sum_ = local_loss_sum_.defined() ? local_loss_sum_ + sum : sum;
  Timeline::Begin(Task::kBackward);
  const LossCount count(losses.elements());
  tape.Backward(losses, on_leaf_done);
  if (const Tensor counted = count.counted(); counted.defined()) {
    counts_on_device_.push_back(Converted(counted, losses.dtype()).To(losses.device()));
  } else {
    local_loss_count_ += losses.elements();
  }
}

// Buckets leave in one order on all ranks. The last waits for the totals, and so for the pass's
// end.
void GradientReducer::OnLeafDone(const internal::GradientSlot& leaf) {
  const auto found = bucket_of_.find(&leaf);
  // Among other collectives, a rank with no overlap must keep the order of one that has it.
  const bool sends_early =
      overlap_ || (step_has_own_sums_ && exchange_.compression == Compression::kNone);
  if (found == bucket_of_.end() || !sends_early) return;
  --buckets_[found->second].unfinished;
  while (next_bucket_ + 1 < buckets_.size() && buckets_[next_bucket_].unfinished == 0)
    SendNextBucket();
}

void GradientReducer::FillBucket(const Bucket& bucket) {
  std::vector<Tensor> to;
  std::vector<Tensor> from;
  const auto copy_or_zero = [&](const Tensor& home, const Tensor& value) {
    if (value.defined() && value.bytes() == home.bytes()) return;
    to.push_back(home);
    from.push_back(value.defined() ? value : home.View({0}));
  };
  for (const auto [index, offset] : bucket.plan.members)
    copy_or_zero(reduced_.sums[index], SlotOf(parameters_[index]).MoveHome());
  if (&bucket != &buckets_.back()) return CopyAll(to, from);

  copy_or_zero(reduced_.reached, ones_);
  copy_or_zero(reduced_.loss_sum, local_loss_sum_);
  CopyAll(to, from);
  for (int64_t i = 0; i < std::ssize(parameters_); ++i) {
    if (!SlotOf(parameters_[i]).reached()) Fill(reduced_.reached.View({}, i), 0);
  }
  Fill(reduced_.loss_count, static_cast<double>(local_loss_count_));
  for (const Tensor& count : counts_on_device_) AddInto(reduced_.loss_count, count);
}

void GradientReducer::SendNextBucket() {
  const Bucket& bucket = buckets_[next_bucket_++];
  FillBucket(bucket);
  if (communicator_.size() == 1) return;
  GraphBreak([this, &bucket] {
    const auto send = [this, &bucket] { SumBucket(bucket); };
    if (overlap_) return overlap_->Submit(Timeline::Aside(Task::kBucket, send));
    Timeline::During(Task::kBucket, send);
  });
}

void GradientReducer::SumBucket(const Bucket& bucket) {
  if (exchange_.compression == Compression::kNone) return communicator_.AllReduce(bucket.buffer);
  // Counts must stay exact.
  if (&bucket == &buckets_.back()) communicator_.AllReduce(totals_);
  // Top-k sends its part along with the tables.
  if (exchange_.compression == Compression::kTopK) return;
  // The ranks have the same buckets, so all that they must compare is that they have come this far.
  if (&bucket != &buckets_.back()) communicator_.Barrier();
  communicator_.checker().WithoutComparing([&] {
    Wire wire(communicator_, totals_.device(), /*bfloat16=*/true);
    AllReduceOver(wire, bucket.buffer.View({bucket.plan.elements}));
  });
}

// What is owed is kept as a mean, since a later step may have far fewer samples to divide it by.
Tensor GradientReducer::Samples() const {
  return Maximum(reduced_.loss_count, ScalarLike(totals_, 1));
}

// One rank holds nothing back, and pays what a checkpoint from several still owed.
void GradientReducer::FlushResidual() {
  for (const Bucket& bucket : buckets_) {
    if (!bucket.residual.defined()) continue;
    AddInto(bucket.buffer.View(bucket.residual.shape()), bucket.residual * Samples());
    Fill(bucket.residual, 0);
  }
}

void GradientReducer::ExchangeTables(std::vector<Tensor> gradients) {
  const bool is_top_k = exchange_.compression == Compression::kTopK;
  if (is_top_k) {
    for (const Bucket& bucket : buckets_) {
      gradients.push_back(TakeLargest(bucket.buffer.View(bucket.residual.shape()) / Samples(),
                                      bucket.residual, exchange_.topk_fraction));
    }
  }
  const std::vector<Tensor> sums = sparse_(gradients);
  auto sum = sums.begin();
  for (size_t i = 0; i < parameters_.size(); ++i) {
    if (IsTable(parameters_[i])) reduced_.sums[i] = *sum++;
  }
  if (!is_top_k) return;
  for (const Bucket& bucket : buckets_)
    bucket.buffer.View({bucket.plan.elements, 1}).CopyFrom(ToDense(*sum++) * Samples());
}

}  // namespace lockstep
