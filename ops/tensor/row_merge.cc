#include "ops/tensor/row_merge.h"

#include <algorithm>
#include <bit>
#include <memory>

#include "ops/device/stream.h"
#include "ops/primitives/fixed_order.h"
#include "ops/tensor/in_place.h"
#include "ops/tensor/launch_primitive.h"
#include "ops/tensor/row_merge_kernels.h"

namespace lockstep {
namespace {

using internal::IdGroups;
using internal::MakeRowSparse;
using internal::RowSet;

int BitsFor(int64_t value) { return std::bit_width(static_cast<uint64_t>(value)); }

// Returns the positions of `ids` in sorted order, for ids too wide to share a 64-bit key with their
// positions. It makes a stable sort by each range of bits that fits, the lowest first.
Tensor SortWideIds(const Tensor& ids, Count count, int64_t limit) {
  const int position_bits = BitsFor(count.capacity);
  Tensor order = Iota(count.capacity, ids.device());
  for (int first_bit = 0; first_bit < BitsFor(limit); first_bit += 63 - position_bits) {
    const Tensor keys = Tensor::Empty(order.shape(), order.options());
    const Tensor sorted = Tensor::Empty(order.shape(), order.options());
    Launch(ids.device(), kernels::PackKeys{IndicesOf(ids), count, limit, position_bits,
                                           keys.data<int64_t>(), first_bit, order.data<int64_t>()});
    LaunchPrimitive(
        ids.device(),
        kernels::SortKeys{keys.data<int64_t>(), sorted.data<int64_t>(), count.capacity,
                          position_bits, std::min(63, position_bits + BitsFor(limit) - first_bit)});
    Launch(ids.device(), kernels::FollowKeys{sorted.data<int64_t>(), count.capacity, position_bits,
                                             order.data<int64_t>(), keys.data<int64_t>()});
    order = keys;
  }
  return order;
}

void SumWith(const Tensor& scratch, const Tensor& sums, const IdGroups& groups,
             const PatchedRows& rows) {
  LaunchLike(sums, [&]<typename T>() {
    return kernels::SumGroups<T>{.groups = ViewOfGroups<T>(groups, scratch),
                                 .members = groups.members.data<int64_t>(),
                                 .member_count = groups.members.elements(),
                                 .in = rows.rows.data<T>(),
                                 .width = sums.size(1),
                                 .out = sums.data<T>(),
                                 .patch = rows.patch.data<T>(),
                                 .patch_begin = rows.patch_begin,
                                 .patch_end = rows.patch_begin + rows.patch.size(0)};
  });
}

}  // namespace

IdGroups GroupIds(const Tensor& ids, Count count, int64_t limit, int ascending_lists) {
  const Device device = ids.device();
  const TensorOptions int64{DType::kInt64, device};
  const int64_t key_count = count.capacity;
  // An id and its position share one key where they fit, so the sort moves half as much.
  const bool ids_are_wide = BitsFor(key_count) + BitsFor(limit) > 63;
  const int position_bits = ids_are_wide ? 0 : BitsFor(key_count);

  const Tensor scratch = Tensor::Empty({key_count}, int64);
  const Tensor sorted = Tensor::Empty({key_count}, int64);
  const Tensor starts = Tensor::Empty({key_count + 1}, int64);
  const auto rows = std::make_shared<RowSet>(Tensor::Empty({std::min(key_count, limit)}, int64),
                                             Tensor::Empty({}, int64));
  const Tensor members = ids_are_wide ? SortWideIds(ids, count, limit) : scratch;
  if (ids_are_wide) {
    Launch(device, kernels::PackKeys{IndicesOf(ids), count, limit, 0, sorted.data<int64_t>(), 0,
                                     members.data<int64_t>()});
  } else {
    Launch(device,
           kernels::PackKeys{IndicesOf(ids), count, limit, position_bits, scratch.data<int64_t>()});
    LaunchPrimitive(
        device, kernels::SortKeys{scratch.data<int64_t>(), sorted.data<int64_t>(), key_count,
                                  position_bits, position_bits + BitsFor(limit), ascending_lists});
  }
  const Tensor runs = Tensor::Empty({}, int64);
  LaunchPrimitive(device, kernels::FindRuns{sorted.data<int64_t>(), key_count, position_bits,
                                            starts.data<int64_t>(), runs.data<int64_t>()});
  Launch(device, kernels::UnpackGroups{.keys = sorted.data<int64_t>(),
                                       .key_count = key_count,
                                       .limit = limit,
                                       .position_bits = position_bits,
                                       .starts = starts.data<int64_t>(),
                                       .runs = runs.data<int64_t>(),
                                       .group_count = rows->count.data<int64_t>(),
                                       .ids = rows->ids.data<int64_t>(),
                                       .members = scratch.data<int64_t>()});
  return {.rows = rows, .starts = starts, .members = members};
}

Tensor SumGroups(const IdGroups& groups, const Tensor& rows, int64_t limit) {
  const int64_t width = rows.size(1);
  const Tensor sums = Tensor::Empty({groups.rows->capacity(), width}, rows.options());
  SumWith(ScratchForSums(groups, width, rows.options()), sums, groups,
          {.rows = rows, .patch = internal::Alias(rows, {0})});
  return MakeRowSparse({limit, width}, groups.rows, sums);
}

Tensor ScratchForSums(const IdGroups& groups, int64_t width, TensorOptions options) {
  // Where a chunk cuts a group depends on the groups before it, and so on how rows are numbered.
  const int64_t chunks =
      internal::FixedOrderScope::IsOpen() ? 0 : groups.members.size(0) / kernels::kGroupChunk;
  return Tensor::Empty({chunks, width + kernels::kGroupExtras}, options);
}

void SumGroupsInto(const Tensor& sums, const IdGroups& groups, const PatchedRows& rows) {
  SumWith(/*scratch=*/internal::Alias(sums, {0}), sums, groups, rows);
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
    CopyBytes(internal::Alias(rows, values.shape(), offset * width).bytes(), rows.device(),
              values.bytes(), values.device(), values.byte_size());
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

std::shared_ptr<const RowSet> RowSetOf(const Tensor& ids) {
  return std::make_shared<RowSet>(
      ids, Tensor::Full({}, static_cast<double>(ids.elements()), ids.options()));
}

Tensor WithAllRows(const Tensor& dense) {
  return WithRows(dense.shape(), Iota(dense.size(0), dense.device()), dense.Detach());
}

Tensor WithNoRows(const Shape& shape, TensorOptions options) {
  return WithRows(shape, Iota(0, options.device), Tensor::Empty(shape.With(0, 0), options));
}

}  // namespace lockstep
