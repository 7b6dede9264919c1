#include "ops/device/graph.h"

#include <set>
#include <thread>

#include "ops/device/activity.h"
#include "tests/support/support.h"

namespace lockstep {
namespace {

using testing::ElementsAre;
using GraphTest = GpuTest;

TEST(CapacityTest, HoldsItsCountWithLittleToSpareAndHasFewSizes) {
  std::set<int64_t> sizes;
  for (int64_t count = 0; count <= 1 << 16; ++count) {
    const int64_t capacity = CapacityFor(count);
    ASSERT_GE(capacity, count);
    ASSERT_LE(capacity - count, MostPaddingIn(capacity));
    ASSERT_EQ(CapacityFor(capacity), capacity);
    if (count > 1 << 15) sizes.insert(capacity);
  }
  EXPECT_THAT(sizes, ElementsAre(40'960, 49'152, 57'344, 65'536));
  EXPECT_EQ(CapacityFor(65, 2), 96);
}

TEST_F(GraphTest, RunsNothingUntilItIsReplayedAndThenLaunchesOnce) {
  const Tensor x = Floats({1, 2});
  const Graph graph(MakeArena(TestDevice()), [&] { x.CopyFrom(x * x + 1); });
  EXPECT_THAT(Values(x), ElementsAre(1, 2));
  graph.Replay();
  graph.Replay();
  EXPECT_THAT(Values(x), ElementsAre(5, 26));
}

TEST_F(GraphTest, LeavesLaterTensorsAlone) {
  const Tensor x = Floats({1, 2});
  const Graph graph(MakeArena(TestDevice()), [&] { x.CopyFrom(x * x + 1); });
  const Tensor later = Floats({7, 8}).Clone();
  graph.Replay();
  EXPECT_THAT(Values(later), ElementsAre(7, 8));
}

TEST_F(GraphTest, AnotherThreadsWorkRunsAndStaysOutOfTheGraph) {
  const Tensor x = Floats({1});
  const Tensor y = Floats({10});
  const Graph graph(MakeArena(TestDevice()), [&] {
    x.CopyFrom(x + 1);
    std::jthread([&] { EXPECT_EQ((y.CopyFrom(y + 1), y.item()), 11); }).join();
  });
  graph.Replay();
  EXPECT_EQ(x.item(), 2);
  EXPECT_EQ(y.item(), 11);
}

TEST_F(GraphTest, TheEndOfASharedTensorFailsItAndRunsNoneOfIt) {
  const Tensor x = Floats({1});
  Tensor shared = FromDLPack(ToDLPack(Floats({5})));
  const auto work = [&] {
    x.CopyFrom(x + shared);
    shared = {};
    x.CopyFrom(x + 1);
  };
  EXPECT_THROW(Graph(MakeArena(TestDevice()), work), NotCapturable);
  EXPECT_EQ(x.item(), 1);
}

TEST_F(GraphTest, CallsTheHostBetweenItsParts) {
  const Tensor x = Floats({1});
  std::vector<double> seen;
  const Graph graph(MakeArena(TestDevice()), [&] {
    x.CopyFrom(x + 1);
    GraphBreak([&] { seen.push_back(x.item()); });
    x.CopyFrom(x * 10);
  });
  graph.Replay();
  graph.Replay();
  EXPECT_THAT(seen, ElementsAre(2, 21));
}

TEST_F(GraphTest, AReadByTheHostFailsItEvenIfTheErrorIsCaught) {
  const Tensor x = Floats({1});
  const auto work = [&] { ErrorOf([&] { (x + 1).item(); }); };
  EXPECT_THROW(Graph(MakeArena(TestDevice()), work), NotCapturable);
  const Activity before = ActivitySoFar();
  EXPECT_EQ((x + 1).item(), 2);
  EXPECT_EQ((ActivitySoFar() - before).host_reads, 1);
}

}  // namespace
}  // namespace lockstep
