#ifndef LOCKSTEP_OPS_PRIMITIVES_CPU_HIGHWAY_PACK_H_
#define LOCKSTEP_OPS_PRIMITIVES_CPU_HIGHWAY_PACK_H_

#include <cstdint>
#include <limits>

#include "hwy/contrib/math/math-inl.h"
#include "hwy/highway.h"
#include "ops/primitives/arguments.h"

namespace lockstep::LOCKSTEP_TARGET {

namespace hn = hwy::HWY_NAMESPACE;
using FloatTag = hn::ScalableTag<float>;

constexpr int64_t kVectorLanes = hn::MaxLanes(FloatTag());
// With AVX2, two vectors make a cache line, so a table's row pays once for its index and prefetch.
constexpr int kPackVectors = kVectorLanes == 8 ? 2 : 1;

// SIMD vectors of floats that read like one float. See ops/primitives/math.h.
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
  // The pack whose vector i is part(i).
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

  // Highway's functions are defined on finite ranges only, so these supply IEEE's results beyond.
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
  LOCKSTEP_INLINE Pack Tanh() const {
    return KeepingNan(Of([&](int i) { return hn::Tanh(FloatTag(), parts_[i]); }));
  }

 private:
  static constexpr double kInfinity = std::numeric_limits<double>::infinity();
  static constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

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

// ScalarTile's methods for `count` columns, at most one pack's worth.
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
  // How many of the first `lanes` lanes reach vector `i` or beyond.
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
