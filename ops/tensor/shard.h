// A sharded tensor is one of which each rank holds a part: an embedding table, or optimizer state.
// The engine only reads these records. comm/sharded moves the data.

#ifndef LOCKSTEP_OPS_TENSOR_SHARD_H_
#define LOCKSTEP_OPS_TENSOR_SHARD_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "ops/base/range.h"
#include "ops/primitives/shard_map.h"
#include "ops/tensor/tensor.h"

namespace lockstep::internal {

// How a tensor's units are shared out. A table's units are its rows, which `map` places. If `cuts`
// is not empty the units are single elements, and rank r has those from cuts[r] to cuts[r + 1] - 1.
struct ShardLayout {
  int rank = 0;
  ShardMap map;
  std::vector<int64_t> cuts;
  // For a view of some of a table's rows: the id of the first in the whole table.
  int64_t first_row = 0;

  // Where a rank keeps its share of some units, among its own.
  Range LocalRange(int owner, Range units) const;
  int64_t UnitAt(int owner, int64_t local_unit) const;
};

// The distinct ids of one batch, whose rows this rank has fetched.
struct FetchedIds {
  struct Feature {
    Tensor ids;
    // For each id, the position of its row among those fetched.
    Tensor slots;
  };
  std::vector<Feature> features;
  // For each fetched row, its owner x ShardMap::local_rows + its local row, in ascending order.
  Tensor keys;
  Tensor count;
};

// What operators read in place of a sharded table during one batch. Gradients collect in its
// leaves, which are `rows`, or else `sums` and `scores`.
struct FetchedTable {
  std::shared_ptr<const FetchedIds> ids;
  Tensor rows;

  // After a pooled exchange: the CSR matrix of bags, and its product with the table. For a
  // factorization machine's factors, `scores` is that of FactorizationTerms.
  Tensor bags;
  Tensor sums;
  Tensor scores;
};

struct Shard {
  ShardLayout layout;
  // This rank's units.
  Tensor local;

  // The parameter's name, for messages.
  std::string name;
  // A table's EmbeddingOptions::features and pooled.
  std::vector<std::string> features;
  // For each of the features, the rows that its ids from 0 stand for.
  std::vector<Range> feature_rows;
  bool may_pool = false;
  // For the factors of a factorization machine, its linear table, which is pooled along with them.
  Tensor linear;
  // Set while a batch's loss function may read the table.
  std::shared_ptr<const FetchedTable> fetched;

  // Only inside OnRankZero: these copy a range of units from and to their owners, on the CPU.
  std::function<Tensor(Range)> read;
  std::function<void(Range, const Tensor&)> write;
};

// A tensor with the whole shape and no memory, which stands for the parts of all ranks.
Tensor MakeSharded(const Shape& shape, std::shared_ptr<Shard> shard);
// Null unless the tensor is sharded.
const std::shared_ptr<Shard>& ShardIn(const Tensor& tensor);
// This rank's part of a sharded tensor, and otherwise StoredValues.
const Tensor& LocalValues(const Tensor& tensor);

// A view of some rows of a dense or row-sharded tensor, to save or load. It has no gradient.
Tensor ViewOfRows(const Tensor& tensor, Range rows);

// A sharded tensor's units on all ranks, and the elements in each.
int64_t UnitCount(const Tensor& sharded);
int64_t UnitSize(const Tensor& sharded);

}  // namespace lockstep::internal

#endif  // LOCKSTEP_OPS_TENSOR_SHARD_H_
