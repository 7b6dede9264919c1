#include "comm/gradients/bucket_compressor.h"

#include <utility>

#include "comm/gradients/top_k.h"
#include "comm/group/collective_checker.h"
#include "comm/sparse/slices.h"
#include "ops/elementwise/elementwise.h"
#include "ops/sparse/sparse.h"
#include "ops/tensor/in_place.h"

namespace lockstep {

BucketCompressor::BucketCompressor(Communicator& communicator, const ExchangeOptions& options,
                                   std::vector<Tensor> buckets, Tensor totals, Tensor loss_count)
    : communicator_(communicator),
      options_(options),
      buckets_(std::move(buckets)),
      totals_(std::move(totals)),
      loss_count_(std::move(loss_count)) {
  if (options.compression != Compression::kTopK) return;
  for (const Tensor& bucket : buckets_)
    residuals_.push_back(Tensor::Zeros(bucket.shape(), bucket.options()));
}

void BucketCompressor::Send(size_t bucket) const {
  const bool is_last = bucket + 1 == buckets_.size();
  if (is_last) communicator_.AllReduce(totals_);
  if (options_.compression == Compression::kTopK) return;
  // The ranks have the same buckets, so all that they must compare is that they have come this far.
  if (!is_last) communicator_.Barrier();
  communicator_.checker().WithoutComparing([&] {
    Wire wire(communicator_, totals_.device(), /*bfloat16=*/true);
    AllReduceOver(wire, buckets_[bucket]);
  });
}

std::vector<Tensor> BucketCompressor::Select() const {
  std::vector<Tensor> largest;
  for (size_t i = 0; i < residuals_.size(); ++i) {
    if (communicator_.size() > 1) {
      largest.push_back(
          TakeLargest(buckets_[i] / Samples(), residuals_[i], options_.topk_fraction));
      continue;
    }
    // A lone rank holds nothing back, but flushes the residuals of a checkpoint from several.
    AddInto(buckets_[i], residuals_[i] * Samples());
    Fill(residuals_[i], 0);
  }
  return largest;
}

void BucketCompressor::Apply(std::span<const Tensor> sums) const {
  for (size_t i = 0; i < sums.size(); ++i)
    buckets_[i].View(sums[i].shape()).CopyFrom(ToDense(sums[i]) * Samples());
}

// A residual is kept as a mean, since a later step may have far fewer samples to divide it by.
Tensor BucketCompressor::Samples() const { return Maximum(loss_count_, ScalarLike(totals_, 1)); }

}  // namespace lockstep
