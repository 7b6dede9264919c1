#ifndef LOCKSTEP_OPS_PRIMITIVES_CPU_TEAM_H_
#define LOCKSTEP_OPS_PRIMITIVES_CPU_TEAM_H_

#include <cstdint>
#include <type_traits>

#include "ops/primitives/cpu/highway_pack.h"
#include "ops/primitives/row_lanes.h"
#include "ops/primitives/scalar_tile.h"

namespace lockstep::LOCKSTEP_TARGET {

// The lanes that share a row in ForEachRow (see kernel.h). On a CPU, one thread does the work of
// all lanes, in the GPU's order.
template <typename T>
struct Team {
  int lanes;

  LOCKSTEP_INLINE bool is_leader() const { return true; }

  template <typename Visit>
  LOCKSTEP_INLINE void ForEach(int64_t length, const Visit& visit) const {
    ForEachTileIn(0, length, [&](auto tile, auto /*place*/) { visit(tile); });
  }

  template <typename Combine, typename Term>
  LOCKSTEP_INLINE T Reduce(int64_t length, T identity, const Combine& combine,
                           const Term& term) const {
    alignas(64) T totals[kBlockLanes];
    for (int lane = 0; lane < kWarpLanes; ++lane) totals[lane] = identity;
    for (int lane = kWarpLanes; lane < lanes; ++lane) totals[lane] = identity;
    for (int64_t first = 0; first < length; first += lanes) {
      const int64_t count = length - first < lanes ? length - first : lanes;
      ForEachTileIn(first, count, [&](auto tile, auto place) {
        place.Store(totals, combine(place.Load(totals), term(tile)));
      });
    }
    return FoldHalves<kBlockLanes / 2>(totals, combine);
  }

 private:
  // Calls visit(tile, place) for `count` columns from `first`. `place` is the same tile with its
  // columns numbered from 0.
  template <typename Visit>
  LOCKSTEP_INLINE static void ForEachTileIn(int64_t first, int64_t count, const Visit& visit) {
    int64_t at = 0;
    if constexpr (std::is_same_v<T, float>) {
      for (; at + Pack::kLanes <= count; at += Pack::kLanes)
        visit(PackTile{first + at, Pack::kLanes}, PackTile{at, Pack::kLanes});
      if (at < count) visit(PackTile{first + at, count - at}, PackTile{at, count - at});
    } else {
      for (; at < count; ++at) visit(ScalarTile<T>{first + at}, ScalarTile<T>{at});
    }
  }

  template <int kHalf, typename Combine>
  LOCKSTEP_INLINE T FoldHalves(T* totals, const Combine& combine) const {
    if constexpr (kHalf == 0) {
      return totals[0];
    } else {
      if (kHalf < lanes) {
        for (int lane = 0; lane < kHalf; ++lane)
          totals[lane] = combine(totals[lane], totals[lane + kHalf]);
      }
      return FoldHalves<kHalf / 2>(totals, combine);
    }
  }
};

}  // namespace lockstep::LOCKSTEP_TARGET

#endif  // LOCKSTEP_OPS_PRIMITIVES_CPU_TEAM_H_
