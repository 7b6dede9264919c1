#include "ops/autograd/tape.h"
#include "ops/device/fault.h"
#include "ops/device/graph.h"
#include "ops/pattern/structure.h"
#include "ops/shape/shape_ops.h"
#include "ops/sparse/csr_product.h"
#include "ops/sparse/fetched_table.h"
#include "ops/sparse/sparse.h"
#include "ops/sparse/sparse_kernels.h"
#include "ops/tensor/in_place.h"
#include "ops/tensor/launch_primitive.h"
#include "ops/tensor/row_merge.h"
#include "ops/tensor/tensor_state.h"

namespace lockstep {
namespace {

Tensor TakeCsrRows(const Tensor& x, const Tensor& rows) {
  RequireNotCapturing("TakeRows of a CSR matrix");
  const internal::CsrPattern& pattern = *x.state().csr;
  const int64_t count = rows.size(0);
  const Tensor offsets = Tensor::Empty({count + 1}, pattern.offsets.options());
  Launch(x.device(),
         kernels::RowLengths{pattern.offsets.data<int64_t>(), x.size(0), IndicesOf(rows), count,
                             offsets.data<int64_t>(), ReportAs("TakeRows: row", x.device())});
  LaunchPrimitive(x.device(), kernels::ExclusiveScan{offsets.data<int64_t>(), count + 1});

  // This read also throws if a row was out of range.
  const int64_t entries = offsets.View({}, count).ToVector<int64_t>()[0];
  const Tensor columns = Tensor::Empty({entries}, pattern.columns.options());
  const Tensor values = Tensor::Empty({entries}, x.options());
  LaunchLike(x, [&]<typename T>() {
    return kernels::CopyCsrRows<T>{.from = ViewOfCsr<T>(x),
                                   .rows = IndicesOf(rows),
                                   .count = count,
                                   .offsets = offsets.data<int64_t>(),
                                   .columns = columns.bytes(),
                                   .values = values.data<T>()};
  });
  const Tensor taken = internal::MakeCsr(x.shape().With(0, count), offsets, columns, values);
  return Record(taken, {{x, [x, rows](const Tensor& dy) {
                           // Taking the same rows of a matrix of the entries' own numbers says
                           // where each came from.
                           const int64_t stored = internal::ValuesOf(x).elements();
                           const Tensor numbers = internal::WithValues(
                               x, Converted(Iota(stored, x.device()), DType::kFloat64));
                           const Tensor sources = Converted(
                               internal::ValuesOf(TakeCsrRows(numbers, rows)), DType::kInt64);
                           const Entries sums = MergeEntries({sources, dy}, stored);
                           return Overwrite(Tensor::Zeros({stored}, x.options()), sums.positions,
                                            sums.values);
                         }}});
}

// The ids that pad a captured graph's batch give rows of zeros, and touch no row of the gradient.
Tensor LookUpPadded(const Tensor& table, const internal::Padded& padded) {
  const Tensor& ids = padded.whole;
  RequireDense("Lookup", table);
  RequireIndices("Lookup", ids, table);
  if (table.rank() != 2) throw BadInput("Lookup: the table ", table.shape(), " is not a matrix");
  const int64_t limit = table.size(0);
  const int64_t width = table.size(1);
  const auto count = [padded] {
    return Count(padded.whole.elements(), DataOrNull<int64_t>(padded.count));
  };
  if (internal::ShardIn(table)) {
    const Tensor slots = SlotsOf("Lookup", table, ids, count());
    return LookUpPadded(StandingFor(table, FetchedPartOf("Lookup", table).rows),
                        {slots, padded.count});
  }
  const Tensor rows = Tensor::Empty(ids.shape().Inserting(ids.rank(), width), table.options());
  LookUpInto(rows, table, ids, count());
  return Record(rows, {{table, [=](const Tensor& dy) {
                          return SumGroups(GroupIds(ids, count(), limit),
                                           dy.View({ids.elements(), width}), limit);
                        }}});
}

}  // namespace

void LookUpInto(const Tensor& rows, const Tensor& table, const Tensor& ids, Count count) {
  LaunchCopy(table, [&]<typename T>() {
    return kernels::GatherRows<T>{BitsOf<T>(table),
                                  table.size(0),
                                  table.size(1),
                                  IndicesOf(ids),
                                  count,
                                  BitsOf<T>(rows),
                                  ReportAs("Lookup: id", table.device())};
  });
}

Tensor Lookup(const Tensor& table, const Tensor& ids) {
  const internal::Padded padded = internal::Unwrap(ids);
  // Padding is supported only for a vector of ids. Any other padded shape refuses graph capture.
  if (padded.whole.rank() != 1) return LookUpPadded(table, {ids});
  return internal::Wrap({LookUpPadded(table, padded), padded.count});
}

Tensor TakeRows(const Tensor& x, const Tensor& rows) {
  RequireIndices("TakeRows", rows, x);
  if (x.rank() == 0 || rows.rank() != 1) {
    throw BadInput("TakeRows: cannot take rows ", rows.shape(), " of ", x.shape());
  }
  if (x.storage() == Storage::kCsr) return TakeCsrRows(x, rows);
  RequireDense("TakeRows", x);
  if (x.rank() == 2) return Lookup(x, rows);
  const Tensor matrix = Reshape(x, {x.size(0), x.shape().Product(1, x.rank())});
  return Reshape(Lookup(matrix, rows), x.shape().With(0, rows.size(0)));
}

}  // namespace lockstep
