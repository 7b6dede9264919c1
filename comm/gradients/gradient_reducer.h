#ifndef LOCKSTEP_COMM_GRADIENTS_GRADIENT_REDUCER_H_
#define LOCKSTEP_COMM_GRADIENTS_GRADIENT_REDUCER_H_

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "comm/gradients/bucket_plan.h"
#include "comm/gradients/exchange_options.h"
#include "comm/group/communicator.h"
#include "ops/autograd/tape.h"
#include "ops/tensor/tensor.h"

namespace lockstep {

class OverlapQueue;

struct ReducerOptions {
  int64_t bucket_bytes = int64_t{4} << 20;
  // Sends buckets from another thread and stream during backward. On a CPU it needs a free core.
  // Compressed buckets wait for its end.
  bool overlap = false;
  ExchangeOptions exchange;
};

// One step's totals over all ranks, on the parameters' device. Valid until the next backward pass.
struct ReducedGradients {
  // For each parameter, the gradient of the sum of all losses, in the storage that it declared.
  // For a CSR parameter, whose pattern all ranks share, the vector for its stored values.
  std::vector<Tensor> sums;
  // [parameters]: how many ranks' losses depended on each.
  Tensor reached;
  Tensor loss_sum;
  // The number of losses, apart from those of ignored labels, which turns the sums into means.
  Tensor loss_count;
};

// Runs backward passes and sums their gradients over the ranks. All ranks make the same collectives
// whatever their models did: a parameter that a rank did not reach counts as zero.
class GradientReducer {
 public:
  // All ranks pass parameters of the same shapes, with one type and device, or all get an error.
  GradientReducer(Communicator& communicator, const std::vector<Tensor>& parameters,
                  ReducerOptions options = {});
  ~GradientReducer();

  // Adds to this step's gradients, with no communication. `losses` has one element for each sample
  // or token, and is undefined when the rank has none.
  void Accumulate(Tape& tape, const Tensor& losses);

  // The step's last backward pass, and the exchange. All ranks call it.
  ReducedGradients Reduce(Tape& tape, const Tensor& losses) {
    return Exchange(Finish(tape, losses));
  }

  // Its two halves. The first may be recorded: it sends the buckets between recordings, and returns
  // this rank's gradients of the tables. The second may be recorded only by a lone rank.
  std::vector<Tensor> Finish(Tape& tape, const Tensor& losses);
  ReducedGradients Exchange(std::vector<Tensor> tables);

  // For a sum that a pass needs, as of batch statistics. All ranks make the same such calls, and
  // reach the same parameters between them. It may be recorded.
  void SumOverRanks(const Tensor& tensor);

  // Drops the passes so far: at a step's end, or after a recording that failed.
  void Forget();

  // It tells of the last step's exchanges.
  const SparseAllReduce& sparse() const { return sparse_; }

  // For each parameter, the mean gradient that top-k has yet to send from this rank. Undefined for
  // tables, and without top-k.
  const std::vector<Tensor>& residual() const { return residuals_; }

 private:
  struct Bucket {
    BucketPlan plan;
    Tensor buffer;
    // Members that backward may still add to.
    size_t unfinished = 0;
    // What top-k has yet to send.
    Tensor residual;
  };

  void RequireSameParametersOnAllRanks();
  void RequireSamePatternOnAllRanks(const Tensor& csr, size_t index);
  void SumBucket(const Bucket& bucket);
  void Backward(Tape& tape, const Tensor& losses, const Tape::LeafListener& on_leaf_done);
  void OnLeafDone(const internal::GradientSlot& leaf);
  void FillBucket(const Bucket& bucket);
  void SendNextBucket();
  Tensor Samples() const;
  void FlushResidual();
  void ExchangeTables(std::vector<Tensor> gradients);

  Communicator& communicator_;
  std::vector<Tensor> parameters_;
  ExchangeOptions exchange_;
  SparseAllReduce sparse_;
  std::vector<Bucket> buckets_;
  std::vector<Tensor> residuals_;
  std::map<const internal::GradientSlot*, size_t> bucket_of_;
  size_t next_bucket_ = 0;
  bool step_has_own_sums_ = false;

  // Undefined until the step has a loss.
  Tensor local_loss_sum_;
  int64_t local_loss_count_ = 0;
  // Those of the passes with ignored labels, which `local_loss_count_` leaves out.
  std::vector<Tensor> counts_on_device_;
  // The end of the last bucket: `reached`, `loss_count` and `loss_sum`.
  Tensor totals_;
  // For `reached`.
  Tensor ones_;
  ReducedGradients reduced_;
  std::unique_ptr<OverlapQueue> overlap_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_GRADIENTS_GRADIENT_REDUCER_H_
