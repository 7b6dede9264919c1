#include "ops/primitives/shard_map.h"

#include "ops/tensor/shard.h"
#include "tests/support/support.h"

namespace lockstep {
namespace {

TEST(ShardMapTest, EachIdHasOnePlaceAndARangeOfIdsIsARangeOnEachRank) {
  for (const int64_t first : {int64_t{0}, int64_t{1} << 40}) {
    for (const int ranks : {2, 3, 7, 32}) {
      const internal::ShardLayout layout{.map = {first + 100, ranks}};
      const Range ids{first + 11, first + 90};
      for (int64_t id = first; id < first + 100; ++id) {
        const ShardMap::Place place = layout.map.PlaceOf(id);
        ASSERT_EQ(layout.map.IdAt(place), id);
        ASSERT_LT(place.local_row, layout.map.local_rows());
        const Range local = layout.LocalRange(static_cast<int>(place.owner), ids);
        ASSERT_EQ(place.local_row >= local.begin && place.local_row < local.end,
                  id >= ids.begin && id < ids.end);
      }
    }
  }
}

TEST(ShardMapTest, SpreadsIdsOfAnyStride) {
  for (const int ranks : {2, 3, 8, 32}) {
    for (const int64_t stride : {1, ranks, ranks * ranks, 1000, 1 << 16}) {
      constexpr int64_t kIds = 20'000;
      const ShardMap map{kIds * stride, ranks};
      std::vector<double> owned(ranks);
      for (int64_t i = 0; i < kIds; ++i) ++owned[map.PlaceOf(i * stride).owner];
      EXPECT_LT(std::ranges::max(owned) * ranks / kIds, 1.2) << ranks << " " << stride;
    }
  }
}

}  // namespace
}  // namespace lockstep
