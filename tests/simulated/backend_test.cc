#include "ops/device/backend.h"

#include <dlpack/dlpack.h>

#include <thread>

#include "absl/cleanup/cleanup.h"
#include "comm/group/collective_checker.h"
#include "ops/device/graph.h"
#include "tests/simulator/simulator.h"
#include "tests/support/support.h"

namespace lockstep {
namespace {

using testing::ElementsAre;
using BackendTest = GpuTest;

// Streams take their turns in a random order, so a race shows only in some rounds.
constexpr int kRounds = 30;

void ExpectAProduct() {
  EXPECT_THAT(Values(MatMul(Floats({1, 2}, {1, 2}), Floats({3, 4}, {2, 1}))), ElementsAre(11));
}

TEST_F(BackendTest, OtherThreadsUseThisRanksGpuAndLeaveNoMemoryBehind) {
  EXPECT_EQ(SelectedGpu(), Rank());
  std::jthread(ExpectAProduct).join();
  const size_t free = CudaBackend().Memory().free;
  for (int thread = 0; thread < 5; ++thread) std::jthread(ExpectAProduct).join();
  EXPECT_EQ(CudaBackend().Memory().free, free);
}

TEST_F(BackendTest, HandlesAndGraphsTakeWhatThePoolHoldsUnusedWhenMemoryIsFull) {
  const absl::Cleanup give_back = [] { simulator::LeaveFreeMemory(SIZE_MAX); };
  const auto leave_only_the_cache = [] {
    simulator::LeaveFreeMemory(SIZE_MAX);
    ExpectAProduct();
    Allocate(Device::kCuda, 100 << 20);
    simulator::LeaveFreeMemory(0);
  };
  // The first thread holds any spare handle, so that the second must make one.
  std::jthread([&] {
    leave_only_the_cache();
    std::jthread(ExpectAProduct).join();
  }).join();

  const Tensor x = Floats({1});
  leave_only_the_cache();
  Graph(MakeArena(Device::kCuda), [&] { x.CopyFrom(x + x); }).Replay();
  EXPECT_EQ(x.item(), 2);
}

TEST_F(BackendTest, LentPinnedMemoryMayChangeOnceItHasBeenCopied) {
  const auto pinned = AllocatePinned(Device::kCuda, sizeof(float));
  float& value = *reinterpret_cast<float*>(pinned.get());
  DLManagedTensor lent{.dl_tensor = {&value, {kDLCUDAHost, 0}, 0, {kDLFloat, 32, 1}}};
  for (int round = 0; round < kRounds; ++round) {
    value = 1;
    const Tensor copy = FromDLPack(&lent).To(Device::kCuda);
    value = 2;
    ASSERT_EQ(copy.item(), 1);
  }
}

TEST_F(BackendTest, AnExportIsNotReusedUntilTheTakersKernelsHaveRun) {
  const Stream takers(Device::kCuda);
  const Tensor taken = Floats({0});
  for (int round = 0; round < kRounds; ++round) {
    DLManagedTensorVersioned* const exported = ToDLPack(Floats({1}));
    {
      const StreamScope scope(takers);
      CopyBytes(taken.bytes(), Device::kCuda, exported->dl_tensor.data, Device::kCuda, 4);
    }
    exported->deleter(exported);
    const Tensor in_the_same_memory = Floats({2});
    takers.JoinCurrent();
    ASSERT_THAT(Values(taken), ElementsAre(1));
  }
}

TEST_F(BackendTest, AReadByTheHostIsOneWait) {
  const Tensor x = Floats({1, 2}) + 1;
  const simulator::Counts before = simulator::CountsSoFar();
  EXPECT_THAT(x.ToVector<float>(), ElementsAre(2, 3));
  EXPECT_EQ((simulator::CountsSoFar() - before).waits, 1);
}

TEST_F(BackendTest, RanksThatMayShareAGpuAndDoNotUseTheirRealLinks) {
  if (Ranks() == 1) GTEST_SKIP() << "needs several ranks";
  EXPECT_EQ(std::getenv("NCCL_HOSTID"), nullptr);
  EXPECT_EQ(std::getenv("NCCL_SOCKET_IFNAME"), nullptr);
  EXPECT_STREQ(std::getenv("NCCL_NVLS_ENABLE"), "0");
  EXPECT_EQ(TestWorld().communicator().checker().TransportFor(Device::kCuda).link(),
            Interconnect::kNvLink);
}

}  // namespace
}  // namespace lockstep
