#include "ops/sparse/csr_product.h"

#include <string_view>
#include <vector>

#include "ops/elementwise/elementwise.h"
#include "ops/engine/tape.h"
#include "ops/sparse/row_merge.h"
#include "ops/sparse/sparse.h"

namespace lockstep {
namespace {

using internal::ColumnGroups;

void RequireCsrAndTable(std::string_view op, const Tensor& x, const Tensor& table) {
  RequireFloating(op, table);
  RequireAlike(op, x, table);
  if (x.storage() != Storage::kCsr || table.rank() != 2 || x.size(1) != table.size(0)) {
    throw BadInput(op, ": needs CSR [rows, features] and a table [features, width], not ",
                   x.Describe(), " and ", table.shape());
  }
}

const ColumnGroups& GroupedByColumn(const Tensor& x) {
  const internal::CsrPattern& pattern = *x.state().csr;
  if (pattern.by_column.has_value()) return *pattern.by_column;

  const int64_t* offsets = pattern.offsets.data<int64_t>();
  const Count entries(pattern.columns.elements(), offsets + x.size(0));
  const internal::IdGroups groups = GroupIds(pattern.columns, entries, x.size(1));
  const Tensor entry_rows = Tensor::Empty({entries.capacity}, pattern.offsets.options());
  const Tensor member_rows = Tensor::Empty({entries.capacity}, pattern.offsets.options());
  Launch(x.device(),
         kernels::FindMemberRows{offsets, x.size(0), groups.members.data<int64_t>(), entries,
                                 entry_rows.data<int64_t>(), member_rows.data<int64_t>()});
  return pattern.by_column.emplace(groups, member_rows);
}

// The row-sparse gradient of a table that x read. `make` is given x by column, and where to write.
template <typename Make>
Tensor TableGradient(const Tensor& x, const Shape& table_shape, const Make& make) {
  const auto& [groups, member_rows] = GroupedByColumn(x);
  const Tensor rows = Tensor::Empty(table_shape.With(0, groups.rows->capacity()), x.options());
  LaunchLike(x, [&]<typename T>() {
    return make(kernels::CsrByColumn<T>{.count = CountOf(*groups.rows),
                                        .columns = groups.rows->ids.data<int64_t>(),
                                        .starts = groups.starts.data<int64_t>(),
                                        .entries = groups.members.data<int64_t>(),
                                        .rows = member_rows.data<int64_t>(),
                                        .values = x.state().values.data<T>()},
                rows.data<T>());
  });
  return internal::MakeRowSparse(table_shape, groups.rows, rows);
}

Tensor TransposeTimes(const Tensor& x, const Tensor& dy) {
  return TableGradient(
      x, {x.size(1), dy.size(1)}, [&]<typename T>(kernels::CsrByColumn<T> by_column, T* out) {
        return kernels::CsrTransposeTimes<T>{by_column, dy.data<T>(), dy.size(1), out};
      });
}

}  // namespace

Tensor CsrTimesTable(const Tensor& x, const Tensor& table) {
  RequireCsrAndTable("MatMul", x, table);
  const Tensor y = Tensor::Empty({x.size(0), table.size(1)}, table.options());
  LaunchLike(y, [&]<typename T>() {
    return kernels::CsrTimes<T>{ViewOfCsr<T>(x), table.data<T>(), table.size(1), y.data<T>()};
  });
  return Record(y, {{table, [x](const Tensor& dy) { return TransposeTimes(x, dy); }}});
}

FactorizationTerms Factorize(const Tensor& x, const Tensor& table) {
  RequireCsrAndTable("Factorize", x, table);
  const int64_t width = table.size(1);
  const Tensor pooled = Tensor::Empty({x.size(0), width}, table.options());
  const Tensor pairs = Tensor::Empty(pooled.shape(), table.options());
  LaunchLike(table, [&]<typename T>() {
    return kernels::Factorize<T>{ViewOfCsr<T>(x), table.data<T>(), width, pooled.data<T>(),
                                 pairs.data<T>()};
  });

  Record({pooled, pairs}, {table},
         [=](const std::vector<Tensor>& gradients) -> std::vector<Tensor> {
           const Tensor& d_pooled = gradients[0];
           const Tensor& d_pairs = gradients[1];
           if (!d_pairs.defined()) return {TransposeTimes(x, d_pooled)};
           const Tensor through_s =
               d_pooled.defined() ? d_pooled + d_pairs * pooled : d_pairs * pooled;
           return {TableGradient(
               x, table.shape(), [&]<typename T>(kernels::CsrByColumn<T> by_column, T* out) {
                 return kernels::FactorizeGradient<T>{by_column,           table.data<T>(),   width,
                                                      through_s.data<T>(), d_pairs.data<T>(), out};
               })};
         });
  return {pooled, pairs};
}

}  // namespace lockstep
