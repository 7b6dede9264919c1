#include <nccl.h>

#include <thread>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace lockstep::simulator {
namespace {

TEST(SimulatedNcclTest, RefusesTwoRanksOnOneGpu) {
  const auto states_on = [](int second_gpu) {
    ncclUniqueId id;
    ncclGetUniqueId(&id);
    std::vector<ncclResult_t> states(2, ncclInProgress);
    const auto join = [&](int rank, int gpu) {
      cudaSetDevice(gpu);
      ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
      config.blocking = 0;
      ncclComm_t comm = nullptr;
      ncclCommInitRankConfig(&comm, 2, id, rank, &config);
      while (states[rank] == ncclInProgress) ncclCommGetAsyncError(comm, &states[rank]);
    };
    std::jthread second(join, 1, second_gpu);
    join(0, 0);
    second.join();
    return states;
  };
  EXPECT_THAT(states_on(1), testing::Each(ncclSuccess));
  EXPECT_THAT(states_on(0), testing::Each(ncclInvalidUsage));
}

}  // namespace
}  // namespace lockstep::simulator
