#include <cmath>
#include <numeric>

#include "comm/group/collective_checker.h"
#include "comm/transport/mpi/mpi_world.h"
#include "comm/transport/staged_transport.h"
#include "runtime/data/sampling.h"
#include "tests/support/support.h"

namespace lockstep {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsNan;

// A second communicator over the same ranks, for tests that would spoil the shared one.
std::unique_ptr<Communicator> NewCommunicator(size_t largest_message = 1 << 20) {
  if (Ranks() == 1) return std::make_unique<Communicator>();
  MpiWorld mpi = JoinMpiWorld(largest_message);
  return std::make_unique<Communicator>(
      std::make_unique<internal::CollectiveChecker>(mpi.membership, std::move(mpi.transport)));
}

Tensor Counting(int64_t count, int64_t first, TensorOptions options) {
  std::vector<int64_t> values(count);
  std::iota(values.begin(), values.end(), first);
  return Cast(Tensor::FromVector(values), options.dtype).To(options.device);
}

Tensor OfType(const std::vector<double>& values, TensorOptions options) {
  return Cast(Tensor::FromVector(values), options.dtype).To(options.device);
}

void ExpectExtremesWork(Communicator& communicator, TensorOptions options) {
  const auto reduced = [&](const std::vector<double>& values, Reduction reduction) {
    const Tensor tensor = OfType(values, options);
    communicator.AllReduce(tensor, reduction);
    return Values(tensor);
  };
  const double rank = Rank();
  const double last = Ranks() - 1;
  const std::vector<double> mine = {rank, -1 - rank, 1 - rank, 1e9 - 1024 * rank};
  EXPECT_THAT(reduced(mine, Reduction::kMaximum), ElementsAre(last, -1, 1, 1e9));
  EXPECT_THAT(reduced(mine, Reduction::kMinimum),
              ElementsAre(0, -1 - last, 1 - last, 1e9 - 1024 * last));
  EXPECT_THAT(reduced({}, Reduction::kMaximum), ElementsAre());
  if (!IsFloating(options.dtype)) return;

  // One rank in turn has the special values, so that no order of the ranks hides a mistake.
  for (int special = 0; special < Ranks(); ++special) {
    const std::vector<double> values =
        Rank() == special ? std::vector<double>{NAN, -NAN, HUGE_VAL, -HUGE_VAL, 0.0, -0.0}
                          : std::vector<double>{HUGE_VAL, -HUGE_VAL, 1, 1, -0.0, 0.0};
    const std::vector<double> most = reduced(values, Reduction::kMaximum);
    const std::vector<double> least = reduced(values, Reduction::kMinimum);
    EXPECT_THAT(most, ElementsAre(IsNan(), IsNan(), INFINITY, last > 0 ? 1 : -INFINITY, 0, 0));
    EXPECT_THAT(least, ElementsAre(IsNan(), IsNan(), last > 0 ? 1 : HUGE_VAL, -HUGE_VAL, 0, 0));
    EXPECT_FALSE(std::signbit(most[4]));
    EXPECT_TRUE(std::signbit(least[5]));
  }
}

void ExpectReduceScatterWorks(Communicator& communicator, TensorOptions options) {
  const auto expect_rows = [&](int64_t rows, const std::vector<int64_t>& counts, Range mine) {
    const Tensor tensor = Reshape(Counting(rows * 30, Rank(), options), {rows, 3, 10});
    const Tensor share = communicator.ReduceScatter(tensor, counts);
    EXPECT_EQ(share.shape(), (Shape{mine.size(), 3, 10}));
    EXPECT_EQ(Values(share),
              Values(Counting(mine.size() * 30, mine.begin * 30, {DType::kFloat64}) * Ranks() +
                     Ranks() * (Ranks() - 1) / 2.0));
    EXPECT_EQ(Values(tensor), Values(Counting(rows * 30, Rank(), options)));
  };
  for (const int64_t rows : {0, 1, 2, 11, 24})
    expect_rows(rows, {}, ShardOf({0, rows}, Rank(), Ranks()));
  // Rank r gets r rows, so the first has none.
  std::vector<int64_t> counts(Ranks());
  std::iota(counts.begin(), counts.end(), 0);
  const int64_t first = Rank() * (Rank() - 1) / 2;
  expect_rows(Ranks() * (Ranks() - 1) / 2, counts, {first, first + Rank()});
}

void ExpectCollectivesWork(Communicator& communicator, Device device) {
  for (const DType dtype : {DType::kFloat32, DType::kFloat64, DType::kInt32, DType::kInt64}) {
    for (const int64_t count : {0, 1, 1001}) {
      const Tensor sum = Counting(count, Rank(), {dtype, device});
      communicator.AllReduce(sum);
      const Tensor expected =
          Counting(count, 0, {DType::kFloat64}) * Ranks() + Ranks() * (Ranks() - 1) / 2.0;
      EXPECT_EQ(Values(sum), Values(expected));
    }
    ExpectExtremesWork(communicator, {dtype, device});
    ExpectReduceScatterWorks(communicator, {dtype, device});

    const Tensor shared = Tensor::Full({100}, Rank(), {dtype, device});
    communicator.Broadcast(shared, Ranks() - 1);
    EXPECT_THAT(Values(shared), Each(Ranks() - 1));

    // Rank r has r rows, so the first has none.
    const Tensor mine =
        Counting(int64_t{50} * Rank(), int64_t{25} * Rank() * (Rank() - 1), {dtype, device});
    const Tensor all = communicator.AllGather(Reshape(mine, {Rank(), 50}));
    EXPECT_EQ(all.shape(), (Shape{Ranks() * (Ranks() - 1) / 2, 50}));
    EXPECT_EQ(Values(all), Values(Counting(all.elements(), 0, {dtype})));

    // Rank r sends its rows, and then its number, to the next in a ring.
    if (Ranks() == 1) continue;
    const int next = (Rank() + 1) % Ranks();
    const int previous = (Rank() + Ranks() - 1) % Ranks();
    const Tensor rows = Tensor::Empty({int64_t{50} * previous}, {dtype, device});
    const Tensor number = Tensor::Empty({}, {dtype, device});
    communicator.AllToAll(device, {{next, mine}, {next, Tensor::Full({}, Rank(), {dtype, device})}},
                          {{previous, rows}, {previous, number}});
    EXPECT_EQ(Values(rows),
              Values(Counting(rows.elements(), int64_t{25} * previous * (previous - 1), {dtype})));
    EXPECT_EQ(number.item(), previous);
  }
}

TEST(CommunicatorTest, CollectivesWork) {
  ExpectCollectivesWork(TestWorld().communicator(), TestDevice());
}

TEST(CommunicatorTest, LargeMessagesGoInPieces) {
  ExpectCollectivesWork(*NewCommunicator(64), TestDevice());
}

TEST(CommunicatorTest, ReduceScatterSumsInRankOrder) {
  // Each 1 is lost if it is added to 2^24, and two of them together are not.
  const Tensor terms = Tensor::Full({Ranks()}, Rank() == 0 ? 0x1p24 : 1, {.device = TestDevice()});
  EXPECT_THAT(Values(TestWorld().communicator().ReduceScatter(terms)), ElementsAre(0x1p24));
}

TEST(CommunicatorTest, ReduceScatterRefusesCountsThatDoNotShareOutTheRows) {
  const auto error_of = [](const Shape& shape, const std::vector<int64_t>& counts) {
    const Tensor tensor = Tensor::Zeros(shape, {.device = TestDevice()});
    return ErrorOf([&] { TestWorld().communicator().ReduceScatter(tensor, counts); });
  };
  const std::vector<int64_t> ones(Ranks(), 1);
  EXPECT_THAT(error_of({Ranks() + 1}, ones), HasSubstr("must share out"));
  EXPECT_THAT(error_of({Ranks() - 1}, ones), HasSubstr("must share out"));
  EXPECT_THAT(error_of({Ranks() + 1}, std::vector<int64_t>(Ranks() + 1, 1)),
              HasSubstr("must share out"));
  std::vector<int64_t> with_negative = ones;
  with_negative.back() += 2;
  with_negative.front() = -1;
  EXPECT_THAT(error_of({Ranks()}, with_negative), HasSubstr("must share out"));
  EXPECT_THAT(error_of({}, {}), HasSubstr("ReduceScatter"));
}

class SeveralRanksTest : public testing::Test {
 protected:
  void SetUp() override {
    if (Ranks() == 1) GTEST_SKIP() << "needs several ranks";
  }
};

TEST_F(SeveralRanksTest, StagingThroughPinnedMemoryChangesNothing) {
  const MpiWorld mpi = JoinMpiWorld();
  Communicator staged(std::make_unique<internal::CollectiveChecker>(
      mpi.membership, MakeStagedTransport(*mpi.transport)));
  ExpectCollectivesWork(staged, Device::kCpu);
}

TEST_F(SeveralRanksTest, UnequalSizesAreAnErrorOnEveryRank) {
  const Tensor tensor = Tensor::Zeros({Rank() == 1 ? 1001 : 1000}, {.device = TestDevice()});
  EXPECT_THAT(ErrorOf([&] { TestWorld().communicator().AllReduce(tensor); }),
              AllOf(HasSubstr("rank 0 is in an all-reduce of 1000 float32"),
                    HasSubstr("rank 1 is in an all-reduce of 1001 float32")));
}

TEST_F(SeveralRanksTest, DifferentReductionsAreAnErrorOnEveryRank) {
  const Reduction reduction = Rank() == 1 ? Reduction::kMinimum : Reduction::kMaximum;
  EXPECT_THAT(ErrorOf([&] { TestWorld().communicator().AllReduce(Floats({1}), reduction); }),
              AllOf(HasSubstr("for their maximum, and rank 1"), HasSubstr("for their minimum")));
}

TEST_F(SeveralRanksTest, DifferentRowCountsAreAnErrorOnEveryRank) {
  std::vector<int64_t> counts(Ranks());
  counts[Rank() == 1 ? 1 : 0] = 2;
  EXPECT_THAT(ErrorOf([&] { TestWorld().communicator().ReduceScatter(Floats({1, 2}), counts); }),
              AllOf(HasSubstr("rank 0 is in a reduce-scatter of 2 float32"),
                    HasSubstr("rank 1 is in one with other row counts")));
}

TEST_F(SeveralRanksTest, MessagesThatDoNotMatchAreAnErrorOnEveryRank) {
  std::vector<Message> sends;
  std::vector<Message> receives;
  if (Rank() == 0) sends.push_back({1, Floats({1, 2})});
  if (Rank() == 1) receives.push_back({0, Floats({1, 2, 3})});
  EXPECT_THAT(ErrorOf([&] { TestWorld().communicator().AllToAll(TestDevice(), sends, receives); }),
              HasSubstr("differs in size or type"));
}

TEST_F(SeveralRanksTest, DifferentCollectivesAreAnErrorOnEveryRank) {
  Communicator& communicator = TestWorld().communicator();
  const Tensor tensor = Floats({1});
  EXPECT_THAT(ErrorOf([&] {
                Rank() == 0 ? communicator.AllReduce(tensor) : communicator.Broadcast(tensor);
              }),
              AllOf(HasSubstr("rank 0 is in an all-reduce"), HasSubstr("rank 1 is in a broadcast"),
                    HasSubstr("the same Trainer calls")));
}

TEST_F(SeveralRanksTest, OneRanksFailureReachesTheOthersInTheirNextCollective) {
  const std::unique_ptr<Communicator> communicator = NewCommunicator();
  if (Rank() != 1) {
    EXPECT_EQ(ErrorOf([&] { communicator->AllReduce(Floats({1})); }), "a bad row (on rank 1)");
  }
  const Error shared =
      communicator->checker().ShareFailure(BadInput("a bad row")).value_or(Failure("not shared"));
  EXPECT_STREQ(shared.what(), "a bad row (on rank 1)");
  EXPECT_EQ(shared.exit_status(), 2);
}

}  // namespace
}  // namespace lockstep
