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

// One SIMD vector of floats that reads like a float. See ops/primitives/math.h.
class Pack {
 public:
  using Vector = hn::Vec<FloatTag>;
  using Mask = hn::Mask<FloatTag>;
  static constexpr int64_t kLanes = hn::MaxLanes(FloatTag());

  LOCKSTEP_INLINE explicit Pack(Vector lanes) : lanes_(lanes) {}
  // NOLINTNEXTLINE(google-explicit-constructor): formulas mix lanes and numbers.
  LOCKSTEP_INLINE Pack(double value) : lanes_(hn::Set(FloatTag(), static_cast<float>(value))) {}

  LOCKSTEP_INLINE Vector lanes() const { return lanes_; }

  LOCKSTEP_INLINE friend Pack operator+(Pack a, Pack b) { return Pack(a.lanes_ + b.lanes_); }
  LOCKSTEP_INLINE friend Pack operator-(Pack a, Pack b) { return Pack(a.lanes_ - b.lanes_); }
  LOCKSTEP_INLINE friend Pack operator*(Pack a, Pack b) { return Pack(a.lanes_ * b.lanes_); }
  LOCKSTEP_INLINE friend Pack operator/(Pack a, Pack b) { return Pack(a.lanes_ / b.lanes_); }
  LOCKSTEP_INLINE friend Pack operator-(Pack a) { return Pack(hn::Neg(a.lanes_)); }
  LOCKSTEP_INLINE Pack& operator+=(Pack other) { return *this = *this + other; }

  LOCKSTEP_INLINE friend Mask operator<(Pack a, Pack b) { return hn::Lt(a.lanes_, b.lanes_); }
  LOCKSTEP_INLINE friend Mask operator>(Pack a, Pack b) { return hn::Gt(a.lanes_, b.lanes_); }
  LOCKSTEP_INLINE friend Mask operator==(Pack a, Pack b) { return hn::Eq(a.lanes_, b.lanes_); }

  LOCKSTEP_INLINE static Pack Select(Mask condition, Pack yes, Pack no) {
    return Pack(hn::IfThenElse(condition, yes.lanes_, no.lanes_));
  }

  LOCKSTEP_INLINE Pack Abs() const { return Pack(hn::Abs(lanes_)); }
  LOCKSTEP_INLINE Pack Sqrt() const { return Pack(hn::Sqrt(lanes_)); }

  // Highway's functions are defined on finite ranges only, so these supply IEEE's results beyond.
  LOCKSTEP_INLINE Pack Exp() const {
    return KeepingNan(Select(*this > 100, kInfinity, Pack(hn::Exp(FloatTag(), lanes_))));
  }
  LOCKSTEP_INLINE Pack Log() const {
    const Pack positive = Select(*this == kInfinity, *this, Pack(hn::Log(FloatTag(), lanes_)));
    return Select(*this > 0, positive, Select(*this == 0, -kInfinity, kNan));
  }
  LOCKSTEP_INLINE Pack Log1p() const { return KeepingNan(Pack(hn::Log1p(FloatTag(), lanes_))); }
  LOCKSTEP_INLINE Pack Tanh() const { return KeepingNan(Pack(hn::Tanh(FloatTag(), lanes_))); }

 private:
  static constexpr double kInfinity = std::numeric_limits<double>::infinity();
  static constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

  LOCKSTEP_INLINE Pack KeepingNan(Pack result) const {
    return Select(hn::IsNaN(lanes_), *this, result);
  }

  Vector lanes_;
};

// ScalarTile's methods for `count` columns, at most one vector's worth.
struct PackTile {
  int64_t column;
  int64_t count;

  LOCKSTEP_INLINE static Pack Splat(float value) { return Pack(hn::Set(FloatTag(), value)); }

  LOCKSTEP_INLINE Pack Load(const float* row) const {
    return Pack(count == Pack::kLanes ? hn::LoadU(FloatTag(), row + column)
                                      : hn::LoadN(FloatTag(), row + column, count));
  }

  LOCKSTEP_INLINE Pack LoadStrided(const float* row, int64_t stride) const {
    if (stride == 1) return Load(row);
    if (stride == 0) return Splat(*row);
    float gathered[Pack::kLanes] = {};
    for (int64_t i = 0; i < count; ++i) gathered[i] = row[(column + i) * stride];
    return Pack(hn::LoadU(FloatTag(), gathered));
  }

  LOCKSTEP_INLINE Pack LoadPadded(const float* row, int64_t length, float padding) const {
    if (column + count <= length) return Load(row);
    if (column >= length) return Splat(padding);
    return Pack(hn::LoadNOr(Splat(padding).lanes(), FloatTag(), row + column, length - column));
  }

  LOCKSTEP_INLINE void Store(float* row, Pack value) const {
    if (count == Pack::kLanes) {
      hn::StoreU(value.lanes(), FloatTag(), row + column);
    } else {
      hn::StoreN(value.lanes(), FloatTag(), row + column, count);
    }
  }
};

}  // namespace lockstep::LOCKSTEP_TARGET

#endif  // LOCKSTEP_OPS_PRIMITIVES_CPU_HIGHWAY_PACK_H_
