#ifndef LOCKSTEP_OPS_PRIMITIVES_CPU_HIGHWAY_PACK_H_
#define LOCKSTEP_OPS_PRIMITIVES_CPU_HIGHWAY_PACK_H_

#include <cstdint>
#include <limits>
#include <numbers>
#include <utility>

#include "hwy/contrib/math/math-inl.h"
#include "hwy/highway.h"
#include "ops/primitives/arguments.h"

namespace lockstep::LOCKSTEP_TARGET {

namespace hn = hwy::HWY_NAMESPACE;
using FloatTag = hn::ScalableTag<float>;

constexpr int64_t kVectorLanes = hn::MaxLanes(FloatTag());
// The SIMD vectors in a Pack. With AVX2 it takes two to fill a cache line, so that a kernel
// computes an index and prefetches once for each line of an embedding row.
constexpr int kPackVectors = kVectorLanes == 8 ? 2 : 1;

// SIMD vectors of floats with the operators of one float, so that the formulas of
// ops/primitives/math.h serve both.
class Pack {
 public:
  using Vector = hn::Vec<FloatTag>;
  struct Mask {
    hn::Mask<FloatTag> parts[kPackVectors];
  };
  static constexpr int64_t kLanes = kPackVectors * kVectorLanes;

  // NOLINTNEXTLINE(google-explicit-constructor): formulas mix lanes and numbers.
  LOCKSTEP_INLINE Pack(double value) {
    for (Vector& part : parts_) part = hn::Set(FloatTag(), static_cast<float>(value));
  }
  // Builds a Pack whose vector i is part(i).
  template <typename Part>
  LOCKSTEP_INLINE static Pack Of(const Part& part) {
    Pack pack(0);
    for (int i = 0; i < kPackVectors; ++i) pack.parts_[i] = part(i);
    return pack;
  }
  LOCKSTEP_INLINE Vector operator[](int i) const { return parts_[i]; }

  LOCKSTEP_INLINE friend Pack operator+(Pack a, Pack b) {
    return Of([&](int i) { return a[i] + b[i]; });
  }
  LOCKSTEP_INLINE friend Pack operator-(Pack a, Pack b) {
    return Of([&](int i) { return a[i] - b[i]; });
  }
  LOCKSTEP_INLINE friend Pack operator*(Pack a, Pack b) {
    return Of([&](int i) { return a[i] * b[i]; });
  }
  LOCKSTEP_INLINE friend Pack operator/(Pack a, Pack b) {
    return Of([&](int i) { return a[i] / b[i]; });
  }
  LOCKSTEP_INLINE friend Pack operator-(Pack a) {
    return Of([&](int i) { return hn::Neg(a[i]); });
  }
  LOCKSTEP_INLINE Pack& operator+=(Pack other) { return *this = *this + other; }
  LOCKSTEP_INLINE friend Mask operator<(Pack a, Pack b) {
    return MaskOf([&](int i) { return hn::Lt(a[i], b[i]); });
  }
  LOCKSTEP_INLINE friend Mask operator>(Pack a, Pack b) { return b < a; }
  LOCKSTEP_INLINE friend Mask operator==(Pack a, Pack b) {
    return MaskOf([&](int i) { return hn::Eq(a[i], b[i]); });
  }

  LOCKSTEP_INLINE static Pack Select(Mask condition, Pack yes, Pack no) {
    return Of([&](int i) { return hn::IfThenElse(condition.parts[i], yes[i], no[i]); });
  }
  LOCKSTEP_INLINE Pack Abs() const {
    return Of([&](int i) { return hn::Abs(parts_[i]); });
  }
  LOCKSTEP_INLINE Pack Sqrt() const {
    return Of([&](int i) { return hn::Sqrt(parts_[i]); });
  }

  // Highway's Exp, Log and Log1p are defined on finite ranges only, so these wrappers supply IEEE's
  // results beyond them.
  LOCKSTEP_INLINE Pack Exp() const {
    return KeepingNan(
        Select(*this > 100, kInfinity, Of([&](int i) { return hn::Exp(FloatTag(), parts_[i]); })));
  }
  LOCKSTEP_INLINE Pack Log() const {
    const Pack positive = Select(*this == kInfinity, *this,
                                 Of([&](int i) { return hn::Log(FloatTag(), parts_[i]); }));
    return Select(*this > 0, positive, Select(*this == 0, -kInfinity, kNan));
  }
  LOCKSTEP_INLINE Pack Log1p() const {
    return KeepingNan(Of([&](int i) { return hn::Log1p(FloatTag(), parts_[i]); }));
  }
  // Sigmoid and Tanh take most of a recurrent cell's time, so they clamp their argument and use the
  // cheaper Exponential.
  LOCKSTEP_INLINE Pack Sigmoid() const {
    const auto [power, fraction] =
        Exponential(Select(*this > 87, -87, Select(*this < -88, 88, -*this)));
    return Select(*this < -88, 0, 1 / (1 + power + power * fraction));
  }
  LOCKSTEP_INLINE Pack Tanh() const {
    const auto [power, fraction] =
        Exponential(2 * Select(*this > 10, 10, Select(*this < -10, -10, *this)));
    const Pack exp_minus_1 = (power - 1) + power * fraction;
    return exp_minus_1 / (exp_minus_1 + 2);
  }

 private:
  static constexpr double kInfinity = std::numeric_limits<double>::infinity();
  static constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

  LOCKSTEP_INLINE static Pack MulAdd(Pack a, Pack b, Pack c) {
    return Of([&](int i) { return hn::MulAdd(a[i], b[i], c[i]); });
  }
  // Returns {power, fraction}, where exp(x) = power * (1 + fraction) and `power` is a power of two.
  // x must be from -87 to 88, or NaN, which gives NaN.
  LOCKSTEP_INLINE static std::pair<Pack, Pack> Exponential(Pack x) {
    // Adding kRounder rounds a float to a whole number, and leaves that number plus a float's
    // exponent bias in the low bits.
    constexpr double kRounder = 0x1.8p23 + 127;
    // The first part of ln 2 has few bits, so that its multiples are exact.
    constexpr double kLn2Head = 0x1.62ep-1;
    const Pack rounded = MulAdd(x, std::numbers::log2e, kRounder);
    const Pack twos = rounded - kRounder;
    const Pack r = MulAdd(twos, kLn2Head - std::numbers::ln2, MulAdd(twos, -kLn2Head, x));
    Pack series = 1.0 / 5040;
    for (const double factorial : {720.0, 120.0, 24.0, 6.0, 2.0})
      series = MulAdd(series, r, 1 / factorial);
    const Pack power = Of([&](int i) {
      return hn::BitCast(
          FloatTag(), hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<FloatTag>(), rounded[i])));
    });
    return {power, MulAdd(series, r * r, r)};
  }
  template <typename Part>
  LOCKSTEP_INLINE static Mask MaskOf(const Part& part) {
    Mask mask;
    for (int i = 0; i < kPackVectors; ++i) mask.parts[i] = part(i);
    return mask;
  }
  LOCKSTEP_INLINE Pack KeepingNan(Pack result) const {
    return Select(MaskOf([&](int i) { return hn::IsNaN(parts_[i]); }), *this, result);
  }

  Vector parts_[kPackVectors];
};

// A tile (see kernel.h) of `count` columns, at most one Pack's worth, with ScalarTile's methods.
struct PackTile {
  int64_t column;
  int64_t count;

  LOCKSTEP_INLINE static Pack Splat(float value) {
    return Pack::Of([&](int /*i*/) { return hn::Set(FloatTag(), value); });
  }
  LOCKSTEP_INLINE Pack Load(const float* row) const { return LoadFirst(count, row + column, 0); }
  LOCKSTEP_INLINE Pack LoadStrided(const float* row, int64_t stride) const {
    if (stride == 1) return Load(row);
    if (stride == 0) return Splat(*row);
    float gathered[Pack::kLanes] = {};
    for (int64_t i = 0; i < count; ++i) gathered[i] = row[(column + i) * stride];
    return LoadFirst(Pack::kLanes, gathered, 0);
  }
  LOCKSTEP_INLINE Pack LoadPadded(const float* row, int64_t length, float padding) const {
    return column + count <= length ? Load(row) : LoadFirst(length - column, row + column, padding);
  }
  LOCKSTEP_INLINE void Store(float* row, Pack value) const {
    for (int i = 0; i < kPackVectors; ++i) {
      float* const to = row + column + i * kVectorLanes;
      if (count == Pack::kLanes) {
        hn::StoreU(value[i], FloatTag(), to);
      } else {
        hn::StoreN(value[i], FloatTag(), to, LanesIn(i, count));
      }
    }
  }

 private:
  // How many of a Pack's first `lanes` lanes lie in vector `i` or a later one.
  LOCKSTEP_INLINE static size_t LanesIn(int i, int64_t lanes) {
    return lanes > i * kVectorLanes ? lanes - i * kVectorLanes : 0;
  }
  LOCKSTEP_INLINE static Pack LoadFirst(int64_t lanes, const float* from, float padding) {
    return Pack::Of([&](int i) {
      return lanes == Pack::kLanes ? hn::LoadU(FloatTag(), from + i * kVectorLanes)
                                   : hn::LoadNOr(Splat(padding)[i], FloatTag(),
                                                 from + i * kVectorLanes, LanesIn(i, lanes));
    });
  }
};

}  // namespace lockstep::LOCKSTEP_TARGET

#endif  // LOCKSTEP_OPS_PRIMITIVES_CPU_HIGHWAY_PACK_H_
