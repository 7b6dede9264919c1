#ifndef LOCKSTEP_OPS_PRIMITIVES_SHARD_MAP_H_
#define LOCKSTEP_OPS_PRIMITIVES_SHARD_MAP_H_

#include <cstdint>

#include "ops/primitives/arguments.h"

namespace lockstep {

// Where the rows of a sharded table live. Each block of `ranks` neighbouring ids has one row on
// every rank, rotated by a hash of the block's number. So neighbours and multiples are both spread
// evenly, and a range of ids is a range of each rank's local rows.
struct ShardMap {
  struct Place {
    int64_t owner;
    int64_t local_row;
  };

  int64_t rows = 0;
  int64_t ranks = 1;

  // The same on all ranks, so a rank's last row may stand for no id.
  LOCKSTEP_INLINE int64_t local_rows() const { return DivideRoundingUp(rows, ranks); }

  LOCKSTEP_INLINE Place PlaceOf(int64_t id) const {
    // Dividing 32-bit numbers is several times as fast.
    const int64_t block =
        rows >> 32 == 0 ? static_cast<uint32_t>(id) / static_cast<uint32_t>(ranks) : id / ranks;
    const int64_t owner = id - block * ranks + RotationOf(block);
    return {owner - (owner >= ranks ? ranks : 0), block};
  }

  LOCKSTEP_INLINE int64_t IdAt(Place place) const {
    const int64_t offset = place.owner - RotationOf(place.local_row);
    return place.local_row * ranks + offset + (offset < 0 ? ranks : 0);
  }

  LOCKSTEP_INLINE int64_t RotationOf(int64_t block) const {
    uint64_t hash = static_cast<uint64_t>(block) * 0x9E3779B97F4A7C15;
    hash = (hash ^ (hash >> 32)) * 0xD6E8FEB86659FD93;
    return static_cast<int64_t>((hash >> 32) * static_cast<uint64_t>(ranks) >> 32);
  }
};

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_PRIMITIVES_SHARD_MAP_H_
