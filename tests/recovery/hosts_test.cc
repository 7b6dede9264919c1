#include <sys/wait.h>

#include <csignal>

#include "comm/transport/mpi/mpi_world.h"
#include "launcher/spawn/process.h"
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
    return Wait(Start(Words{Hosts(), "run"} + command, variables));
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

TEST_F(HostsTest, RankZeroRunsOnTheFirstHostThoughTheLaunchersIsListedToo) {
  EXPECT_EQ(OnHostA({Binary(), "run", "--hosts", "b:2,a:1", "--", "sh", "-c",
                     "echo $OMPI_COMM_WORLD_RANK$(hostname) >>ranks"})
                .status,
            0);
  EXPECT_THAT(folder_.Read("ranks"), AllOf(HasSubstr("0b"), HasSubstr("2a")));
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
  const Finished unreachable = OnHostA({Binary(), "train", "job.toml", "--hosts", "a:1,d:1"});
  EXPECT_EQ(unreachable.status, 1);
  EXPECT_THAT(unreachable.err, HasSubstr("Check that ssh reaches a, d"));

  std::filesystem::create_directory(folder_.path() / "private");
  folder_.Write("private/train.svm", folder_.Read("train.svm"));
  ExpectRefusal(OnHostA({Binary(), "train", "job.toml", "--hosts", "a:1,b:1", "--set",
                         "data.train=private/train.svm"}),
                "no such file (on rank 1 on host b)");
}

TEST_F(HostsTest, ACutLinkEndsTheJobOnBothHosts) {
  const pid_t launcher = StartEndless({Hosts(), "run"}, {"train", "job.toml", "--hosts", "a:1,b:1",
                                                         "--set", "train.timeout_seconds=4"});
  EXPECT_EQ(Wait(Start({Hosts(), "cut", absl::StrCat(launcher)})).status, 0);
  const Finished finished = Wait(launcher);
  EXPECT_EQ(finished.status, 1);
  EXPECT_THAT(folder_.Read("run/logs/rank-0.log"),
              HasSubstr("rank 1 on host b gave no sign of life"));
}

class ElasticTest : public HostsTest {
 protected:
  Words Job(const std::string& output) const {
    return {Binary(),
            "train",
            "job.toml",
            "--set",
            "train.logical_ranks=6",
            "--set",
            "train.tables=sharded",
            "--set",
            "train.timeout_seconds=4",
            "--set",
            "train.checkpoint_every=20",
            "--set",
            "train.epochs=90",
            "--set",
            "train.output=" + output};
  }
  // Returns once there is a checkpoint.
  pid_t StartOn(const std::string& hostfile, const std::string& output = "run") const {
    folder_.Write("hostfile", hostfile);
    const pid_t launcher =
        Start(Words{Hosts(), "run"} + Job(output) +
                  Words{"--hostfile", "hostfile", "--min-ranks", "2", "--max-restarts", "3"},
              {"OMP_NUM_THREADS=1", "OMPI_MCA_mpi_yield_when_idle=1"});
    EXPECT_TRUE(Eventually([&] { return !Checkpoints(output).empty(); })) << folder_.Read("err");
    return launcher;
  }
  void Cut(pid_t launcher, const std::string& host) const {
    int status = 1;
    waitpid(StartChild({Hosts(), "cut", absl::StrCat(launcher), host}, [] {}), &status, 0);
    EXPECT_EQ(status, 0);
  }
  // Returns what the launcher said.
  std::string ExpectTheBitsOfOneRank(pid_t launcher) const {
    const Finished finished = Wait(launcher);
    EXPECT_EQ(finished.status, 0) << finished.err;
    EXPECT_TRUE(AllProcessesEnd());
    EXPECT_EQ(Wait(Start(Job("whole"))).status, 0);
    EXPECT_TRUE(ModelBytes() == ModelBytes("whole"));
    EXPECT_EQ(History(), History("whole"));
    return finished.err;
  }
};

TEST_F(ElasticTest, AJobGoesOnWithoutAHostThatIsCutOffForGood) {
  const pid_t launcher = StartOn("a:1\nb:1\nc:1\n");
  Cut(launcher, "b");
  EXPECT_THAT(ExpectTheBitsOfOneRank(launcher),
              AllOf(HasSubstr("leaving out host b, which does not answer"),
                    HasSubstr("going on with 2 ranks"), HasSubstr("resuming from step"),
                    Not(HasSubstr("status 14"))));
}

TEST_F(ElasticTest, ItMayLoseItsFirstHostAndGainOneFromTheHostFile) {
  const pid_t launcher = StartOn("b:1\na:1\n");
  folder_.Write("hostfile", "b:1\na:1\nc:2\n");
  Cut(launcher, "b");
  EXPECT_THAT(ExpectTheBitsOfOneRank(launcher),
              AllOf(HasSubstr("leaving out host b"), HasSubstr("going on with 3 ranks"),
                    HasSubstr("resuming from step")));
}

TEST_F(ElasticTest, ItNeverStartsOverBecauseTheNewFirstHostLacksTheRun) {
  std::filesystem::create_directory(folder_.path() / "private");
  const pid_t launcher = StartOn("a:1\nb:1\n", "private/run");
  folder_.Write("hostfile", "b:1\nc:1\n");
  kill(RankProcesses().at(0), SIGKILL);
  const Finished finished = Wait(launcher);
  EXPECT_EQ(finished.status, 2);
  EXPECT_THAT(finished.err,
              HasSubstr("cannot go on without host a, because host b does not see the run"));
}

}  // namespace
}  // namespace lockstep
