#ifndef LOCKSTEP_RUNTIME_TRAIN_BATCH_COLLECTIVES_H_
#define LOCKSTEP_RUNTIME_TRAIN_BATCH_COLLECTIVES_H_

#include "comm/gradients/gradient_reducer.h"
#include "runtime/data/data_loader.h"
#include "runtime/train/options.h"

namespace lockstep {

// The collectives that a loss function may make: Batch::sum_over_ranks and Batch::AllGather. They
// can be captured, as graph breaks.
//
// A rank with no sample of a batch skips the loss function, which need not cope with that, unless
// the other ranks' losses make a collective. So for such a batch, they first tell it whether they
// do.
class BatchCollectives {
 public:
  // With `runs_empty_batches`, every rank always calls the loss function.
  BatchCollectives(Communicator& communicator, GradientReducer& reducer, bool runs_empty_batches)
      : communicator_(communicator), reducer_(reducer), runs_empty_batches_(runs_empty_batches) {}

  // Whether this rank must ask the others before it knows what to do with `shard`.
  bool MustAsk(const BatchShard& shard) const { return shard.samples == 0 && !runs_empty_batches_; }

  // Calls `loss` on `batch`, which holds the tensors of `shard`, with the collectives bound to it.
  // Returns an undefined tensor if this rank skips the batch.
  Tensor CallLoss(const LossFunction& loss, Batch batch, const BatchShard& shard);

 private:
  bool AnyRankCommunicates(bool this_one_does) const;
  void TellEmptyRanks(bool communicates);
  void Sum(const Tensor& tensor);
  GatheredRows AllGather(const Tensor& mine, int64_t samples, int64_t global_samples);

  Communicator& communicator_;
  GradientReducer& reducer_;
  const bool runs_empty_batches_;
  bool empty_ranks_are_waiting_ = false;
  // Whether no batch has yet shown that the losses have a sound shape.
  bool checks_shape_ = true;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_TRAIN_BATCH_COLLECTIVES_H_
