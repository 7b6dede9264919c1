#ifndef LOCKSTEP_COMM_GRADIENTS_BUCKET_COMPRESSOR_H_
#define LOCKSTEP_COMM_GRADIENTS_BUCKET_COMPRESSOR_H_

#include <span>
#include <vector>

#include "comm/gradients/exchange_options.h"
#include "comm/group/communicator.h"

namespace lockstep {

// Sums buckets of dense gradients over the ranks in fewer bytes: as bfloat16, or by sending only
// their largest elements (top-k) and keeping the rest as a residual for later steps.
class BucketCompressor {
 public:
  // `totals` follows the last bucket and always travels exactly. `loss_count` is a view of it.
  BucketCompressor(Communicator& communicator, const ExchangeOptions& options,
                   std::vector<Tensor> buckets, Tensor totals, Tensor loss_count);

  // Takes the place of the all-reduce of one bucket. With top-k, only the totals travel here.
  void Send(size_t bucket) const;
  // With top-k, returns each bucket's largest elements as a row-sparse matrix, for the caller to
  // sum over the ranks and give to Apply. Otherwise returns nothing.
  std::vector<Tensor> Select() const;
  void Apply(std::span<const Tensor> sums) const;

  // With top-k, the mean gradient that this rank has yet to send of each bucket. Otherwise empty.
  const std::vector<Tensor>& residuals() const { return residuals_; }

 private:
  Tensor Samples() const;

  Communicator& communicator_;
  ExchangeOptions options_;
  std::vector<Tensor> buckets_;
  Tensor totals_;
  Tensor loss_count_;
  std::vector<Tensor> residuals_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_GRADIENTS_BUCKET_COMPRESSOR_H_
