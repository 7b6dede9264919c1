#include <memory>
#include <vector>

#include "ops/tensor/in_place.h"
#include "ops/tensor/launch.h"
#include "ops/tensor/tensor_state.h"

#include "ops/pattern/structure.h"
#include "ops/sparse/sparse.h"
#include "ops/tensor/row_merge.h"

namespace lockstep {
namespace {

void RequireMatrixOf(std::string_view op, const Shape& shape, const Tensor& values) {
  RequireFloating(op, values);
  if (shape.rank() != 2) throw BadInput(op, ": shape ", shape, " is not a matrix");
}

// `what` is "column" or "id", and `where` is added to the message.
void RequireAscending(std::string_view op, std::string_view what, Indices indices, int64_t begin,
                      int64_t end, int64_t limit, const auto&... where) {
  for (int64_t i = begin; i < end; ++i) {
    if (indices[i] < 0 || indices[i] >= limit) {
      throw BadInput(op, ": ", what, " ", indices[i], where..., " is outside [0, ", limit, ")");
    }
    if (i > begin && indices[i] <= indices[i - 1]) {
      throw BadInput(op, ": ", what, " ", indices[i], where..., " follows ", indices[i - 1],
                     "; they must ascend, without repeats");
    }
  }
}

void RequireCsrStructure(const Shape& shape, const Tensor& offsets, const Tensor& columns) {
  const int64_t* offset = offsets.data<int64_t>();
  const int64_t rows = shape[0];
  if (offset[0] != 0 || offset[rows] != columns.elements()) {
    throw BadInput("CsrMatrix: offsets run from ", offset[0], " to ", offset[rows],
                   ", and must run from 0 to the number of entries, ", columns.elements());
  }
  for (int64_t row = 0; row < rows; ++row) {
    if (offset[row + 1] < offset[row]) {
      throw BadInput("CsrMatrix: offsets fall from ", offset[row], " to ", offset[row + 1],
                     " at row ", row);
    }
  }
  for (int64_t row = 0; row < rows; ++row) {
    RequireAscending("CsrMatrix", "column", IndicesOf(columns), offset[row], offset[row + 1],
                     shape[1], " in row ", row);
  }
}

}  // namespace

Tensor CsrMatrix(const Shape& shape, const CsrParts& parts) {
  const auto& [offsets, columns, values] = parts;
  RequireMatrixOf("CsrMatrix", shape, values);
  RequireIndices("CsrMatrix", offsets, values);
  RequireIndices("CsrMatrix", columns, values);
  if (offsets.shape() != Shape{shape[0] + 1} || columns.rank() != 1 ||
      columns.shape() != values.shape()) {
    throw BadInput("CsrMatrix: offsets ", offsets.shape(), ", columns ", columns.shape(),
                   " and values ", values.shape(), " are not [", shape[0] + 1,
                   "], [entries] and [entries]");
  }
  const Tensor wide_offsets = Converted(offsets, DType::kInt64);
  RequireCsrStructure(shape, wide_offsets.To(Device::kCpu), columns.To(Device::kCpu));
  return internal::MakeCsr(shape, wide_offsets, columns, values);
}

Tensor RowSparseMatrix(const Shape& shape, const RowSparseParts& parts) {
  const auto& [ids, values] = parts;
  RequireMatrixOf("RowSparseMatrix", shape, values);
  RequireIndices("RowSparseMatrix", ids, values);
  if (ids.rank() != 1 || values.shape() != shape.With(0, ids.size(0))) {
    throw BadInput("RowSparseMatrix: ids ", ids.shape(), " and values ", values.shape(),
                   " are not [stored] and [stored, ", shape[1], "]");
  }
  const Tensor host_ids = ids.To(Device::kCpu);
  RequireAscending("RowSparseMatrix", "id", IndicesOf(host_ids), 0, ids.size(0), shape[0]);
  return WithRows(shape, Converted(ids, DType::kInt64), values);
}

Tensor CsrFromTriplets(const Shape& shape, const Tensor& rows, const Tensor& columns,
                       const Tensor& values) {
  RequireMatrixOf("CsrFromTriplets", shape, values);
  RequireIndices("CsrFromTriplets", rows, values);
  RequireIndices("CsrFromTriplets", columns, values);
  if (values.rank() != 1 || rows.shape() != values.shape() || columns.shape() != values.shape()) {
    throw BadInput("CsrFromTriplets: rows ", rows.shape(), ", columns ", columns.shape(),
                   " and values ", values.shape(), " are not vectors of one length");
  }
  std::vector<int64_t> positions = Converted(rows, DType::kInt64).ToVector<int64_t>();
  const std::vector<int64_t> column = Converted(columns, DType::kInt64).ToVector<int64_t>();
  const int64_t height = shape[0];
  const int64_t width = shape[1];
  for (size_t i = 0; i < positions.size(); ++i) {
    const int64_t row = positions[i];
    if (row < 0 || row >= height || column[i] < 0 || column[i] >= width) {
      throw BadInput("CsrFromTriplets: triplet ", i, " is at (", row, ", ", column[i],
                     "), outside ", shape);
    }
    positions[i] = row * width + column[i];
  }
  return CsrOf(shape,
               MergeEntries({Tensor::FromVector(std::move(positions)).To(values.device()), values},
                            shape.elements()));
}

CsrParts PartsOfCsr(const Tensor& matrix) {
  const internal::TensorState& state = matrix.state();
  if (!state.csr) throw BadInput("PartsOfCsr: ", matrix.Describe(), " is not CSR");
  return {state.csr->offsets, state.csr->columns, state.values};
}

RowSparseParts PartsOfRowSparse(const Tensor& matrix) {
  const internal::TensorState& state = matrix.state();
  if (!state.rows) throw BadInput("PartsOfRowSparse: ", matrix.Describe(), " is not row-sparse");
  const int64_t stored = state.rows->count.ToVector<int64_t>()[0];
  return {state.rows->ids.View({stored}), state.values.View({stored, matrix.size(1)})};
}

}  // namespace lockstep
