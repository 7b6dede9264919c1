#ifndef LOCKSTEP_COMM_GRADIENTS_GRADIENT_REDUCER_H_
#define LOCKSTEP_COMM_GRADIENTS_GRADIENT_REDUCER_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "comm/gradients/bucket_compressor.h"
#include "comm/gradients/bucket_plan.h"
#include "comm/gradients/exchange_options.h"
#include "comm/gradients/parameter.h"
#include "comm/group/communicator.h"
#include "ops/autograd/tape.h"

namespace lockstep {

class OverlapQueue;

struct ReducerOptions {
  int64_t bucket_bytes = int64_t{4} << 20;
  // Sends buckets from another thread and stream during the backward pass. On a CPU that needs a
  // free core. Compressed buckets wait for the end of the pass.
  bool overlap = false;
  ExchangeOptions exchange;
};

// One rank's losses in one step, which travel in the last bucket.
struct LocalLoss {
  // The sum of this rank's losses, or undefined if it had none.
  Tensor sum;
  // The divisor of the mean is `count` plus the scalars in `counts_on_device`, which come from
  // batches with sample weights or ignored labels.
  int64_t count = 0;
  std::vector<Tensor> counts_on_device;
};

// One step's totals over all ranks, on the parameters' device. Valid until the next backward pass.
struct ReducedGradients {
  // For each parameter, the gradient of the sum of all losses: row-sparse for a table, and for a
  // CSR parameter the vector for its stored values. It covers Parameter::updated_values, and is
  // undefined for a sharded table, whose gradient TableExchange has.
  std::vector<Tensor> sums;
  // For each parameter, the number of ranks whose losses depended on it.
  Tensor reached;
  Tensor loss_sum;
  // The number of losses, or the sum of their weights, which turns the sums into means.
  Tensor loss_count;
  // If the reducer has found them already, two float64 numbers: the sum of all gradients' squares,
  // and whether a rank has met a bad index.
  Tensor norm_totals;
};

// Sums the gradients of parameters over the ranks: dense ones in buckets, and tables' by the sparse
// all-reduce. A parameter that a rank's backward pass did not reach counts as zero there, so ranks
// make the same collectives whatever their models did.
class GradientReducer {
 public:
  // All ranks pass the same parameters, none frozen, all of one type and on one device.
  GradientReducer(Communicator& communicator, std::vector<Parameter> parameters,
                  ReducerOptions options = {});
  ~GradientReducer();

  // Called by a step's last backward pass when a gradient is complete, so that full buckets can
  // leave.
  void OnGradientReady(const internal::GradientSlot& gradient);
  // Sends the remaining buckets after a step's last backward pass, and returns this rank's
  // gradients of the embedding tables. During graph capture, each send is a graph break.
  std::vector<Tensor> SendBuckets(const LocalLoss& loss);
  // Sums those tables' gradients and waits for the buckets. Only a lone rank may capture this.
  ReducedGradients Exchange(std::vector<Tensor> tables);

  // After the update: gives every rank the slices of weights that the others have updated.
  void AllGatherWeights();

  // Runs another collective of a forward or backward pass, in the same place among the buckets on
  // all ranks. All ranks make the same such calls, and reach the same parameters between them.
  void RunBetweenBuckets(std::function<void()> collective);
  // Drops the gradients of an unfinished step.
  void Reset();

  const std::vector<Parameter>& parameters() const { return parameters_; }
  // The sparse all-reduce, which describes the last step's exchanges.
  const SparseAllReduce& sparse() const { return sparse_; }
  // For each parameter, the mean gradient that top-k compression has yet to send from this rank.
  // Undefined for tables, and without top-k.
  const std::vector<Tensor>& residuals() const { return residuals_; }

 private:
  struct Bucket {
    BucketPlan plan;
    Tensor buffer;
    // How many members the backward pass may still add to.
    size_t unfinished = 0;
    // The elements whose sums each rank gets, or none if all ranks get all.
    std::vector<int64_t> cuts;
  };

  void MakeBuckets(int64_t bucket_bytes);
  void CutIntoSlices(Bucket& bucket);
  void SumBucket(const Bucket& bucket);
  void FillBucket(const Bucket& bucket, const LocalLoss& loss);
  void SendNextBucket(const LocalLoss& loss);

  Communicator& communicator_;
  std::vector<Parameter> parameters_;
  SparseAllReduce sparse_;
  std::vector<Bucket> buckets_;
  std::map<const internal::GradientSlot*, size_t> bucket_of_;
  std::optional<BucketCompressor> compressor_;
  std::vector<Tensor> residuals_;
  size_t next_bucket_ = 0;
  bool step_has_other_collectives_ = false;
  // The end of the last bucket, which holds `reached`, `loss_count` and `loss_sum`.
  Tensor totals_;
  // Scratch for summing a bucket's slices. The overlap stream must not allocate, since the
  // allocator reuses memory in the order of the compute stream.
  Tensor slice_terms_;
  // A 1 for each parameter, from which `reached` is filled.
  Tensor ones_;
  // Views of the buckets. The tables' places stay empty.
  ReducedGradients dense_;
  std::unique_ptr<OverlapQueue> overlap_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_GRADIENTS_GRADIENT_REDUCER_H_
