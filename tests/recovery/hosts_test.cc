#include <csignal>

#include "comm/transport/mpi/mpi_world.h"
#include "tests/recovery/recovery.h"

namespace lockstep {
namespace {

class HostsTest : public RecoveryTest {
 protected:
  void SetUp() override {
    if (TestDevice() != Device::kCpu || !CanMakeHosts())
      GTEST_SKIP() << "this needs the CPU, `ip`, and network namespaces that a user may make";
  }

  Finished OnHostA(const Words& command, const Words& variables = {}) const {
    return Wait(Start(Words{TwoHosts(), "run"} + command, variables));
  }
};

TEST_F(HostsTest, FourRanksOnTwoHostsTrainTheModelOfOneAndResumeWithNoSharedFolder) {
  Succeed(TrainWith(1));
  std::filesystem::create_directory(folder_.path() / "private");
  folder_.Write("hostfile", "a slots=2  # this one\r\nb slots=2\r\n");
  const Words train = {Binary(), "train", "job.toml", "--set", "train.output=private/run"};
  const Words mpirun = {MpirunPath(), "--allow-run-as-root", "--host",
                        "a:2,b:2",    "--bind-to",           "none",
                        "--mca",      "mpi_yield_when_idle", "1"};

  for (const Words& command : {mpirun + train, train + Words{"--hosts", "a:2,b:2"},
                               train + Words{"--hostfile", "hostfile"}}) {
    const Finished first = OnHostA(command + Words{"--fresh", "--set", "train.max_steps=7"});
    EXPECT_EQ(first.status, 0) << first.err;
    EXPECT_THAT(OnHostA(command).err,
                AllOf(HasSubstr("4 ranks"), HasSubstr("resuming from step 7")));
    EXPECT_LT(LargestDifference(Weights("private/run"), Weights()), 1e-5);
  }
}

TEST_F(HostsTest, ShardsAreSavedAndResumedThroughRankZeroWithNoSharedFolder) {
  Succeed(TrainWith(1, {"optimizer.momentum=0.5"}));
  std::filesystem::create_directory(folder_.path() / "private");
  const Words sharded = {"train.output=private/run", "train.tables=sharded",
                         "train.shard_optimizer=true", "optimizer.momentum=0.5"};
  const auto train = [&](const Words& more) {
    return OnHostA(Words{Binary()} + ResumeWith(3, sharded + more) + Words{"--hosts", "a:1,b:2"});
  };
  EXPECT_EQ(train({"train.max_steps=7"}).status, 0);
  EXPECT_THAT(train({}).err, AllOf(HasSubstr("sharded over"), HasSubstr("resuming from step 7")));
  EXPECT_LT(LargestDifference(Weights("private/run"), Weights()), 1e-5);
}

TEST_F(HostsTest, TheNeededEnvironmentIsPassedOn) {
  const Finished finished =
      OnHostA({Binary(), "run", "--hosts", "b:1", "--env", "ASKED", "--", "sh", "-c",
               "echo $(hostname) $CUDA_VISIBLE_DEVICES $NCCL_DEBUG $ASKED $OTHER"},
              {"CUDA_VISIBLE_DEVICES=3,1", "NCCL_DEBUG=WARN", "ASKED=a;'b' $c", "OTHER=no"});
  EXPECT_EQ(finished.out, "b 3,1 WARN a;'b' $c\n");
}

TEST_F(HostsTest, ADaemonStaysWhileItsRanksRunAndAHostWithNoRankIsLeftAlone) {
  const Finished finished = OnHostA({Binary(), "run", "--hosts", "b:1,unreachable:1", "-n", "1",
                                     "--", "sh", "-c", "sleep 8; hostname"},
                                    {"LOCKSTEP_TIMEOUT_SECONDS=2"});
  EXPECT_EQ(finished.out, "b\n") << finished.err;
}

TEST_F(HostsTest, DoctorDescribesEachHost) {
  EXPECT_THAT(OnHostA({Binary(), "doctor", "--hosts", "a:2,b:1"}).out,
              testing::MatchesRegex("host a\n.*\nhost b\n.*\nall-reduce: ok[^\n]*3 ranks[^\n]*\n"));
}

TEST_F(HostsTest, AnUnreachableHostAndAMissingFileAreNamed) {
  const Finished unreachable = OnHostA({Binary(), "train", "job.toml", "--hosts", "a:1,c:1"});
  EXPECT_EQ(unreachable.status, 1);
  EXPECT_THAT(unreachable.err, HasSubstr("Check that ssh reaches a, c"));

  std::filesystem::create_directory(folder_.path() / "private");
  folder_.Write("private/train.svm", folder_.Read("train.svm"));
  ExpectRefusal(OnHostA({Binary(), "train", "job.toml", "--hosts", "a:1,b:1", "--set",
                         "data.train=private/train.svm"}),
                "no such file (on rank 1 on host b)");
}

TEST_F(HostsTest, ACutLinkEndsTheJobOnBothHosts) {
  const pid_t launcher =
      StartEndless({TwoHosts(), "run"},
                   {"train", "job.toml", "--hosts", "a:1,b:1", "--set", "train.timeout_seconds=4"});
  EXPECT_EQ(Wait(Start({TwoHosts(), "cut", absl::StrCat(launcher)})).status, 0);
  const Finished finished = Wait(launcher);
  EXPECT_EQ(finished.status, 1);
  EXPECT_THAT(folder_.Read("run/logs/rank-0.log"),
              HasSubstr("rank 1 on host b gave no sign of life"));
}

}  // namespace
}  // namespace lockstep
