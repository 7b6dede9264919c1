#include "runtime/train/placement.h"

#include "tests/support/support.h"

namespace lockstep {
namespace {

using testing::HasSubstr;

std::vector<RankView> OneHost(int ranks, int gpus, int cores = 8) {
  return std::vector<RankView>(ranks, {.gpus = gpus, .cores = cores});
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
  views[1].gpu_fingerprint = views[1].core_fingerprint = 1;
  const Placement placement = Place(views, 1, {}, false);
  EXPECT_EQ(placement.gpu, 0);
  EXPECT_EQ(placement.cores, 4);
}

TEST(PlacementTest, UsesTheCpuUnlessEveryRankHasAGpuOrOneIsAskedFor) {
  std::vector<RankView> views = OneHost(3, 4, 2);
  views[2].gpus = 0;
  EXPECT_EQ(Place(views, 0, {}, false).device, Device::kCpu);
  EXPECT_EQ(Place(views, 0, {}, false).cores, 1);
  EXPECT_EQ(Place(views, 2, {.device = Device::kCuda}, false).device, Device::kCuda);
  EXPECT_THAT(ErrorOf([&] { Place(views, 0, {Device::kCpu, CollectiveBackend::kNccl}, false); }),
              HasSubstr("only GPU tensors"));
}

}  // namespace
}  // namespace lockstep
