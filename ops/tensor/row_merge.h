// Sums rows that have the same id, like PyTorch's coalesce(). One stable sort gives every sum a
// fixed order. Nothing here is recorded on the tape, reads from the device, or takes time in
// proportion to an embedding table's size.

#ifndef LOCKSTEP_OPS_TENSOR_ROW_MERGE_H_
#define LOCKSTEP_OPS_TENSOR_ROW_MERGE_H_

#include <cstdint>
#include <vector>

#include "ops/primitives/arguments.h"
#include "ops/primitives/groups.h"
#include "ops/tensor/tensor.h"
#include "ops/tensor/tensor_state.h"

namespace lockstep {

// Groups the first `count` of `ids` by value, leaving out any that are outside [0, limit). If `ids`
// is a few ascending lists joined together, passing their number makes the grouping faster.
internal::IdGroups GroupIds(const Tensor& ids, Count count, int64_t limit, int ascending_lists = 0);

// Returns the row-sparse [limit, width] matrix that holds, for each group, the sum of its members'
// rows in `rows` [ids, width].
Tensor SumGroups(const internal::IdGroups& groups, const Tensor& rows, int64_t limit);

// The matrix `rows`, except that its rows from `patch_begin` are read from `patch`, which saves
// copying them in.
struct PatchedRows {
  Tensor rows;
  Tensor patch;
  int64_t patch_begin = 0;
};

// Writes the sum of each group's rows to `sums`, which must have a row for every group. It adds
// strictly in order, and so suits short groups.
void SumGroupsInto(const Tensor& sums, const internal::IdGroups& groups, const PatchedRows& rows);

// The sum of row-sparse tensors of one shape, added in the order given.
Tensor SumRowSparse(const std::vector<Tensor>& terms);

void AddRowsInto(const Tensor& dense, const Tensor& row_sparse);

// Makes a RowSet from int64 ids, which must ascend. That is not checked.
std::shared_ptr<const internal::RowSet> RowSetOf(const Tensor& ids);
inline Tensor WithRows(const Shape& shape, const Tensor& ids, const Tensor& values) {
  return internal::MakeRowSparse(shape, RowSetOf(ids), values);
}

// Views a dense matrix as a row-sparse one that stores every row, sharing its memory.
Tensor WithAllRows(const Tensor& dense);

// An all-zero row-sparse matrix, which stores no rows.
Tensor WithNoRows(const Shape& shape, TensorOptions options);

inline Count CountOf(const internal::RowSet& rows) {
  return {rows.capacity(), rows.count.data<int64_t>()};
}

// The scratch memory that SumByGroup needs for long groups of rows `width` wide. It must outlive
// the kernel's launch.
Tensor ScratchForSums(const internal::IdGroups& groups, int64_t width, TensorOptions options);

template <typename T>
kernels::Groups<T> ViewOfGroups(const internal::IdGroups& groups, const Tensor& scratch) {
  return {groups.starts.data<int64_t>(), CountOf(*groups.rows), scratch.data<T>(), scratch.size(0)};
}

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_TENSOR_ROW_MERGE_H_
