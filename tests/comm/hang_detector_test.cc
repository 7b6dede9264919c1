#include "comm/group/hang_detector.h"

#include "tests/support/support.h"

namespace lockstep {
namespace {

using testing::Optional;
using testing::StartsWith;

Heartbeat Waiting(int rank, int64_t progress = 1) {
  return {.rank = rank, .progress = progress, .waiting_in = {"a barrier"}};
}

// The verdict of rank 0, with a timeout of 10, after hearing the same beats for some seconds.
std::optional<std::string> VerdictAfter(int seconds, const std::vector<Heartbeat>& beats) {
  HangDetector detector(0, {"a", "a", "b"});
  std::optional<std::string> verdict;
  for (int second = 0; second < seconds && !verdict.has_value(); ++second) {
    for (const Heartbeat& heartbeat : beats) detector.Hear(heartbeat);
    verdict = detector.Verdict(1, 10);
  }
  return verdict;
}

TEST(HangDetectorTest, NamesASilentRankItsHostAndTheCollectiveOnlyOnceTheTimeIsUp) {
  EXPECT_EQ(VerdictAfter(9, {Waiting(0), Waiting(1)}), std::nullopt);
  EXPECT_EQ(
      VerdictAfter(10, {Waiting(0), Waiting(1)}),
      "rank 2 on host b gave no sign of life for 10 s: frozen, dead or cut off. The job waits "
      "in a barrier");
}

TEST(HangDetectorTest, TellsARankThatIsStuckFromOneThatWorks) {
  EXPECT_THAT(VerdictAfter(10, {Waiting(0), {.rank = 1}, Waiting(2)}),
              Optional(StartsWith("rank 1 on host a kept the others waiting")));
  EXPECT_EQ(VerdictAfter(99, {Waiting(0), {.rank = 1, .is_working = true}, Waiting(2)}),
            std::nullopt);
  EXPECT_EQ(VerdictAfter(99, {{.rank = 0}, {.rank = 1}, {.rank = 2}}), std::nullopt);
}

TEST(HangDetectorTest, NamesARankWhoseGpuIsStuckWhateverTheOthersDo) {
  const auto blames_the_gpu = Optional(StartsWith("rank 1 on host a waited for 10 s: its GPU"));
  Heartbeat stuck{.rank = 1, .waits_for_gpu = true};
  EXPECT_THAT(VerdictAfter(10, {Waiting(0), stuck, Waiting(2)}), blames_the_gpu);
  EXPECT_THAT(VerdictAfter(10, {{.rank = 0}, stuck, {.rank = 2}}), blames_the_gpu);
  // As in a collective that goes through the host's memory.
  stuck.waiting_in = Waiting(1).waiting_in;
  EXPECT_THAT(VerdictAfter(10, {Waiting(0), stuck, Waiting(2)}), blames_the_gpu);
}

TEST(HangDetectorTest, BlamesTheNetworkWhenAllWait) {
  EXPECT_THAT(VerdictAfter(10, {Waiting(0), Waiting(1), Waiting(2)}),
              Optional(StartsWith("all ranks are alive")));
}

TEST(HangDetectorTest, NamesOnlyTheFirstFewRanks) {
  EXPECT_EQ(NameRanks({0, 1, 2, 3, 4, 5}, {"", "", "", "b", "b", "b"}),
            "rank 0, rank 1, rank 2, rank 3 on host b and 2 more");
}

}  // namespace
}  // namespace lockstep
