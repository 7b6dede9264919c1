#ifndef LOCKSTEP_COMM_LOGICAL_TREE_SUM_H_
#define LOCKSTEP_COMM_LOGICAL_TREE_SUM_H_

#include <vector>

#include "comm/logical/logical_ranks.h"
#include "ops/tensor/tensor.h"

namespace lockstep {

// An all-reduce over logical ranks, whose bits do not depend on the real ones. The sum follows one
// binary tree over the parts' numbers: (0 + 1) + (2 + 3), and so on. A rank adds up the whole
// subtrees among its own parts. It then gets one slice of every rank's subtrees, finishes the tree
// for that slice, and gives the result to all.
class TreeSum {
 public:
  explicit TreeSum(const LogicalRanks& ranks)
      : ranks_(ranks), next_part_(ranks.own_parts().begin) {}

  // Adds the terms of this rank's next part, and leaves them unchanged. All parts give dense
  // tensors of the same shapes, on one device and of one type.
  void Add(std::vector<Tensor> terms);
  // Returns the sums over all parts. All ranks call it, once each has added all of its own.
  std::vector<Tensor> Finish();

 private:
  struct Subtree {
    Range parts;
    std::vector<Tensor> sums;
    // Whether nothing else holds the sums' memory.
    bool is_writable = false;
  };

  // Puts a subtree on the stack, and joins those that are then siblings.
  void Push(std::vector<Subtree>& stack, Subtree subtree) const;

  const LogicalRanks ranks_;
  int64_t next_part_;
  std::vector<Subtree> own_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_LOGICAL_TREE_SUM_H_
