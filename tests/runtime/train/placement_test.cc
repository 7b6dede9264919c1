#include "runtime/world/placement.h"

#include "tests/support/support.h"

namespace lockstep {
namespace {

using testing::HasSubstr;

std::vector<RankView> OneHost(int ranks, int gpus, int cores = 8) {
  RankView view{.cores = cores};
  for (int gpu = 0; gpu < gpus; ++gpu) view.gpus.push_back(absl::StrCat("uuid", gpu));
  return std::vector<RankView>(ranks, view);
}

// The UUID that each rank takes, when each sees these.
std::vector<std::string> GpusTaken(const std::vector<std::vector<std::string>>& visible) {
  std::vector<RankView> views;
  views.reserve(visible.size());
  for (const auto& gpus : visible) views.push_back({.gpus = gpus});
  std::vector<std::string> taken;
  taken.reserve(views.size());
  for (int rank = 0; rank < std::ssize(views); ++rank)
    taken.push_back(visible[rank][Place(views, rank, {}, false).gpu]);
  return taken;
}

TEST(PlacementTest, GivesEachRankOfAHostItsOwnGpuAndShareOfCores) {
  std::vector<RankView> views = OneHost(4, 2);
  views[1].host = views[3].host = 1;
  const Placement placement = Place(views, 3, {}, false);
  EXPECT_EQ(placement.device, Device::kCuda);
  EXPECT_TRUE(placement.uses_nccl);
  EXPECT_EQ(placement.gpu, 1);
  EXPECT_EQ(placement.cores, 4);
  EXPECT_EQ(placement.ranks_on_host, 2);
  EXPECT_EQ(Place(views, 1, {}, false).gpu, 0);
}

TEST(PlacementTest, MoreNcclRanksThanGpusIsAnErrorUnlessSharingIsAskedFor) {
  EXPECT_THAT(
      ErrorOf([] { Place(OneHost(4, 1), 0, {}, false); }),
      testing::AllOf(HasSubstr("4 ranks on one host have 1"), HasSubstr("LOCKSTEP_SHARE_GPU=1")));
  EXPECT_TRUE(Place(OneHost(4, 1), 3, {}, true).uses_nccl);
  const Placement over_mpi = Place(OneHost(4, 2), 3, {.backend = CollectiveBackend::kMpi}, false);
  EXPECT_FALSE(over_mpi.uses_nccl);
  EXPECT_EQ(over_mpi.gpu, 1);
}

TEST(PlacementTest, RanksThatASchedulerBoundKeepWhatTheyWereGiven) {
  std::vector<RankView> views = OneHost(2, 1, 4);
  views[1].gpus = {"another"};
  views[1].core_fingerprint = 1;
  const Placement placement = Place(views, 1, {}, false);
  EXPECT_EQ(placement.gpu, 0);
  EXPECT_EQ(placement.cores, 4);
}

TEST(PlacementTest, TellsGpusApartByTheirUuidsWhateverTheirIndices) {
  using testing::ElementsAre;
  EXPECT_THAT(GpusTaken({{"a", "b"}, {"b", "a"}}), ElementsAre("a", "b"));
  EXPECT_THAT(GpusTaken({{"a", "b", "c"}, {"a"}, {"a", "b"}}), ElementsAre("c", "a", "b"));
  EXPECT_THAT(ErrorOf([] { GpusTaken({{"a"}, {"b"}, {"a"}}); }),
              HasSubstr("3 ranks on one host have 2"));
}

TEST(PlacementTest, RanksTakeTurnsOnlyOnAHostWhereTheyReallyShare) {
  EXPECT_EQ(Place(OneHost(4, 8), 3, {}, true).seat.turn, std::nullopt);
  EXPECT_TRUE(Place(OneHost(4, 8), 3, {}, true).seat.job_has_one_host);
  std::vector<RankView> views = OneHost(5, 2);
  views[3].host = views[4].host = 3;
  std::vector<std::optional<int>> turns(5);
  for (int rank = 0; rank < 5; ++rank) turns[rank] = Place(views, rank, {}, true).seat.turn;
  EXPECT_THAT(turns, testing::ElementsAre(0, 0, 1, std::nullopt, std::nullopt));
  EXPECT_FALSE(Place(views, 0, {}, true).seat.job_has_one_host);
}

TEST(PlacementTest, UsesTheCpuUnlessEveryRankHasAGpuOrOneIsAskedFor) {
  std::vector<RankView> views = OneHost(3, 4, 2);
  views[2].gpus = {};
  EXPECT_EQ(Place(views, 0, {}, false).device, Device::kCpu);
  EXPECT_EQ(Place(views, 0, {}, false).cores, 1);
  EXPECT_EQ(Place(views, 2, {.device = Device::kCuda}, false).device, Device::kCuda);
  EXPECT_THAT(ErrorOf([&] { Place(views, 0, {Device::kCpu, CollectiveBackend::kNccl}, false); }),
              HasSubstr("only GPU tensors"));
}

}  // namespace
}  // namespace lockstep
