#include "ops/pattern/row_sets.h"

#include "ops/autograd/tape.h"
#include "ops/pattern/row_set_kernels.h"
#include "ops/tensor/launch.h"
#include "ops/tensor/row_merge.h"

namespace lockstep {
namespace {

using internal::RowSet;

// See kernels::FindRows. `out` has room for the capacity of `wanted`.
void FindRows(const RowSet& among, const RowSet& wanted, bool writes_ids, int64_t* out) {
  Launch(wanted.ids.device(),
         kernels::FindRows{among.ids.data<int64_t>(), CountOf(among), wanted.ids.data<int64_t>(),
                           CountOf(wanted), writes_ids, out});
}

Tensor ReadRows(const Tensor& matrix, const Tensor& rows, Count count) {
  const Tensor picked = Tensor::Empty(matrix.shape().With(0, count.capacity), matrix.options());
  LaunchLike(matrix, [&]<typename T>() {
    return kernels::PickRows<T>{matrix.data<T>(), rows.data<int64_t>(), count, matrix.size(1),
                                picked.data<T>()};
  });
  return picked;
}

void WriteRows(const Tensor& dense, const RowSet& rows, const Tensor& values) {
  LaunchLike(dense, [&]<typename T>() {
    return kernels::OverwriteRows<T>{values.data<T>(), rows.ids.data<int64_t>(), CountOf(rows),
                                     dense.size(1), dense.data<T>()};
  });
}

}  // namespace

SharedRowSet UnionOfRows(const Tensor& a, const Tensor& b) {
  const RowSet& of_a = *a.state().rows;
  const RowSet& of_b = *b.state().rows;
  const Tensor ids = Tensor::Empty({of_a.capacity() + of_b.capacity()}, of_a.ids.options());
  // Finding a set in itself copies its ids, with -1 in the spare places, which GroupIds leaves out.
  FindRows(of_a, of_a, /*writes_ids=*/true, ids.data<int64_t>());
  FindRows(of_b, of_b, /*writes_ids=*/true, ids.data<int64_t>() + of_a.capacity());
  return GroupIds(ids, ids.elements(), a.size(0), /*ascending_lists=*/2).rows;
}

SharedRowSet IntersectionOfRows(const Tensor& a, const Tensor& b) {
  const RowSet& of_a = *a.state().rows;
  const RowSet& of_b = *b.state().rows;
  if (of_b.capacity() < of_a.capacity()) return IntersectionOfRows(b, a);
  const Tensor ids = Tensor::Empty({of_a.capacity()}, of_a.ids.options());
  FindRows(of_b, of_a, /*writes_ids=*/true, ids.data<int64_t>());
  return GroupIds(ids, ids.elements(), a.size(0)).rows;
}

Tensor MoveRows(const Tensor& values, const SharedRowSet& from, const SharedRowSet& to) {
  const Tensor places = Tensor::Empty({to->capacity()}, to->ids.options());
  FindRows(*from, *to, /*writes_ids=*/false, places.data<int64_t>());
  return Record(ReadRows(values, places, to->capacity()),
                {{values, [from, to](const Tensor& dy) { return MoveRows(dy, to, from); }}});
}

Tensor PickRows(const Tensor& dense, const SharedRowSet& rows) {
  return Record(ReadRows(dense, rows->ids, CountOf(*rows)),
                {{dense, [rows, shape = dense.shape()](const Tensor& dy) {
                    // A copy, because dy may also be another tensor's gradient.
                    return internal::MakeRowSparse(shape, rows, dy.Clone());
                  }}});
}

Tensor OverwriteRows(const Tensor& dense, const SharedRowSet& rows, const Tensor& values) {
  WriteRows(dense, *rows, values);
  const auto elsewhere = [rows](const Tensor& dy) {
    const Tensor dx = dy.Clone();
    WriteRows(dx, *rows, Tensor::Zeros(dy.shape().With(0, rows->capacity()), dy.options()));
    return dx;
  };
  const auto in_rows = [rows](const Tensor& dy) { return PickRows(dy, rows); };
  return Record(dense.Detach(), {{dense, elsewhere}, {values, in_rows}});
}

}  // namespace lockstep
