#include "ops/pattern/structure.h"

#include <vector>

#include "ops/autograd/tape.h"
#include "ops/device/graph.h"
#include "ops/pattern/structure_kernels.h"
#include "ops/tensor/in_place.h"
#include "ops/tensor/launch_primitive.h"
#include "ops/tensor/row_merge.h"
#include "ops/tensor/tensor_state.h"

namespace lockstep {
namespace {

using internal::ValuesOf;

Tensor NewIndices(int64_t count, Device device) {
  return Tensor::Empty({count}, {DType::kInt64, device});
}

int64_t Read(const Tensor& indices, int64_t at) {
  RequireNotCapturing("an operator that makes a sparse pattern");
  return indices.View({}, at).ToVector<int64_t>()[0];
}

void WriteAt(const Tensor& dense, const Tensor& positions, const Tensor& values) {
  LaunchLike(dense, [&]<typename T>() {
    return kernels::Overwrite<T>{values.data<T>(), positions.data<int64_t>(), positions.elements(),
                                 dense.data<T>()};
  });
}

// The distinct positions in ascending order, and for each input position its place among them.
std::pair<Tensor, Tensor> DistinctAndPlaces(const internal::IdGroups& groups) {
  const int64_t distinct = Read(groups.rows->count, 0);
  const Tensor places = NewIndices(groups.members.elements(), groups.members.device());
  Launch(places.device(),
         kernels::GroupOfMembers{groups.starts.data<int64_t>(), groups.members.data<int64_t>(),
                                 distinct, places.data<int64_t>()});
  return {groups.rows->ids.View({distinct}), places};
}

}  // namespace

Tensor Pick(const Tensor& dense, const Tensor& positions) {
  const int64_t count = positions.elements();
  const Tensor picked = Tensor::Empty({count}, dense.options());
  LaunchCopy(dense, [&]<typename T>() {
    return kernels::Pick<T>{BitsOf<T>(dense), positions.data<int64_t>(), count, BitsOf<T>(picked)};
  });
  return Record(picked, {{dense, [positions, count, shape = dense.shape()](const Tensor& dy) {
                            const int64_t limit = shape.elements();
                            const Tensor dx = Tensor::Zeros(shape, dy.options());
                            AddRowsInto(dx.View({limit, 1}),
                                        SumGroups(GroupIds(positions, count, limit),
                                                  dy.View({count, 1}), limit));
                            return dx;
                          }}});
}

Tensor Overwrite(const Tensor& dense, const Tensor& positions, const Tensor& values) {
  WriteAt(dense, positions, values);
  const auto elsewhere = [positions](const Tensor& dy) {
    const Tensor dx = dy.Clone();
    WriteAt(dx, positions, Tensor::Zeros(positions.shape(), dy.options()));
    return dx;
  };
  return Record(dense.Detach(), {{dense, elsewhere}, {values, [positions](const Tensor& dy) {
                                                        return Pick(dy, positions);
                                                      }}});
}

Entries MergeEntries(const Entries& entries, int64_t limit) {
  const int64_t count = entries.positions.elements();
  const internal::IdGroups groups = GroupIds(entries.positions, count, limit);
  const auto [positions, places] = DistinctAndPlaces(groups);
  const Tensor sums = SumGroups(groups, entries.values.Detach().View({count, 1}), limit)
                          .state()
                          .values.View(positions.shape());
  return {
      positions,
      Record(sums, {{entries.values, [places](const Tensor& dy) { return Pick(dy, places); }}})};
}

Tensor PositionsOf(const Tensor& csr, int64_t row_stride, int64_t column_stride) {
  const internal::CsrPattern& pattern = *csr.state().csr;
  const Tensor positions = NewIndices(pattern.columns.elements(), csr.device());
  Launch(csr.device(),
         kernels::EntryPositions{pattern.offsets.data<int64_t>(), IndicesOf(pattern.columns),
                                 csr.size(0), positions.elements(), row_stride, column_stride,
                                 positions.data<int64_t>()});
  return positions;
}

Tensor CsrOf(const Shape& shape, const Entries& entries) {
  const auto& [positions, values] = entries;
  const Tensor offsets = NewIndices(shape[0] + 1, values.device());
  const Tensor columns = NewIndices(positions.elements(), values.device());
  Launch(values.device(),
         kernels::SplitPositions{positions.data<int64_t>(), positions.elements(), shape[0],
                                 shape[1], offsets.data<int64_t>(), columns.data<int64_t>()});
  return internal::MakeCsr(shape, offsets, columns, values);
}

PatternUnion UnionOf(const Tensor& csr_a, const Tensor& csr_b) {
  const Shape& in_a = ValuesOf(csr_a).shape();
  const Shape& in_b = ValuesOf(csr_b).shape();
  const Tensor both = NewIndices(in_a[0] + in_b[0], csr_a.device());
  both.View(in_a).CopyFrom(PositionsOf(csr_a));
  both.View(in_b, in_a[0]).CopyFrom(PositionsOf(csr_b));
  const auto [positions, places] =
      DistinctAndPlaces(GroupIds(both, both.elements(), csr_a.elements(), /*ascending_lists=*/2));
  return {positions, places.View(in_a), places.View(in_b, in_a[0])};
}

Tensor NonzeroRows(const Tensor& matrix) {
  const Tensor scan = ScanNonzeroRows(matrix);
  return ListScannedRows(scan, Read(scan, matrix.size(0)));
}

Tensor ScanNonzeroRows(const Tensor& matrix) {
  const int64_t rows = matrix.size(0);
  const Tensor scan = NewIndices(rows + 1, matrix.device());
  LaunchLike(matrix, [&]<typename T>() {
    return kernels::FlagNonzeroRows<T>{matrix.data<T>(), rows, matrix.size(1),
                                       scan.data<int64_t>()};
  });
  LaunchPrimitive(matrix.device(), kernels::ExclusiveScan{scan.data<int64_t>(), rows + 1});
  return scan;
}

Tensor ListScannedRows(const Tensor& scan, int64_t count) {
  const Tensor found = NewIndices(count, scan.device());
  Launch(scan.device(),
         kernels::ListFlagged{scan.data<int64_t>(), scan.size(0) - 1, found.data<int64_t>()});
  return found;
}

Tensor LowerBounds(const Tensor& sorted, const Tensor& needles) {
  const Tensor bounds = NewIndices(needles.elements(), sorted.device());
  FindLowerBounds(bounds, *RowSetOf(sorted), needles);
  return bounds;
}

void FindLowerBounds(const Tensor& bounds, const internal::RowSet& rows, const Tensor& needles) {
  Launch(bounds.device(),
         kernels::LowerBounds{rows.ids.data<int64_t>(), CountOf(rows), needles.data<int64_t>(),
                              needles.elements(), bounds.data<int64_t>()});
}

Tensor TransposeCsr(const Tensor& csr) {
  const Tensor& columns = csr.state().csr->columns;
  // The sort is stable, so each column's entries stay in the order of their rows.
  const Tensor order = GroupIds(columns, columns.elements(), csr.size(1)).members;
  return CsrOf({csr.size(1), csr.size(0)},
               {Pick(PositionsOf(csr, 1, csr.size(0)), order), Pick(ValuesOf(csr), order)});
}

Tensor SliceCsrRows(const Tensor& csr, int64_t begin, int64_t end) {
  const internal::CsrPattern& pattern = *csr.state().csr;
  std::vector<int64_t> offsets = pattern.offsets.View({end - begin + 1}, begin).ToVector<int64_t>();
  const int64_t first = offsets.front();
  for (int64_t& offset : offsets) offset -= first;
  const Shape kept{offsets.back()};
  const Tensor values = ValuesOf(csr).View(kept, first).Clone();
  return internal::MakeCsr(csr.shape().With(0, end - begin),
                           Tensor::FromVector(std::move(offsets)).To(csr.device()),
                           pattern.columns.View(kept, first), values);
}

}  // namespace lockstep
