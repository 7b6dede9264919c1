#include <numeric>
#include <random>
#include <set>

#include "comm/group/collective_checker.h"
#include "comm/sparse/sparse_choice.h"
#include "ops/device/allocator.h"
#include "tests/support/support.h"

namespace lockstep {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr int64_t kRows = 200;
constexpr int64_t kWidth = 19;

Communicator& Peers() { return TestWorld().communicator(); }

enum class Pattern : uint8_t { kDisjoint, kEqual, kSkewed, kEmpty, kOneRank, kFull, kRandom };

Tensor WithRandomRows(const Shape& shape, const std::vector<int64_t>& ids, RandomKey key) {
  return RowSparseMatrix(
      shape, {Tensor::FromVector(ids), RandomNormal(key, {std::ssize(ids), shape[1]}, 0, 1)});
}

// Any rank can draw any rank's matrix, and so knows the right sum.
Tensor DrawMatrix(Pattern pattern, int rank) {
  std::mt19937 random(rank);
  std::vector<int64_t> ids;
  for (int64_t id = 0; id < kRows; ++id) {
    const bool stored[] = {id % Ranks() == rank,
                           id % 7 == 3,
                           id < (rank == 1 ? 150 : 4 - rank),
                           false,
                           rank == Ranks() - 1 && id == kRows - 1,
                           true,
                           random() % 3 == 0};
    if (stored[static_cast<int>(pattern)]) ids.push_back(id);
  }
  return WithRandomRows({kRows, kWidth}, ids, RandomKey(rank).Fork(static_cast<int>(pattern)));
}

// What this rank receives while `action` runs.
int64_t BytesReceivedIn(const std::function<void()>& action) {
  const int64_t before = Peers().bytes_received();
  action();
  return Peers().bytes_received() - before;
}

class AlgorithmTest : public testing::TestWithParam<SparseAlgorithm> {
 protected:
  SparseAllReduce reduce_{Peers(), {GetParam()}};
};

INSTANTIATE_TEST_SUITE_P(Sparse, AlgorithmTest,
                         testing::Values(SparseAlgorithm::kAuto, SparseAlgorithm::kGather,
                                         SparseAlgorithm::kOwner, SparseAlgorithm::kDense),
                         [](const auto& info) { return NameOf(info.param); });

TEST_P(AlgorithmTest, GivesTheUnionAndTheBitsOfASumInRankOrder) {
  for (int index = 0; index <= static_cast<int>(Pattern::kRandom); ++index) {
    const auto pattern = static_cast<Pattern>(index);
    const Tensor mine = DrawMatrix(pattern, Rank()).To(TestDevice());
    const std::vector<Tensor> sums = reduce_({mine, ToCsr(mine)});
    Tensor expected = Tensor::Zeros({kRows, kWidth});
    std::set<double> ids;
    for (int rank = 0; rank < Ranks(); ++rank) {
      expected = expected + ToDense(DrawMatrix(pattern, rank));
      for (const double id : Values(PartsOfRowSparse(DrawMatrix(pattern, rank)).ids))
        ids.insert(id);
    }
    EXPECT_TRUE(SameBits(sums[0], expected) && SameBits(sums[1], expected)) << index;
    EXPECT_THAT(Values(PartsOfRowSparse(sums[0]).ids), testing::ElementsAreArray(ids));
    EXPECT_EQ(PartsOfCsr(sums[1]).values.elements(), std::ssize(ids) * kWidth);
  }
}

TEST_P(AlgorithmTest, CsrPatternsMayDifferAndEntriesThatCancelStayStored) {
  const Tensor sum =
      reduce_({ToCsr(Floats({1, Rank() == Ranks() / 2 ? 7.0F : 0, 0, 4}, {2, 2}))})[0];
  EXPECT_THAT(Values(sum), ElementsAre(Ranks(), 7, 0, 4 * Ranks()));
  EXPECT_THAT(Values(PartsOfCsr(sum).columns), ElementsAre(0, 1, 1));

  const Tensor cancelling = RowSparseMatrix(
      {3, 1}, {Ids({1}), Floats({Rank() == 0 ? static_cast<float>(1 - Ranks()) : 1}, {1, 1})});
  EXPECT_THAT(Values(PartsOfRowSparse(reduce_({cancelling})[0]).values), ElementsAre(0));
}

TEST_P(AlgorithmTest, OnlyTablesThatShareTheirIdsOnEveryRankShareAnExchange) {
  const Tensor first = RowSparseMatrix({9, 1}, {Ids({2}), Floats({1}, {1, 1})});
  const Tensor second =
      Rank() == 0 ? first : RowSparseMatrix({9, 1}, {Ids({5}), Floats({1}, {1, 1})});
  const std::vector<Tensor> sums = reduce_({first, second, first});
  EXPECT_EQ(Values(sums[1])[2], 1);
  EXPECT_EQ(Values(sums[1])[5], Ranks() - 1);
  EXPECT_EQ(Values(sums[2])[2], Ranks());
  EXPECT_EQ(reduce_.algorithms().size(), Ranks() > 1 ? 2 : 0);
}

TEST_P(AlgorithmTest, Bfloat16IsCloseAndGivesEveryRankTheSameBits) {
  const Tensor mine = DrawMatrix(Pattern::kRandom, Rank()).To(TestDevice());
  const Tensor rounded = ToDense(AllReduceSparse(Peers(), mine, {GetParam(), /*bfloat16=*/true}));
  const double error = LargestDifference(rounded, reduce_({mine})[0]);
  EXPECT_LT(error, 0.06);
  EXPECT_EQ(error > 0, Ranks() > 1);
  const Tensor first_ranks = rounded.Clone();
  Peers().Broadcast(first_ranks);
  EXPECT_TRUE(SameBits(rounded, first_ranks));
}

class TrafficTest : public testing::Test {
 protected:
  void SetUp() override {
    if (Ranks() == 1) GTEST_SKIP() << "needs several ranks";
  }
};

TEST_F(TrafficTest, AnIdUsedAThousandTimesByTwoTablesIsOneIdAndOneRowEachOnTheWire) {
  const auto bytes_for = [](int64_t uses) {
    std::vector<float> one_column(10'000);
    for (int row = 0; row < uses; ++row) one_column[row * 10 + 7] = 1;
    const Tensor x = ToCsr(Floats(one_column, {1000, 10}));
    const Tensor narrow = Tensor::Zeros({10, 1}, x.options()).RequireGradient(Storage::kRowSparse);
    const Tensor wide = Tensor::Zeros({10, 4}, x.options()).RequireGradient(Storage::kRowSparse);
    Tape tape;
    tape.Backward(Concatenate({MatMul(x, narrow), MatMul(x, wide)}, 1));
    return BytesReceivedIn([&] {
      EXPECT_EQ(Values(SparseAllReduce(Peers())({narrow.gradient(), wide.gradient()})[0])[7],
                uses * Ranks());
    });
  };
  EXPECT_EQ(bytes_for(1000) - bytes_for(0), (Ranks() - 1) * (8 + 4 + 16));
}

TEST_F(TrafficTest, WithEqualRowsOwnerReceivesFewAndGatherOneSetFromEachRank) {
  constexpr int64_t kStored = 4000;
  // Bunched at the start, which equal ranges of ids would give to one owner.
  std::vector<int64_t> ids(kStored);
  for (int64_t i = 0; i < kStored; ++i) ids[i] = i * i * i;
  const Tensor mine = WithRandomRows({int64_t{1} << 40, 64}, ids, RandomKey()).To(TestDevice());
  const auto sets_received = [&](SparseAlgorithm algorithm) {
    return static_cast<double>(
               BytesReceivedIn([&] { AllReduceSparse(Peers(), mine, {algorithm}); })) /
           (kStored * (8 + 4 * 64));
  };
  EXPECT_NEAR(sets_received(SparseAlgorithm::kGather), Ranks() - 1, 0.01);
  EXPECT_LT(sets_received(SparseAlgorithm::kOwner), 2);
}

TEST_F(TrafficTest, OwnersKeepTheirRangesUntilTheIdsMoveAway) {
  constexpr int64_t kStored = 4000;
  SparseAllReduce reduce(Peers(), {SparseAlgorithm::kOwner});
  const auto rounds_from = [&](int64_t first_id, SparseAllReduce& reducer) {
    std::vector<int64_t> ids(kStored);
    std::iota(ids.begin(), ids.end(), first_id);
    const Tensor mine =
        RowSparseMatrix({1 << 20, 1}, {Ids(ids), Floats(std::vector(kStored, 1.0F), {kStored, 1})});
    const int64_t before = Peers().checker().calls();
    const auto [summed_ids, sums] = PartsOfRowSparse(reducer({mine})[0]);
    EXPECT_TRUE(SameBits(summed_ids, Ids(ids)));
    EXPECT_THAT(Values(sums), testing::Each(Ranks()));
    return Peers().checker().calls() - before;
  };
  const int64_t choosing = rounds_from(0, reduce);
  EXPECT_EQ(rounds_from(10, reduce), choosing - 2);
  EXPECT_EQ(rounds_from(500'000, reduce), choosing);
  EXPECT_EQ(rounds_from(500'000, reduce), choosing - 2);
  // Ranks that remember different ranges must not cut by them.
  SparseAllReduce other(Peers(), {SparseAlgorithm::kOwner});
  rounds_from(500'100, other);
  EXPECT_EQ(rounds_from(500'000, Rank() == 1 ? other : reduce), choosing);
}

TEST_F(TrafficTest, HalfOfTheRowsOnManyRanksFallBackToDenseWithinAFewTablesOfMemory) {
  constexpr int64_t kTableRows = 1 << 13;
  std::vector<int64_t> ids;
  for (int64_t id = Rank() % 2; id < kTableRows; id += 2) ids.push_back(id);
  const Tensor mine = WithRandomRows({kTableRows, 100}, ids, RandomKey()).To(TestDevice());
  const auto pool_bytes = [] {
    return StatisticsOfPool(TestDevice()).bytes_in_use +
           StatisticsOfPool(TestDevice()).bytes_cached;
  };
  const size_t before = pool_bytes();
  SparseAllReduce reduce(Peers());
  EXPECT_EQ(PartsOfRowSparse(reduce({mine})[0]).ids.elements(), kTableRows);
  EXPECT_EQ(reduce.algorithms()[0] == SparseAlgorithm::kDense, Ranks() > 2);
  EXPECT_LT(pool_bytes() - before, 3.5 * kTableRows * 100 * 4);
}

TEST_F(TrafficTest, RanksThatDifferAreNamed) {
  const Tensor usual = ToCsr(Floats({1, 0, 0, 1, 0, 0}, {2, 3}));
  const auto error_if_rank_1_has = [&](const Tensor& other) {
    return ErrorOf([&] { AllReduceSparse(Peers(), Rank() == 1 ? other : usual); });
  };
  EXPECT_THAT(error_if_rank_1_has(Transpose(usual)),
              testing::AllOf(HasSubstr("rank 0 sums CSR float32 [2, 3]"),
                             HasSubstr("rank 1 sums CSR float32 [3, 2]")));
  EXPECT_THAT(error_if_rank_1_has(Cast(usual, DType::kFloat64)),
              HasSubstr("rank 1 sums CSR float64"));
  EXPECT_THAT(error_if_rank_1_has(ToRowSparse(usual)), HasSubstr("rank 1 sums row-sparse"));
  EXPECT_THAT(ErrorOf([&] { SparseAllReduce{Peers()}(std::vector(Rank() == 1 ? 2 : 1, usual)); }),
              HasSubstr("rank 1 is in an all-reduce of 2 sparse matrices"));
}

TEST(ChooseAlgorithmTest, FollowsSizeAndOverlap) {
  const auto choose = [](int ranks, int64_t rows_a_rank, double distinct_fraction) {
    return ChooseAlgorithm({ranks, 1 << 24, 136, ranks * rows_a_rank, distinct_fraction,
                            Device::kCpu, Interconnect::kTcp});
  };
  EXPECT_EQ(choose(8, 10, 0.125), SparseAlgorithm::kGather);
  EXPECT_EQ(choose(8, 100'000, 0.3), SparseAlgorithm::kOwner);
  EXPECT_EQ(choose(2, 100'000, 0.9), SparseAlgorithm::kGather);
  EXPECT_EQ(choose(8, 1 << 23, 0.25), SparseAlgorithm::kDense);
}

TEST(ChooseAlgorithmTest, MoreRoundsPayOverNvLinkOnlyForFarMoreRowsThanOverTcp) {
  const auto choose = [](Interconnect link, int64_t rows_a_rank) {
    return ChooseAlgorithm({8, 1 << 26, 76, 8 * rows_a_rank, 0.4, Device::kCuda, link});
  };
  EXPECT_EQ(choose(Interconnect::kTcp, 5'000), SparseAlgorithm::kOwner);
  EXPECT_EQ(choose(Interconnect::kPcie, 5'000), SparseAlgorithm::kGather);
  EXPECT_EQ(choose(Interconnect::kPcie, 30'000), SparseAlgorithm::kOwner);
  EXPECT_EQ(choose(Interconnect::kNvLink, 30'000), SparseAlgorithm::kGather);
  EXPECT_EQ(choose(Interconnect::kNvLink, 300'000), SparseAlgorithm::kOwner);
}

}  // namespace
}  // namespace lockstep
