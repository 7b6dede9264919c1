#include <mpi.h>
#include <omp.h>

#include <csignal>

#include "tests/support/support.h"

namespace lockstep {
namespace {

class EmbeddingTest : public testing::Test {
 protected:
  void SetUp() override {
    if (Ranks() == 1) GTEST_SKIP() << "one rank starts no MPI";
    MPI_Comm_split(MPI_COMM_WORLD, Rank() % 2, Rank(), &group_);
  }
  void TearDown() override {
    if (group_ != MPI_COMM_NULL) MPI_Comm_free(&group_);
  }

  MPI_Comm group_ = MPI_COMM_NULL;
  const WorldOptions on_cpu_{.device = Device::kCpu, .cores = 1};
};

TEST_F(EmbeddingTest, AGroupSumsOverItsOwnRanks) {
  double expected = 0;
  for (int rank = Rank() % 2; rank < Ranks(); rank += 2) expected += rank;
  const Tensor sum = Tensor::Full({}, Rank());
  RunOn(group_, [&](const World& world) { world.communicator().AllReduce(sum); }, on_cpu_);
  EXPECT_EQ(sum.item(), expected);
}

TEST_F(EmbeddingTest, AnErrorReachesItsGroupAloneAndTheHostGoesOn) {
  const auto fail_on_first = [](const World& world) {
    if (Rank() == 0) throw BadInput("a bad row");
    world.communicator().Barrier();
  };
  EXPECT_THAT(ErrorOf([&] { RunOn(group_, fail_on_first, on_cpu_); }),
              testing::StartsWith(Rank() % 2 == 0 ? "a bad row" : "no error"));
  EXPECT_EQ(ErrorOf([&] { RunOn(group_, [](const World& /*world*/) {}, on_cpu_); }), "no error");
}

TEST_F(EmbeddingTest, SoDoesAnExceptionOfTheHostsOwnType) {
  struct HostsOwn {};
  const auto fail_on_first = [](const World& world) {
    if (world.rank() == 0) throw HostsOwn();  // NOLINT(bugprone-std-exception-baseclass)
  };
  EXPECT_THAT(ErrorOf([&] { RunOn(group_, fail_on_first, on_cpu_); }),
              testing::HasSubstr("not a std::exception"));
}

TEST_F(EmbeddingTest, TrainingLeavesTheHostsSignalsAndThreadsAlone) {
  const auto own_handler = std::signal(SIGTERM, SIG_DFL);
  const int own_threads = omp_get_max_threads();
  omp_set_num_threads(3);
  RunOn(
      group_,
      [](const World& world) {
        const Module model;
        const Linear layer(model, 1, 1);
        Train(world, model, TensorDataset(Tensor::Zeros({4, 1}), {}),
              [&](const Batch& batch) { return layer(batch.inputs); }, {.show_progress = false});
      },
      on_cpu_);
  EXPECT_EQ(omp_get_max_threads(), 3);
  EXPECT_EQ(std::signal(SIGTERM, own_handler), SIG_DFL);
  omp_set_num_threads(own_threads);
}

TEST(RunOnTest, RefusesWhatIsNoCommunicatorOfThisMpi) {
  const auto refusal = [](MpiCommunicator ranks) {
    return ErrorOf([&] { RunOn(ranks, [](const World& /*world*/) {}); });
  };
  int has_started = 0;
  MPI_Initialized(&has_started);
  EXPECT_THAT(refusal(MPI_COMM_NULL),
              testing::HasSubstr(has_started != 0 ? "is MPI_COMM_NULL" : "between MPI_Init and"));
  EXPECT_THAT(refusal(std::is_pointer_v<MPI_Comm> ? MpiCommunicator(1) : MpiCommunicator()),
              testing::HasSubstr("another MPI"));
}

}  // namespace
}  // namespace lockstep
