#ifndef LOCKSTEP_COMM_LOGICAL_ORDERED_REDUCER_H_
#define LOCKSTEP_COMM_LOGICAL_ORDERED_REDUCER_H_

#include <optional>
#include <vector>

#include "comm/gradients/gradient_reducer.h"
#include "comm/logical/logical_ranks.h"
#include "comm/logical/ordered_rows.h"
#include "comm/logical/tree_sum.h"

namespace lockstep {

// Sums one step's gradients over logical ranks, with bits that depend on neither the real ranks nor
// the tables' layout. Each batch is summed over all its parts, and then added to those before it.
class OrderedReducer {
 public:
  OrderedReducer(const LogicalRanks& ranks, const std::vector<Parameter>& parameters);

  // The leaves in which the parameters' gradients collect. A sharded table's is its fetched rows.
  std::vector<Tensor> Leaves() const;
  // Takes the gradients out of the leaves, as those of this rank's next part.
  void AddPart(const LocalLoss& loss);
  // All ranks call it once they have added their parts of a batch, whose rows are still fetched.
  void EndBatch();
  // All ranks call it after the step's last batch.
  ReducedGradients Finish();

 private:
  const LogicalRanks ranks_;
  const std::vector<Parameter>& parameters_;
  // The terms of this batch. The tree has the dense gradients, and then the totals: `reached`,
  // `loss_count` and `loss_sum`.
  std::optional<TreeSum> tree_;
  std::vector<TableTerms> tables_;
  // The sums of the batches so far.
  std::vector<Tensor> dense_sums_;
  std::vector<std::vector<Tensor>> table_sums_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_LOGICAL_ORDERED_REDUCER_H_
