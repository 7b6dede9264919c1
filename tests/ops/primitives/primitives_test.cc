#include <algorithm>
#include <numeric>
#include <random>

#include "ops/tensor/launch_primitive.h"
#include "tests/support/support.h"

namespace lockstep {
namespace {

std::vector<int64_t> RandomKeys(int64_t count, int bits) {
  std::mt19937_64 random(count + bits);
  std::vector<int64_t> keys(count);
  for (int64_t& key : keys) key = static_cast<int64_t>(random() >> (64 - bits));
  return keys;
}

TEST(PrimitivesTest, SortIsStableOnTheChosenBits) {
  constexpr int kFirstBit = 5;
  for (const int64_t count : {0, 1, 100, 60'000}) {
    for (const int last_bit : {6, 16, 26, 30, 63}) {
      const std::vector<int64_t> keys = RandomKeys(count, last_bit);
      std::vector<int64_t> expected = keys;
      std::ranges::stable_sort(expected, {}, [](int64_t key) { return key >> kFirstBit; });
      ForEachCpuSetting([&] {
        const Tensor input = Ids(keys);
        const Tensor sorted = Tensor::Empty(input.shape(), input.options());
        LaunchPrimitive(TestDevice(),
                        kernels::SortKeys{input.data<int64_t>(), sorted.data<int64_t>(), count,
                                          kFirstBit, last_bit});
        EXPECT_TRUE(sorted.ToVector<int64_t>() == expected)
            << count << " keys of " << last_bit << " bits";
      });
    }
  }
}

TEST(PrimitivesTest, SortMergesAscendingRuns) {
  for (const int runs : {1, 2, 3, 5, 8, 9}) {
    std::vector<int64_t> keys;
    for (int run = 0; run < runs; ++run) {
      std::vector<int64_t> part = RandomKeys(run == 2 ? 0 : 1 + 37 * run, 8);
      std::ranges::sort(part);
      keys.insert(keys.end(), part.begin(), part.end());
    }
    const Tensor input = Ids(keys);
    const Tensor sorted = Tensor::Empty(input.shape(), input.options());
    LaunchPrimitive(TestDevice(), kernels::SortKeys{input.data<int64_t>(), sorted.data<int64_t>(),
                                                    input.elements(), 0, 8, runs});
    std::ranges::sort(keys);
    EXPECT_EQ(sorted.ToVector<int64_t>(), keys) << runs << " runs";
  }
}

TEST(PrimitivesTest, FindsWhereRunsStart) {
  const Tensor keys = Ids({0, 1, 4, 8, 9, 11});
  const Tensor starts = Ids(std::vector<int64_t>(7));
  const Tensor runs = Ids({-1});
  LaunchPrimitive(TestDevice(), kernels::FindRuns{keys.data<int64_t>(), 6, 2,
                                                  starts.data<int64_t>(), runs.data<int64_t>()});
  ASSERT_EQ(runs.item(), 3);
  EXPECT_THAT(Values(starts.View({3})), testing::ElementsAre(0, 2, 3));

  LaunchPrimitive(TestDevice(), kernels::FindRuns{keys.data<int64_t>(), 0, 2,
                                                  starts.data<int64_t>(), runs.data<int64_t>()});
  EXPECT_EQ(runs.item(), 0);
}

TEST(PrimitivesTest, ScanSumsWhatCameBefore) {
  std::vector<int64_t> expected = RandomKeys(10'000, 40);
  const Tensor values = Ids(expected);
  int64_t total = 0;
  for (int64_t& value : expected) total += std::exchange(value, total);
  LaunchPrimitive(TestDevice(), kernels::ExclusiveScan{values.data<int64_t>(), values.elements()});
  EXPECT_TRUE(values.ToVector<int64_t>() == expected);
}

}  // namespace
}  // namespace lockstep
