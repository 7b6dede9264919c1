#include <vector>

#include "ops/broadcast/strides.h"
#include "ops/elementwise/elementwise.h"
#include "ops/elementwise/sparse_elementwise.h"
#include "ops/pattern/structure.h"
#include "ops/shape/shape_ops.h"
#include "ops/tensor/launch.h"
#include "ops/tensor/tensor_state.h"

namespace lockstep {
namespace {

using internal::ValuesOf;
using internal::WithValues;

Tensor BothCsr(std::string_view op, DenseBinary dense, ZeroRules zeros, const Tensor& a,
               const Tensor& b) {
  if (a.shape() != b.shape())
    throw BadInput(op, ": CSR shapes ", a.shape(), " and ", b.shape(), " differ");
  if (a.state().csr == b.state().csr) return WithValues(a, dense(ValuesOf(a), ValuesOf(b)));

  const PatternUnion both = UnionOf(a, b);
  const auto spread = [&](const Tensor& places, const Tensor& values) {
    return Overwrite(Tensor::Zeros(both.positions.shape(), a.options()), places, values);
  };
  const Tensor of_a = spread(both.places_of_a, ValuesOf(a));
  const Tensor of_b = spread(both.places_of_b, ValuesOf(b));
  if (!zeros.first || !zeros.second) return CsrOf(a.shape(), {both.positions, dense(of_a, of_b)});

  const auto is_stored = [&](const Tensor& places) {
    return spread(places, Tensor::Full(places.shape(), 1, a.options()));
  };
  const Tensor shared =
      NonzeroRows(Unsqueeze(is_stored(both.places_of_a) * is_stored(both.places_of_b), 1));
  return CsrOf(a.shape(),
               {Pick(both.positions, shared), dense(Pick(of_a, shared), Pick(of_b, shared))});
}

}  // namespace

Tensor ApplyWithCsr(std::string_view op, DenseBinary dense, ZeroRules zeros, const Tensor& a,
                    const Tensor& b) {
  RequireAlike(op, a, b);
  if (a.storage() == b.storage()) return BothCsr(op, dense, zeros, a, b);

  const bool csr_is_first = a.storage() == Storage::kCsr;
  const Tensor& csr = csr_is_first ? a : b;
  const Tensor& other = csr_is_first ? b : a;
  RequireFloating(op, other);
  if (BroadcastShapes(op, a.shape(), b.shape()) != csr.shape()) {
    throw BadInput(op, ": shape ", other.shape(), " is larger than the CSR operand's ", csr.shape(),
                   ", which does not broadcast");
  }
  const auto apply = [&](const Tensor& of_csr, const Tensor& of_other) {
    return csr_is_first ? dense(of_csr, of_other) : dense(of_other, of_csr);
  };
  const std::vector<int64_t> strides = BroadcastStrides(other.shape(), csr.shape());
  const Tensor in_other = PositionsOf(csr, strides[0], strides[1]);
  const Tensor at_entries = apply(ValuesOf(csr), Pick(other, in_other));
  if (csr_is_first ? zeros.first : zeros.second) return WithValues(csr, at_entries);

  const Tensor at_zeros = apply(ScalarLike(other, 0), other);
  if (other.shape() == csr.shape()) return Overwrite(at_zeros, in_other, at_entries);
  return Overwrite(BroadcastTo(at_zeros, csr.shape()), PositionsOf(csr), at_entries);
}

}  // namespace lockstep
