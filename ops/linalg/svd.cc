#include "ops/linalg/svd.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "ops/autograd/tape.h"
#include "ops/device/graph.h"
#include "ops/elementwise/elementwise.h"
#include "ops/linalg/gemm.h"
#include "ops/linalg/matmul.h"
#include "ops/linalg/svd_solver.h"
#include "ops/pattern/structure.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/shape_ops.h"
#include "ops/tensor/in_place.h"
#include "ops/tensor/launch.h"

namespace lockstep {
namespace {

double EpsilonOf(const Tensor& x) {
  return x.dtype() == DType::kFloat32 ? std::numeric_limits<float>::epsilon()
                                      : std::numeric_limits<double>::epsilon();
}

// Names one matrix in an error message, such as "matrix [1, 2] of the batch".
std::string NameMatrix(const Shape& batch, int64_t number) {
  if (batch.rank() == 0) return "the matrix";
  std::vector<int64_t> index(batch.rank());
  for (int axis = batch.rank() - 1; axis >= 0; number /= batch[axis--])
    index[axis] = number % batch[axis];
  return absl::StrCat("matrix [", absl::StrJoin(index, ", "), "] of the batch");
}

// For each matrix, a power of two near its largest entry. Dividing by it is exact, and keeps the
// solver's squares from overflowing or vanishing.
Tensor Scales(std::string_view op, const Tensor& a, const Shape& batch) {
  const Tensor largest = Max(Abs(a.View({batch.elements(), a.size(-2) * a.size(-1)})), 1);
  std::vector<double> scales = Cast(largest, DType::kFloat64).ToVector<double>();
  for (int64_t i = 0; i < std::ssize(scales); ++i) {
    if (!std::isfinite(scales[i]))
      throw BadInput(op, ": ", NameMatrix(batch, i), " holds NaN or infinity");
    scales[i] = scales[i] == 0 ? 1 : std::ldexp(1, std::ilogb(scales[i]));
  }
  return Cast(Tensor::FromVector(std::move(scales)), a.dtype()).To(a.device());
}

// The sign, +1 or -1, of the first entry of largest magnitude in each row. Magnitudes that differ
// only by rounding count as equal.
Tensor SignsOfRows(const Tensor& vt) {
  const Tensor sizes = Abs(vt);
  const Tensor first = ArgMax(sizes >= Unsqueeze(Max(sizes, -1), -1) * (1 - 8 * EpsilonOf(vt)), -1);
  const Tensor row_starts =
      Cast(Iota(first.elements(), vt.device()), DType::kFloat64) * static_cast<double>(vt.size(-1));
  const Tensor positions =
      Cast(row_starts + Cast(first.View(row_starts.shape()), DType::kFloat64), DType::kInt64);
  return 2 * (Pick(vt, positions).View(first.shape()) > 0) - 1;
}

WideSvd SolveWide(const Tensor& wide, bool with_vectors) {
  if (wide.device() == Device::kCpu) return SolveWithLapack(wide, with_vectors);
  WideSvd svd = SolveWithCusolver(wide.Clone(), with_vectors);
  if (!svd.failed.has_value()) return svd;
  // Jacobi's method can fail on large or ill-conditioned matrices where LAPACK does not.
  svd = SolveWithLapack(wide.To(Device::kCpu), with_vectors);
  for (Tensor* part : {&svd.s, &svd.u, &svd.vt}) {
    if (part->defined()) *part = part->To(wide.device());
  }
  return svd;
}

// The checked decomposition of `a`. Its results are not on the tape.
SvdResult Decompose(std::string_view op, const Tensor& given, bool with_vectors) {
  RequireNotCapturing(op);
  RequireFloating(op, given);
  if (given.rank() < 2) throw BadInput(op, ": needs [..., m, n], not ", given.shape());
  const Tensor a = given.Detach();
  const int64_t m = a.size(-2);
  const int64_t n = a.size(-1);
  const int64_t k = std::min(m, n);
  const Shape u_shape = a.shape().With(-1, k);
  const Shape vt_shape = a.shape().With(-2, k);
  const Shape s_shape = vt_shape.Without(-1);
  if (a.elements() == 0)
    return {Tensor::Empty(u_shape, a.options()), Tensor::Empty(s_shape, a.options()),
            Tensor::Empty(vt_shape, a.options())};
  const Shape batch = s_shape.Without(-1);
  // The solvers count their matrices, elements and work space in 32 bits.
  constexpr int64_t kMostElements = int64_t{1} << 28;
  if (std::max(m * n, batch.elements()) > kMostElements)
    throw BadInput(op, ": takes at most 2^28 matrices of 2^28 elements, not ", a.shape());

  const Tensor scales = Scales(op, a, batch).View({batch.elements(), 1});
  const Tensor scaled = (a.View({batch.elements(), m * n}) / scales).View({batch.elements(), m, n});
  const WideSvd wide = SolveWide(m > n ? Transpose(scaled) : scaled, with_vectors);
  if (wide.failed.has_value())
    throw Failure(op, ": the solver did not converge on ", NameMatrix(batch, *wide.failed));
  const Tensor s = (wide.s * scales).View(s_shape);
  if (!with_vectors) return {.s = s};
  const Tensor u = (m > n ? Transpose(wide.vt) : wide.u).View(u_shape);
  const Tensor vt = (m > n ? Transpose(wide.u) : wide.vt).View(vt_shape);
  const Tensor signs = SignsOfRows(vt);
  return {u * Unsqueeze(signs, -2), s, vt * Unsqueeze(signs, -1)};
}

// The singular values of a nonempty decomposition, with the arithmetic that its gradients share.
class Spectrum {
 public:
  explicit Spectrum(const SvdResult& svd) : Spectrum(svd, 16 * EpsilonOf(svd.s)) {}
  // Divisors up to `cutoff` times the largest value count as zero.
  Spectrum(const SvdResult& svd, double cutoff)
      : svd_(svd), negligible_(Unsqueeze(Slice(svd.s, -1, 0, 1), -1) * cutoff) {}

  Tensor by_row() const { return Unsqueeze(svd_.s, -1); }
  Tensor by_column() const { return Unsqueeze(svd_.s, -2); }

  // x / divisor, or 0 where the divisor counts as zero.
  Tensor Over(const Tensor& x, const Tensor& divisor) const {
    const Tensor counts = Abs(divisor) > negligible_;
    return x * counts / (divisor * counts + (1 - counts));
  }

  // U core Vᵀ, plus the parts of d_u and d_vt that point out of their factors' spans, over S.
  Tensor Gradient(const Tensor& core, const Tensor& d_u, const Tensor& ut_d_u, const Tensor& d_vt,
                  const Tensor& d_vt_v) const {
    const auto& [u, s, vt] = svd_;
    if (d_vt.defined() && vt.size(-1) > s.size(-1))
      return MatMul(u, MatMul(core - Over(d_vt_v, by_row()), vt) + Over(d_vt, by_row()));
    if (d_u.defined() && u.size(-2) > s.size(-1))
      return MatMul(MatMul(u, core - Over(ut_d_u, by_column())) + Over(d_u, by_column()), vt);
    return MatMul(u, MatMul(core, vt));
  }

 private:
  SvdResult svd_;
  Tensor negligible_;
};

Tensor Skew(const Tensor& x) { return x - Transpose(x); }

Tensor SvdGradient(const SvdResult& svd, const Tensor& d_u, const Tensor& d_s, const Tensor& d_vt) {
  if (!d_u.defined() && !d_vt.defined()) return MatMul(svd.u * Unsqueeze(d_s, -2), svd.vt);
  const int64_t k = svd.s.size(-1);
  const Tensor zeros = Tensor::Zeros(svd.u.shape().With(-2, k), svd.u.options());
  const Tensor ut_d_u = d_u.defined() ? Product(Transposed(svd.u), {d_u}) : zeros;
  const Tensor d_vt_v = d_vt.defined() ? Product({d_vt}, Transposed(svd.vt)) : zeros;
  const Spectrum spectrum(svd);
  // The term that rotates two of U's and of V's vectors the same way divides by the difference of
  // their singular values, and is dropped if they are equal. The other divides by their sum.
  Tensor core =
      0.5 * (spectrum.Over(Skew(ut_d_u - d_vt_v), spectrum.by_column() - spectrum.by_row()) +
             spectrum.Over(Skew(ut_d_u + d_vt_v), spectrum.by_column() + spectrum.by_row()));
  if (d_s.defined()) {
    const Tensor numbers = Cast(Iota(k, d_s.device()), d_s.dtype());
    core = core + Equal(Unsqueeze(numbers, 1), numbers) * Unsqueeze(d_s, -1);
  }
  return spectrum.Gradient(core, d_u, ut_d_u, d_vt, d_vt_v);
}

// Records `result` with `gradient`, which need not handle an empty input.
Tensor RecordUnlessEmpty(const Tensor& result, const Tensor& a,
                         const std::function<Tensor(const Tensor&)>& gradient) {
  return a.elements() == 0 ? result : Record(result, {{a, gradient}});
}

Tensor ValuesFor(std::string_view op, const Tensor& a) {
  const SvdResult svd = Decompose(op, a, WouldRecord({a}));
  return RecordUnlessEmpty(svd.s.Detach(), a,
                           [svd](const Tensor& d_s) { return SvdGradient(svd, {}, d_s, {}); });
}

}  // namespace

SvdResult Svd(const Tensor& a) {
  const SvdResult svd = Decompose("Svd", a, /*with_vectors=*/true);
  if (a.elements() == 0) return svd;
  Record({svd.u, svd.s, svd.vt}, {a}, [svd](const std::vector<Tensor>& d) {
    return std::vector{SvdGradient(svd, d[0], d[1], d[2])};
  });
  return svd;
}

Tensor SingularValues(const Tensor& a) { return ValuesFor("SingularValues", a); }

Tensor Polar(const Tensor& a) {
  const SvdResult svd = Decompose("Polar", a, /*with_vectors=*/true);
  return RecordUnlessEmpty(MatMul(svd.u, svd.vt), a, [svd](const Tensor& dy) {
    const Spectrum spectrum(svd);
    const Tensor d_u = Product({dy}, Transposed(svd.vt));
    const Tensor d_vt = Product(Transposed(svd.u), {dy});
    const Tensor inside = Product({d_vt}, Transposed(svd.vt));
    return spectrum.Gradient(spectrum.Over(Skew(inside), spectrum.by_column() + spectrum.by_row()),
                             d_u, inside, d_vt, inside);
  });
}

Tensor PseudoInverse(const Tensor& a, std::optional<double> cutoff) {
  if (cutoff.has_value() && !(*cutoff >= 0))
    throw BadInput("PseudoInverse: the cutoff must be at least 0, not ", *cutoff);
  const SvdResult svd = Decompose("PseudoInverse", a, /*with_vectors=*/true);
  if (a.elements() == 0) return Transpose(a.Detach());
  const Spectrum cut(
      svd, cutoff.value_or(EpsilonOf(a) * static_cast<double>(std::max(a.size(-2), a.size(-1)))));
  // 1 / s for each singular value above the cutoff and 0 for the rest, as a row and as a column.
  const Tensor across = cut.Over(ScalarLike(a, 1), cut.by_column());
  const Tensor down = Transpose(across);
  return Record(
      Product(Transposed(svd.vt), Transposed(svd.u * across)),
      {{a, [=](const Tensor& dy) {
          const Spectrum exact(svd, 0);
          const Tensor d_u = Product(Transposed(dy), Transposed(svd.vt));
          const Tensor d_vt = Product(Transposed(svd.u), Transposed(dy));
          const Tensor inside = Product(Transposed(svd.u), {d_u});
          // (1/a - 1/b) / (a - b) for each pair of singular values. If both are above the cutoff it
          // equals -1 / (a b), which holds for equal values too.
          const Tensor by_gap = exact.Over((down - across) * (1 - (down > 0) * (across > 0)),
                                           exact.by_row() - exact.by_column()) -
                                down * across;
          const Tensor by_sum = exact.Over(down + across, exact.by_row() + exact.by_column());
          const Tensor core = 0.5 * ((inside + Transpose(inside)) * by_gap + Skew(inside) * by_sum);
          return exact.Gradient(core, d_u * across, inside * across, d_vt * down, inside * down);
        }}});
}

Tensor NuclearNorm(const Tensor& a) { return Sum(ValuesFor("NuclearNorm", a), -1); }

Tensor SpectralNorm(const Tensor& a) {
  const Tensor s = ValuesFor("SpectralNorm", a);
  return s.size(-1) == 0 ? Sum(s, -1) : Max(s, -1);
}

}  // namespace lockstep
