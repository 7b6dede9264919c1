#include "ops/sparse/row_merge.h"

#include <algorithm>
#include <bit>
#include <memory>

#include "ops/engine/in_place.h"
#include "ops/primitives/launch_primitive.h"
#include "ops/sparse/row_merge_kernels.h"

namespace lockstep {
namespace {

using internal::IdGroups;
using internal::MakeRowSparse;
using internal::RowSet;

std::shared_ptr<const RowSet> FirstRows(int64_t count, Device device) {
  return std::make_shared<RowSet>(
      Iota(count, device), Tensor::Full({}, static_cast<double>(count), {DType::kInt64, device}));
}

int BitsFor(int64_t value) { return std::bit_width(static_cast<uint64_t>(value)); }

}  // namespace

IdGroups GroupIds(const Tensor& ids, Count count, int64_t limit, int ascending_lists) {
  const Device device = ids.device();
  const TensorOptions int64{DType::kInt64, device};
  const int64_t key_count = count.capacity;
  // An id and its position share one key, so the sort moves half as much.
  const int position_bits = BitsFor(key_count);
  const int key_bits = position_bits + BitsFor(limit);
  if (key_bits > 63) {
    throw BadInput("cannot merge ", key_count, " ids of a table with ", limit,
                   " rows: the two numbers may take 63 bits together");
  }

  const Tensor scratch = Tensor::Empty({key_count}, int64);
  const Tensor sorted = Tensor::Empty({key_count}, int64);
  const Tensor starts = Tensor::Empty({key_count + 1}, int64);
  const auto rows = std::make_shared<RowSet>(Tensor::Empty({std::min(key_count, limit)}, int64),
                                             Tensor::Empty({}, int64));
  Launch(device,
         kernels::PackKeys{IndicesOf(ids), count, limit, position_bits, scratch.data<int64_t>()});
  LaunchPrimitive(device, kernels::SortKeys{scratch.data<int64_t>(), sorted.data<int64_t>(),
                                            key_count, position_bits, key_bits, ascending_lists});
  LaunchPrimitive(device, kernels::FindRuns{sorted.data<int64_t>(), key_count, position_bits,
                                            starts.data<int64_t>(), rows->count.data<int64_t>()});
  Launch(device, kernels::UnpackGroups{.keys = sorted.data<int64_t>(),
                                       .key_count = key_count,
                                       .limit = limit,
                                       .position_bits = position_bits,
                                       .starts = starts.data<int64_t>(),
                                       .group_count = rows->count.data<int64_t>(),
                                       .capacity = rows->capacity(),
                                       .ids = rows->ids.data<int64_t>(),
                                       .members = scratch.data<int64_t>()});
  return {.rows = rows, .starts = starts, .members = scratch};
}

Tensor SumGroups(const IdGroups& groups, const Tensor& rows, int64_t limit) {
  const int64_t width = rows.size(1);
  const Tensor sums = Tensor::Empty({groups.rows->capacity(), width}, rows.options());
  LaunchLike(rows, [&]<typename T>() {
    return kernels::SumGroups<T>{groups.starts.data<int64_t>(),
                                 groups.members.data<int64_t>(),
                                 CountOf(*groups.rows),
                                 rows.data<T>(),
                                 width,
                                 sums.data<T>()};
  });
  return MakeRowSparse({limit, width}, groups.rows, sums);
}

Tensor SumRowSparse(const std::vector<Tensor>& terms) {
  const Tensor& first = terms.front();
  const int64_t width = first.size(1);
  int64_t capacity = 0;
  for (const Tensor& term : terms) capacity += term.state().rows->capacity();

  const Tensor ids = Tensor::Empty({capacity}, {DType::kInt64, first.device()});
  const Tensor rows = Tensor::Empty({capacity, width}, first.options());
  int64_t offset = 0;
  for (const Tensor& term : terms) {
    const RowSet& stored = *term.state().rows;
    const Tensor& values = term.state().values;
    Launch(ids.device(), kernels::PadIds{stored.ids.data<int64_t>(), CountOf(stored),
                                         ids.data<int64_t>() + offset});
    rows.View(values.shape(), offset * width).CopyFrom(values);
    offset += stored.capacity();
  }
  return SumGroups(GroupIds(ids, capacity, first.size(0), static_cast<int>(terms.size())), rows,
                   first.size(0));
}

void AddRowsInto(const Tensor& dense, const Tensor& row_sparse) {
  const RowSet& rows = *row_sparse.state().rows;
  LaunchLike(dense, [&]<typename T>() {
    return kernels::AddRows<T>{rows.ids.data<int64_t>(), CountOf(rows),
                               row_sparse.state().values.data<T>(), dense.size(1), dense.data<T>()};
  });
}

Tensor WithAllRows(const Tensor& dense) {
  return MakeRowSparse(dense.shape(), FirstRows(dense.size(0), dense.device()), dense.Detach());
}

Tensor WithNoRows(const Shape& shape, TensorOptions options) {
  return MakeRowSparse(shape, FirstRows(0, options.device),
                       Tensor::Empty(shape.With(0, 0), options));
}

}  // namespace lockstep
