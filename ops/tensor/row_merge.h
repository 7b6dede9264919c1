// Merges rows that have the same id, by one stable sort, so every sum has a fixed order. Nothing
// here is recorded on the tape, reads from the device, or costs by the table's size.

#ifndef LOCKSTEP_OPS_TENSOR_ROW_MERGE_H_
#define LOCKSTEP_OPS_TENSOR_ROW_MERGE_H_

#include <cstdint>
#include <vector>

#include "ops/primitives/arguments.h"
#include "ops/primitives/groups.h"
#include "ops/tensor/tensor.h"
#include "ops/tensor/tensor_state.h"

namespace lockstep {

// Groups the first `count` of `ids`, leaving out any that are outside [0, limit).
// Ids that are known to be a few ascending lists, one after the other, are grouped faster.
internal::IdGroups GroupIds(const Tensor& ids, Count count, int64_t limit, int ascending_lists = 0);

// The row-sparse [limit, width] matrix that sums each group's rows of `rows` [ids, width].
Tensor SumGroups(const internal::IdGroups& groups, const Tensor& rows, int64_t limit);

// A matrix of which some rows lie elsewhere, which saves copying them in.
struct PatchedRows {
  Tensor rows;
  Tensor patch;
  int64_t patch_begin = 0;
};

// The same into `sums`, which has room for every group. It adds strictly in order, and so suits
// short groups.
void SumGroupsInto(const Tensor& sums, const internal::IdGroups& groups, const PatchedRows& rows);

// The sum of row-sparse terms of one shape, in their order.
Tensor SumRowSparse(const std::vector<Tensor>& terms);

void AddRowsInto(const Tensor& dense, const Tensor& row_sparse);

// From int64 ids that ascend, which is taken on trust.
std::shared_ptr<const internal::RowSet> RowSetOf(const Tensor& ids);
inline Tensor WithRows(const Shape& shape, const Tensor& ids, const Tensor& values) {
  return internal::MakeRowSparse(shape, RowSetOf(ids), values);
}

// A dense matrix as a row-sparse one that stores every row, sharing its memory.
Tensor WithAllRows(const Tensor& dense);

// A row-sparse matrix that stores nothing.
Tensor WithNoRows(const Shape& shape, TensorOptions options);

inline Count CountOf(const internal::RowSet& rows) {
  return {rows.capacity(), rows.count.data<int64_t>()};
}

// What kernels need to sum long groups of rows `width` wide. The scratch must outlive their launch.
inline Tensor ScratchForSums(const internal::IdGroups& groups, int64_t width,
                             TensorOptions options) {
  return Tensor::Empty(
      {groups.members.size(0) / kernels::kGroupChunk, width + kernels::kGroupExtras}, options);
}

template <typename T>
kernels::Groups<T> ViewOfGroups(const internal::IdGroups& groups, const Tensor& scratch) {
  return {groups.starts.data<int64_t>(), CountOf(*groups.rows), scratch.data<T>(), scratch.size(0)};
}

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_TENSOR_ROW_MERGE_H_
