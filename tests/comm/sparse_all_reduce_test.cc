#include <random>
#include <set>

#include "comm/mpi/mpi_world.h"
#include "tests/support/support.h"

namespace lockstep {
namespace {

constexpr int64_t kRows = 60;
constexpr int64_t kWidth = 19;

// Any rank can draw any rank's matrix, and so knows the right sum.
Tensor DrawMatrix(int trial, int rank) {
  std::mt19937 random(trial * 100 + (trial % 3 == 0 ? 0 : rank));
  const unsigned tenths = random() % 4 * 3;
  std::vector<int64_t> ids;
  for (int64_t id = 0; id < kRows; ++id) {
    if (random() % 10 < tenths) ids.push_back(id);
  }
  const Tensor values = RandomNormal(RandomKey(trial).Fork(rank), {std::ssize(ids), kWidth}, 0, 1);
  return RowSparseMatrix({kRows, kWidth}, {Tensor::FromVector(ids), values});
}

TEST(SparseAllReduceTest, GivesTheUnionSummedInRankOrder) {
  for (int trial = 0; trial < 24; trial += 2) {
    const std::vector<Tensor> sums = AllReduceRowSparse(
        TestWorld().communicator(), {DrawMatrix(trial, Rank()).To(TestDevice()),
                                     DrawMatrix(trial + 1, Rank()).To(TestDevice())});
    for (int i = 0; i < 2; ++i) {
      Tensor expected = Tensor::Zeros({kRows, kWidth});
      std::set<double> ids;
      for (int rank = 0; rank < Ranks(); ++rank) {
        expected = expected + ToDense(DrawMatrix(trial + i, rank));
        for (const double id : Values(PartsOfRowSparse(DrawMatrix(trial + i, rank)).ids))
          ids.insert(id);
      }
      EXPECT_TRUE(SameBits(sums[i], expected)) << trial + i;
      EXPECT_THAT(Values(PartsOfRowSparse(sums[i]).ids), testing::ElementsAreArray(ids));
    }
  }
}

TEST(SparseAllReduceTest, IdsSharedOnOnlySomeRanksAreSentSeparately) {
  const Tensor first = RowSparseMatrix({9, 1}, {Ids({2}), Floats({1}, {1, 1})});
  const Tensor second =
      Rank() == 0 ? first : RowSparseMatrix({9, 1}, {Ids({5}), Floats({1}, {1, 1})});
  const Tensor sum = AllReduceRowSparse(TestWorld().communicator(), {first, second})[1];
  EXPECT_EQ(Values(sum)[2], 1);
  EXPECT_EQ(Values(sum)[5], Ranks() - 1);
}

// Notes the shape of everything that this rank sends to an all-gather.
class Wiretap final : public Transport {
 public:
  Wiretap(Transport& inner, std::vector<Shape>& sent) : inner_(inner), sent_(sent) {}
  void AllReduce(const Tensor& tensor) override { inner_.AllReduce(tensor); }
  void Broadcast(const Tensor& tensor, int root) override { inner_.Broadcast(tensor, root); }
  void AllGather(const Tensor& mine, const Tensor& all, const std::vector<size_t>& sizes) override {
    const bool compares_notes = all.rank() > mine.rank();
    if (!compares_notes) sent_.push_back(mine.shape());
    inner_.AllGather(mine, all, sizes);
  }

 private:
  Transport& inner_;
  std::vector<Shape>& sent_;
};

TEST(SparseAllReduceTest, AnIdUsedAThousandTimesByTwoTablesIsOneIdAndOneRowEachOnTheWire) {
  if (Ranks() == 1) GTEST_SKIP() << "needs several ranks";
  std::vector<float> one_column(10'000);
  for (int row = 0; row < 1000; ++row) one_column[row * 10 + 7] = 1;
  const Tensor x = ToCsr(Floats(one_column, {1000, 10}));
  const Tensor narrow = Tensor::Zeros({10, 1}, x.options()).RequireGradient(Storage::kRowSparse);
  const Tensor wide = Tensor::Zeros({10, 4}, x.options()).RequireGradient(Storage::kRowSparse);
  Tape tape;
  tape.Backward(Concatenate({MatMul(x, narrow), MatMul(x, wide)}, 1));

  const MpiWorld mpi = JoinMpiWorld();
  std::vector<Shape> sent;
  Communicator tapped(mpi.membership, std::make_unique<Wiretap>(*mpi.transport, sent));
  const std::vector<Tensor> sums = AllReduceRowSparse(tapped, {narrow.gradient(), wide.gradient()});
  EXPECT_THAT(sent, testing::ElementsAre(Shape{1}, Shape{1, 1}, Shape{1, 4}));
  EXPECT_EQ(Values(sums[0])[7], 1000 * Ranks());
}

}  // namespace
}  // namespace lockstep
