#include "ops/ragged/spare_rows.h"

#include <array>

#include "ops/autograd/tape.h"
#include "ops/device/graph.h"
#include "ops/elementwise/elementwise.h"
#include "ops/ragged/device_lengths.h"
#include "ops/shape/shape_ops.h"
#include "ops/tensor/in_place.h"
#include "ops/tensor/tensor_state.h"

namespace lockstep {
namespace {

bool NeedsSpareRows(const Ragged& x) {
  const auto& lengths = x.lengths().state().lengths;
  return x.values().device() != Device::kCpu && !(lengths && lengths->has_spare_rows);
}

}  // namespace

int64_t internal::RowsWithSpares(const Tensor& values) {
  const int64_t rows = Unwrap(values).whole.size(0);
  return values.device() == Device::kCpu ? rows : CapacityFor(rows);
}

Tensor internal::ExtendedTo(int64_t rows, const Tensor& values) {
  const Tensor whole = Unwrap(values).whole;
  // A tensor of its own either way, so that gradients add up in the same order.
  if (whole.size(0) == rows) return whole.View(whole.shape());
  const Tensor extended = Tensor::Empty(whole.shape().With(0, rows), whole.options());
  CopyAll(std::array{extended}, std::array{whole});
  return Record(extended,
                {{whole, [shape = whole.shape()](const Tensor& dy) { return dy.View(shape); }}});
}

Ragged internal::WithSpareRows(const Ragged& x) {
  if (!NeedsSpareRows(x)) return x;
  DeviceLengths lengths = x.on_device();
  lengths.has_spare_rows = true;
  return {ExtendedTo(RowsWithSpares(x.values()), x.values()), LengthsStandIn(x.lengths(), lengths)};
}

Ragged MapTokens(const Ragged& x, const std::function<Tensor(const Ragged&)>& function) {
  const Ragged argument = internal::WithSpareRows(x);
  const Tensor y = function(argument);
  const int64_t rows = argument.values().size(0);
  if (y.rank() == 0 || y.size(0) != rows)
    throw BadInput("MapTokens: the function gave shape ", y.shape(), " for ", rows, " rows");
  if (!NeedsSpareRows(x)) return x.With(y);
  const auto [whole, count] = internal::Unwrap(x.values());
  if (!count.defined()) return x.With(y.View(y.shape().With(0, whole.size(0))));
  // Padding must be zeros, and the gradient that arrives for it is garbage.
  Tensor is_token = Iota(rows, y.device()) < count;
  while (is_token.rank() < y.rank()) is_token = Unsqueeze(is_token, 1);
  return x.With(internal::Wrap({Where(is_token, y, 0), count}));
}

}  // namespace lockstep
