// Whole jobs: what a steady step costs, and how a job ends when a GPU fails.

#include <fstream>
#include <random>

#include "ops/base/stopwatch.h"
#include "tests/simulator/simulator.h"
#include "tests/support/command.h"

namespace lockstep {
namespace {

using simulator::Counts;
using testing::ContainsRegex;
using testing::HasSubstr;

class SimulatedJobTest : public CommandTest {
 protected:
  // The click benchmark's model, made narrow. No count depends on a width.
  void UseClickJob(int64_t batch_size) const {
    std::mt19937 random(1);
    std::string rows;
    for (int64_t row = 0; row < 12 * batch_size; ++row)
      absl::StrAppend(&rows, row % 2, " ", random() % 99, ":1 ", 99 + random() % 9999, ":1\n");
    folder_.Write("clicks.svm", rows);
    folder_.Write("job.toml", absl::StrCat(R"(
data.train = "clicks.svm"
model = {kind = "fm", features = 16384, factors = 2, hidden = [8, 4]}
train = {output = "run", device = "cuda", batch_size = )",
                                           batch_size, "}\n"));
    // So that no run that is counted builds the data's cache.
    Succeed(TrainWith(1, {"train.max_steps=1", "train.device=cpu"}));
  }

  // The largest of each count among the ranks.
  Counts CountsOf(int ranks, const Words& assignments) const {
    const ScratchFolder counts;
    const Finished finished = Lockstep(TrainWith(ranks, assignments),
                                       {"LOCKSTEP_SIMULATOR_COUNTS=" + counts.path().string()});
    EXPECT_EQ(finished.status, 0) << finished.err;
    Counts most;
    for (const auto& file : std::filesystem::directory_iterator(counts.path())) {
      const auto json = nlohmann::json::parse(std::ifstream(file.path()));
      most.operations = std::max<int64_t>(most.operations, json.at("operations"));
      most.waits = std::max<int64_t>(most.waits, json.at("waits"));
      most.host_collectives = std::max<int64_t>(most.host_collectives, json.at("host_collectives"));
    }
    return most;
  }

  static constexpr int kSteadySteps = 5;
  // Both runs start and end alike, so they differ by that many steady steps.
  Counts CountsOfSteadySteps(int ranks, const Words& assignments = {}) const {
    return CountsOf(ranks,
                    assignments + Words{absl::StrCat("train.max_steps=", 5 + kSteadySteps)}) -
           CountsOf(ranks, assignments + Words{"train.max_steps=5"});
  }

  // Far below the default deadline of 300 s.
  Finished RunBriefly(int ranks, const Words& assignments, const Words& variables) const {
    const Stopwatch stopwatch;
    Finished finished = Lockstep(TrainWith(ranks, assignments), variables);
    EXPECT_LT(stopwatch.seconds(), 60);
    EXPECT_TRUE(AllProcessesEnd());
    return finished;
  }
};

TEST_F(SimulatedJobTest, ASteadyStepOfFmOnOneRankIsAtMost60Operations) {
  // The benchmark's batch and ids, on which the passes of its sums and its sort depend.
  UseClickJob(16384);
  const Counts counts = CountsOfSteadySteps(1, {"model.features=16777216"});
  std::cout << "operations a step: " << counts.operations / kSteadySteps << '\n';
  EXPECT_GE(counts.operations, 20 * kSteadySteps);
  EXPECT_LE(counts.operations, 60 * kSteadySteps);
}

TEST_F(SimulatedJobTest, ASteadyStepOfFmOnSeveralRanksIsAtMost2WaitsAnd3HostCollectives) {
  UseClickJob(2048);
  for (const std::string algorithm : {"auto", "gather", "owner", "dense"}) {
    const Counts counts = CountsOfSteadySteps(3, {"train.sparse_algorithm=" + algorithm});
    std::cout << algorithm << ": " << counts.operations / kSteadySteps << " operations, "
              << counts.waits / kSteadySteps << " waits and "
              << counts.host_collectives / kSteadySteps << " host collectives a step\n";
    EXPECT_GE(counts.waits, kSteadySteps);
    EXPECT_LE(counts.waits, 2 * kSteadySteps) << algorithm;
    EXPECT_GE(counts.host_collectives, kSteadySteps);
    EXPECT_LE(counts.host_collectives, 3 * kSteadySteps) << algorithm;
  }
}

TEST_F(SimulatedJobTest, AStepWithShardedTablesIsReplayedAndWaitsOnce) {
  UseClickJob(2048);
  for (const std::string exchange : {"rows", "pooled"}) {
    const Words job = {"train.tables=sharded", "train.table_exchange=" + exchange,
                       "train.log_every=1"};
    Succeed(TrainWith(3, job + Words{"train.max_steps=5"}));
    EXPECT_EQ(Records("step").back().at("gpu").at("replayed"), true);
    const Counts counts = CountsOfSteadySteps(3, {job[0], job[1]});
    std::cout << exchange << ": " << counts.operations / kSteadySteps << " operations, "
              << counts.waits / kSteadySteps << " waits and "
              << counts.host_collectives / kSteadySteps << " host collectives a step\n";
    EXPECT_EQ(counts.waits, kSteadySteps) << exchange;
  }
}

TEST_F(SimulatedJobTest, AFaultOnOneGpuEndsTheJobWithThatRanksOwnError) {
  // At several places in a step, and with each way to exchange.
  int operations = 1000;
  for (const char* exchange : {"train.sparse_algorithm=gather", "train.sparse_algorithm=owner",
                               "train.replay=false", "train.backend=mpi"}) {
    for (const int device : {0, 2}) {
      const Finished finished =
          RunBriefly(3, {exchange},
                     {absl::StrCat("LOCKSTEP_SIMULATOR_FAULTY_DEVICE=", device),
                      absl::StrCat("LOCKSTEP_SIMULATOR_FAULT_AFTER=", operations += 13)});
      EXPECT_EQ(finished.status, 1);
      const std::string rank = absl::StrCat("rank ", device);
      EXPECT_THAT(finished.err, ContainsRegex(absl::StrCat(rank, "[^\n]*illegal memory access|",
                                                           "illegal memory access[^\n]*", rank)));
      EXPECT_THAT(finished.err, testing::Not(HasSubstr("stuck")));
      EXPECT_FALSE(Exists("run/model"));
    }
  }
}

TEST_F(SimulatedJobTest, AGpuThatHangsInAStepOrInValidationIsNamed) {
  std::string rows;
  for (int row = 0; row < 100'000; ++row) absl::StrAppend(&rows, row % 2, " 1:1\n");
  folder_.Write("long.svm", rows);
  // A step takes some 80 operations, and so does the start. Validation then takes some 600.
  for (const Words& job :
       {Words{}, Words{"train.backend=mpi"}, Words{"train.max_steps=1", "data.valid=long.svm"}}) {
    const Finished finished =
        RunBriefly(2, job + Words{"train.timeout_seconds=4"},
                   {"LOCKSTEP_SIMULATOR_FAULTY_DEVICE=1", "LOCKSTEP_SIMULATOR_HANG_AFTER=450"});
    EXPECT_EQ(finished.status, 1);
    EXPECT_THAT(finished.err, ContainsRegex("rank 1 on host [^\n]* its GPU is stuck"));
  }
}

TEST_F(SimulatedJobTest, ALoneRankWhoseGpuHangsEnds) {
  const Finished finished =
      RunBriefly(1, {"train.timeout_seconds=1"}, {"LOCKSTEP_SIMULATOR_HANG_AFTER=450"});
  EXPECT_EQ(finished.status, 1);
  EXPECT_THAT(finished.err, HasSubstr("rank 0 waited for 1 s: its GPU is stuck"));
}

TEST_F(SimulatedJobTest, ARankOnWhichNcclFailsToStartEndsTheJobWithItsError) {
  const Finished finished = RunBriefly(3, {}, {"LOCKSTEP_SIMULATOR_NCCL_FAILS_ON_RANK=1"});
  EXPECT_EQ(finished.status, 1);
  EXPECT_THAT(finished.err, ContainsRegex("NCCL failed to start[^\n]*no network[^\n]*rank 1"));
}

TEST_F(SimulatedJobTest, NoRoomForCublasNamesTheSizeAndTheKeys) {
  EXPECT_THAT(RunBriefly(1, {}, {"LOCKSTEP_SIMULATOR_MEMORY_MIB=16"}).err,
              ContainsRegex("asked for 32 MiB[^\n]*Lower train.batch_size"));
}

TEST_F(SimulatedJobTest, RanksThatEachSeeOneGpuTrainAndAreWarned) {
  const Finished finished =
      Lockstep({"run", "-n", "2", "--", "sh", "-c",
                absl::StrCat("CUDA_VISIBLE_DEVICES=$OMPI_COMM_WORLD_RANK exec ", Binary(),
                             " train job.toml")});
  EXPECT_EQ(finished.status, 0) << finished.err;
  EXPECT_THAT(finished.err, testing::AllOf(HasSubstr("over NCCL"), HasSubstr("--gpus-per-node")));
}

TEST_F(SimulatedJobTest, RanksShareAGpuOverNcclOnlyWhenAllowed) {
  const Words two_gpus = {"LOCKSTEP_SIMULATOR_DEVICES=2"};
  EXPECT_THAT(RunBriefly(3, {}, two_gpus).err, HasSubstr("3 ranks on one host have 2"));
  ASSERT_EQ(RunBriefly(3, {}, two_gpus + Words{"LOCKSTEP_SHARE_GPU=1"}).status, 0);
  const Tensor shared = Weights();
  ASSERT_EQ(RunBriefly(3, {}, {}).status, 0);
  EXPECT_TRUE(SameBits(Weights(), shared));
}

TEST_F(SimulatedJobTest, NcclLogsBesideTheResultsAndNotAmongThem) {
  for (const char* level : {"NCCL_DEBUG=VERSION", "NCCL_DEBUG=INFO"}) {
    const Finished finished = RunBriefly(2, {"train.max_steps=1"}, {level});
    EXPECT_EQ(finished.status, 0);
    EXPECT_THAT(finished.err, HasSubstr("NCCL version"));
    EXPECT_THAT(finished.out, testing::Not(HasSubstr("NCCL")));
  }
}

}  // namespace
}  // namespace lockstep
