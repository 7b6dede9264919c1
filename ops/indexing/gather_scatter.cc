#include <functional>
#include <string_view>
#include <utility>
#include <vector>

#include "ops/autograd/tape.h"
#include "ops/broadcast/strides.h"
#include "ops/device/fault.h"
#include "ops/indexing/indexing.h"
#include "ops/indexing/indexing_kernels.h"
#include "ops/pattern/structure.h"
#include "ops/shape/shape_ops.h"
#include "ops/tensor/launch.h"
#include "ops/tensor/row_merge.h"

namespace lockstep {
namespace {

// The row-major position in x that each element of `index` names, or -1 for a bad index.
// `fault_subject` is a string literal that starts the error for one.
Tensor LocateIndices(std::string_view op, const char* fault_subject, const Tensor& x,
                     int given_axis, const Tensor& index) {
  RequireDense(op, x);
  RequireIndices(op, index, x);
  const int axis = x.shape().Axis(op, given_axis);
  bool fits = index.rank() == x.rank();
  for (int i = 0; fits && i < x.rank(); ++i) fits = i == axis || index.size(i) <= x.size(i);
  if (!fits) {
    throw BadInput(op, ": the index ", index.shape(), " must have as many axes as ", x.shape(),
                   ", and be no larger outside axis ", axis);
  }
  std::vector<int64_t> strides = BroadcastStrides(x.shape(), x.shape());
  const int64_t axis_stride = std::exchange(strides[axis], 0);
  const Tensor positions = Tensor::Empty({index.elements()}, {DType::kInt64, x.device()});
  Launch(x.device(),
         kernels::LocateIndices{IndicesOf(index), LayOut(index.shape(), strides, strides),
                                axis_stride, x.size(axis), positions.data<int64_t>(),
                                ReportAs(fault_subject, x.device())});
  return positions;
}

// The part of `source` that `index` covers.
Tensor CoveredBy(const Tensor& index, const Tensor& source) {
  Tensor covered = source;
  bool fits = index.rank() == source.rank();
  for (int axis = 0; fits && axis < index.rank(); ++axis) {
    fits = index.size(axis) <= source.size(axis);
    if (index.size(axis) < source.size(axis)) covered = Slice(covered, axis, 0, index.size(axis));
  }
  if (fits) return covered;
  throw BadInput("ScatterAdd: the index ", index.shape(), " must have as many axes as the source ",
                 source.shape(), ", and be no larger");
}

// A copy of x with terms[i] added at positions[i]. It is not on the tape.
Tensor AddAtPositions(const Tensor& x, const Tensor& positions, const Tensor& terms) {
  if (x.dtype() == DType::kInt32) {
    return Cast(AddAtPositions(Cast(x, DType::kInt64), positions, Cast(terms, DType::kInt64)),
                DType::kInt32);
  }
  const Tensor y = x.Detach().Clone();
  if (y.elements() == 0) return y;
  const internal::IdGroups groups = GroupIds(positions, positions.elements(), y.elements());
  if (IsFloating(y.dtype())) {
    AddRowsInto(y.View({y.elements(), 1}),
                SumGroups(groups, terms.Detach().View({terms.elements(), 1}), y.elements()));
    return y;
  }
  Launch(y.device(),
         kernels::AddIntegerGroups{groups.rows->ids.data<int64_t>(), groups.starts.data<int64_t>(),
                                   groups.members.data<int64_t>(), CountOf(*groups.rows),
                                   BitsOf<uint64_t>(terms), BitsOf<uint64_t>(y)});
  return y;
}

}  // namespace

Tensor Gather(const Tensor& x, int axis, const Tensor& index) {
  return Pick(x, LocateIndices("Gather", "Gather: index", x, axis, index)).View(index.shape());
}

Tensor ScatterAdd(const Tensor& x, int axis, const Tensor& index, const Tensor& source) {
  RequireDense("ScatterAdd", source);
  RequireAlike("ScatterAdd", x, source);
  const Tensor terms = CoveredBy(index, source);
  const Tensor positions = LocateIndices("ScatterAdd", "ScatterAdd: index", x, axis, index);
  const auto by_terms = [positions, shape = index.shape()](const Tensor& dy) {
    return Pick(dy, positions).View(shape);
  };
  return Record(AddAtPositions(x, positions, terms), {{x, std::identity()}, {terms, by_terms}});
}

}  // namespace lockstep
