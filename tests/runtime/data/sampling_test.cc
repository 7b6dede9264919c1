#include "runtime/data/sampling.h"

#include <algorithm>
#include <numeric>
#include <random>
#include <set>

#include "tests/support/support.h"

namespace lockstep {
namespace {

std::vector<int64_t> Order(int64_t size, RandomKey key) {
  const Permutation permutation(size, key);
  std::vector<int64_t> order(size);
  for (int64_t i = 0; i < size; ++i) order[i] = permutation[i];
  return order;
}

TEST(PermutationTest, TakesEachRowOnce) {
  for (const int64_t size : {1, 2, 3, 255, 256, 257, 10'000}) {
    std::vector<int64_t> order = Order(size, RandomKey(size));
    std::ranges::sort(order);
    EXPECT_EQ(order, NumbersIn({0, size}).ToVector<int64_t>());
  }
}

TEST(PermutationTest, PutsEveryRowFirstEquallyOften) {
  std::vector<int> firsts(7);
  for (int epoch = 0; epoch < 7000; ++epoch) ++firsts[Permutation(7, RandomKey().Fork(epoch))[0]];
  for (const int count : firsts) EXPECT_NEAR(count, 1000, 120);
}

TEST(PermutationTest, MixesAFileThatIsSortedByLabel) {
  const std::vector<int64_t> order = Order(100'000, RandomKey().Fork(1));
  for (auto batch = order.begin(); batch != order.end(); batch += 1000) {
    EXPECT_NEAR(std::count_if(batch, batch + 1000, [](int64_t row) { return row < 50'000; }), 500,
                65);
  }
}

TEST(EpochOrderTest, TakesEachRowOnceAfterAskingForItAndHoldsAtMostTwoWindows) {
  for (const int64_t size : {int64_t{1}, int64_t{700}, 3 * EpochOrder::kWindowRows + 12'345}) {
    const EpochOrder order(size, RandomKey(size));
    // 1 once it is asked for, and 2 once it is taken.
    std::vector<int> states(size);
    int64_t waiting = 0;
    for (int64_t begin = 0; begin < size; begin += 3001) {
      const Range batch{begin, std::min(begin + 3001, size)};
      order.ForEachRunAhead(batch, begin == 0, [&](Range run) {
        for (int64_t row = run.begin; row < run.end; ++row) ++states[row];
        waiting += run.size();
      });
      ASSERT_LE(waiting, 2 * EpochOrder::kWindowRows);
      const Tensor rows = NumbersIn(batch);
      order.Apply(NumbersOf(rows));
      ASSERT_TRUE(
          std::ranges::all_of(NumbersOf(rows), [&](int64_t row) { return ++states[row] == 2; }));
      waiting -= batch.size();
    }
  }
}

TEST(EpochOrderTest, MixesALargeFileThatIsSortedByLabelAnewInEachEpoch) {
  constexpr int64_t kSize = 1'000'000'000;
  std::set<int64_t> firsts;
  for (int64_t epoch = 0; epoch < 20; ++epoch) {
    const Tensor rows = NumbersIn({epoch * 1'000'000, epoch * 1'000'000 + 1000});
    EpochOrder(kSize, RandomKey().Fork(epoch)).Apply(NumbersOf(rows));
    EXPECT_NEAR(std::ranges::count_if(NumbersOf(rows), [](int64_t row) { return row < kSize / 2; }),
                500, 100);
    firsts.insert(NumbersOf(rows)[0]);
  }
  EXPECT_EQ(firsts.size(), 20);
}

TEST(ShardTest, ShardsCoverTheBatchInOrderAndEvenly) {
  for (int ranks = 1; ranks <= 9; ++ranks) {
    for (int64_t size = 0; size <= 20; ++size) {
      int64_t next = 100;
      for (int rank = 0; rank < ranks; ++rank) {
        const Range shard = ShardOf({100, 100 + size}, rank, ranks);
        EXPECT_EQ(std::exchange(next, shard.end), shard.begin);
        EXPECT_THAT(shard.size(), testing::AnyOf(size / ranks, size / ranks + 1));
      }
      EXPECT_EQ(next, 100 + size);
    }
  }
}

TEST(HoldOutTest, SplitsTheRowsWithNoneLostOrShared) {
  const auto data = std::make_shared<TensorDataset>(NumbersIn({0, 100}), Tensor());
  const auto [train, valid] = HoldOut(data, 0.1, RandomKey(1));
  ASSERT_EQ(valid->size(), 10);
  std::vector<double> rows = Values(Concatenate(
      {train->Take(NumbersIn({0, train->size()})).inputs, valid->Take(NumbersIn({0, 10})).inputs}));
  EXPECT_FALSE(std::ranges::is_sorted(rows));
  std::ranges::sort(rows);
  EXPECT_EQ(rows, Values(data->inputs()));
  EXPECT_THAT(ErrorOf([&] { HoldOut(data, 0.001, RandomKey(1)); }),
              testing::HasSubstr("none of the 100 rows for validation"));
}

TEST(HoldOutTest, EveryFractionSplitsEverySize) {
  for (int64_t size = 2; size < 24; ++size) {
    const auto data = std::make_shared<TensorDataset>(NumbersIn({0, size}), Tensor());
    for (int64_t held = 1; held < size; ++held) {
      const auto [train, valid] =
          HoldOut(data, static_cast<double>(held) / static_cast<double>(size), RandomKey(held));
      std::vector<double> rows;
      std::ranges::merge(Values(train->Take(NumbersIn({0, size - held})).inputs),
                         Values(valid->Take(NumbersIn({0, held})).inputs),
                         std::back_inserter(rows));
      EXPECT_EQ(rows, Values(data->inputs()));
    }
  }
}

TEST(BalancedShardTest, GivesEachSequenceToOneRankAndEvensOutTheTokens) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 100; ++trial) {
    const int ranks = 1 + trial % 5;
    std::vector<int64_t> lengths(random() % 40);
    for (int64_t& length : lengths) length = static_cast<int64_t>(1 + random() % 30);
    std::vector<int> owners(lengths.size());
    std::vector<int64_t> tokens(ranks);
    for (int rank = 0; rank < ranks; ++rank) {
      for (const int64_t place : BalancedShard(lengths, rank, ranks)) {
        ++owners[place];
        tokens[rank] += lengths[place];
      }
    }
    EXPECT_THAT(owners, testing::Each(1));
    EXPECT_LE(std::ranges::max(tokens) - std::ranges::min(tokens), 30);
  }
  EXPECT_THAT(BalancedShard({10, 10, 100, 0, 10}, 0, 2), testing::ElementsAre(2));
}

}  // namespace
}  // namespace lockstep
