#include <numeric>

#include "comm/group/collective_checker.h"
#include "comm/transport/mpi/mpi_world.h"
#include "comm/transport/staged_transport.h"
#include "tests/support/support.h"

namespace lockstep {
namespace {

using testing::AllOf;
using testing::Each;
using testing::HasSubstr;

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

void ExpectCollectivesWork(Communicator& communicator, Device device) {
  for (const DType dtype : {DType::kFloat32, DType::kFloat64, DType::kInt32, DType::kInt64}) {
    for (const int64_t count : {0, 1, 1001}) {
      const Tensor sum = Counting(count, Rank(), {dtype, device});
      communicator.AllReduce(sum);
      const Tensor expected =
          Counting(count, 0, {DType::kFloat64}) * Ranks() + Ranks() * (Ranks() - 1) / 2.0;
      EXPECT_EQ(Values(sum), Values(expected));
    }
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
  EXPECT_THAT(
      ErrorOf(
          [&] { Rank() == 0 ? communicator.AllReduce(tensor) : communicator.Broadcast(tensor); }),
      AllOf(HasSubstr("rank 0 is in an all-reduce"), HasSubstr("rank 1 is in a broadcast")));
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
