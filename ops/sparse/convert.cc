#include "ops/pattern/row_sets.h"
#include "ops/pattern/structure.h"
#include "ops/sparse/sparse.h"
#include "ops/tensor/in_place.h"
#include "ops/tensor/launch.h"
#include "ops/tensor/row_merge.h"
#include "ops/tensor/tensor_state.h"

namespace lockstep {
namespace {

void RequireMatrix(std::string_view op, const Tensor& x) {
  if (x.rank() != 2 || !IsFloating(x.dtype()))
    throw BadInput(op, ": needs a floating matrix, not ", x.Describe());
}

}  // namespace

Tensor ToDense(const Tensor& x) {
  if (x.storage() == Storage::kDense) return x;
  const Tensor dense = Tensor::Zeros(x.shape(), x.options());
  if (x.storage() == Storage::kCsr) return Overwrite(dense, PositionsOf(x), internal::ValuesOf(x));
  return OverwriteRows(dense, x.state().rows, internal::ValuesOf(x));
}

Tensor ToCsr(const Tensor& x) {
  RequireMatrix("ToCsr", x);
  if (x.storage() == Storage::kCsr) return x;
  if (x.storage() == Storage::kDense) {
    const Tensor positions = NonzeroRows(x.Detach().View({x.elements(), 1}));
    return CsrOf(x.shape(), {positions, Pick(x, positions)});
  }
  const auto [ids, rows] = PartsOfRowSparse(x);
  const CsrParts stored = PartsOfCsr(ToCsr(rows));
  const Tensor stored_rows_above = LowerBounds(ids, Iota(x.size(0) + 1, x.device()));
  return internal::MakeCsr(x.shape(), Pick(stored.offsets, stored_rows_above), stored.columns,
                           stored.values);
}

Tensor ToRowSparse(const Tensor& x) {
  RequireMatrix("ToRowSparse", x);
  if (x.storage() == Storage::kRowSparse) return x;
  if (x.storage() == Storage::kDense) {
    const Tensor ids = NonzeroRows(x);
    return WithRows(x.shape(), ids, Lookup(x, ids));
  }
  const CsrParts parts = PartsOfCsr(x);
  const internal::IdGroups rows =
      GroupIds(PositionsOf(x, 1, 0), parts.values.elements(), x.size(0), /*ascending_lists=*/1);
  const int64_t stored = rows.rows->count.ToVector<int64_t>()[0];
  const Tensor without_empty_rows = internal::MakeCsr(
      x.shape().With(0, stored), rows.starts.View({stored + 1}), parts.columns, parts.values);
  return WithRows(x.shape(), rows.rows->ids.View({stored}), ToDense(without_empty_rows));
}

}  // namespace lockstep
