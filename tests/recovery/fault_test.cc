#include <csignal>

#include "ops/base/stopwatch.h"
#include "tests/recovery/recovery.h"

namespace lockstep {
namespace {

// On a GPU the deadline must also cover the start-up of CUDA and NCCL.
double Timeout() { return TestDevice() == Device::kCuda ? 15 : 4; }

class FaultTest : public RecoveryTest {
 protected:
  // The model and history of the faulty job when nothing happens to it.
  auto Unbroken(int ranks) const {
    EXPECT_EQ(RunFaulty(ranks, {"none"}).status, 0);
    auto result = std::pair(ModelBytes(), History());
    Forget();
    return result;
  }

  void Forget() const {
    for (const char* name : {"run", "met"}) std::filesystem::remove_all(folder_.path() / name);
  }

  void ExpectTheDeadlineToEnd(const Words& fault, const std::string& pattern) const {
    const Stopwatch stopwatch;
    const Finished finished = RunFaulty(3, fault, {}, short_deadline_);
    EXPECT_LT(stopwatch.seconds(), Timeout() + 10);
    EXPECT_EQ(finished.status, 1);
    EXPECT_THAT(finished.err, testing::ContainsRegex(pattern));
  }

  const Words short_deadline_ = {absl::StrCat("LOCKSTEP_TIMEOUT_SECONDS=", Timeout())};
};

TEST_F(FaultTest, ASignalToOneRankStopsAllAtTheSameStepAndTheRunEndsWithTheSameBits) {
  const auto expected = Unbroken(3);
  // The stop comes after the next step: 7 of 20, an epoch's last, and the run's last.
  for (const auto& [signal, step] : {std::pair("term", 7), {"int", 10}, {"usr1", 20}}) {
    const Words fault = {signal, absl::StrCat(step - 1)};
    const Finished stopped = RunFaulty(3, fault);
    EXPECT_EQ(stopped.status, 75);
    EXPECT_THAT(stopped.err, HasSubstr(absl::StrCat("signal at step ", step, " and saved")));
    EXPECT_FALSE(Exists("run/model"));
    EXPECT_EQ(RunFaulty(3, fault).status, 0);
    EXPECT_EQ(std::pair(ModelBytes(), History()), expected);
    Forget();
  }
}

TEST_F(FaultTest, ASignalToTheLauncherSavesAndExitsWith75) {
  for (const int ranks : {1, 2}) {
    for (const int signal : {SIGTERM, SIGINT, SIGUSR1}) {
      const pid_t launcher = StartEndless({}, ResumeWith(ranks));
      kill(launcher, signal);
      ExpectStoppedAndSaved(Wait(launcher));
    }
  }
}

TEST_F(FaultTest, ASecondCtrlCEndsAJobThatCannotSave) {
  const pid_t launcher = StartEndless({}, ResumeWith(2));
  kill(RankProcesses().at(1), SIGSTOP);
  kill(launcher, SIGINT);
  usleep(300'000);
  kill(launcher, SIGINT);
  EXPECT_TRUE(AllProcessesEnd());
  const Finished ended = Wait(launcher);
  EXPECT_EQ(ended.status, 1);
  EXPECT_THAT(ended.err, HasSubstr("second Ctrl-C"));
}

TEST_F(FaultTest, AFrozenRankEndsTheJobAndIsNamedWithItsHostAndTheCollective) {
  ExpectTheDeadlineToEnd({"freeze", "6"},
                         "rank 2 on host [^ ]+ gave no sign of life.*waits in an all-");
}

TEST_F(FaultTest, ARankInAnEndlessLoopEndsTheJobAndIsNamed) {
  ExpectTheDeadlineToEnd({"loop", "6"}, "rank 2 on host [^ ]+ kept the others waiting");
}

TEST_F(FaultTest, ARankThatNeverJoinsEndsTheStartUpAndIsNamed) {
  ExpectTheDeadlineToEnd({"late"}, "MPI's start-up.*rank 1 on host [^ ]+ had to be ended");
}

TEST_F(FaultTest, AFrozenRank0IsNamedToo) {
  const pid_t launcher =
      StartEndless({}, ResumeWith(2, {absl::StrCat("train.timeout_seconds=", Timeout())}));
  kill(RankProcesses().at(0), SIGSTOP);
  EXPECT_TRUE(Eventually([&] { return Processes().empty(); }, Timeout() + 10));
  EXPECT_THAT(Wait(launcher).err, testing::ContainsRegex("rank 0 on host [^ ]+ gave no sign"));
}

TEST_F(FaultTest, ALongLoadOrValidationIsNoHang) {
  const Finished finished =
      RunFaulty(2, {"slow", absl::StrCat(Timeout() + 1)}, {}, short_deadline_);
  EXPECT_EQ(finished.status, 0) << finished.err;
}

TEST_F(FaultTest, RanksThatDisagreeFindOutByName) {
  for (const auto& [fault, message] : std::vector<std::pair<std::string, std::string>>{
           {"sizes",
            "rank 0 is in an all-reduce of 1000 float32 on cpu, and rank 2 is in an all-reduce of "
            "1001"},
           {"broadcast", "and rank 2 is in a broadcast of 5 float32"},
           {"data", "data is 60 samples (checksum"},
           {"model", "parameter weight is float32 [2, 4] on rank 2 and float32 [1, 4] on rank 0"},
           {"job", "optimizer.learning_rate is 0.2 on rank 2 and 0.1 on rank 0"},
           {"drift", "replicas differ at step 8: the weights or optimizer state of rank 2"}}) {
    Forget();
    const Finished finished = RunFaulty(3, {fault, "6"});
    EXPECT_NE(finished.status, 0);
    EXPECT_THAT(finished.err, HasSubstr(message));
  }
  EXPECT_THAT(Checkpoints(), ElementsAre("step-4"));
}

TEST_F(FaultTest, ANanOnOneRankMakesAllSkipTheStep) {
  const Finished finished = RunFaulty(3, {"nan", "6"});
  // The replicas' checksums would differ otherwise.
  EXPECT_EQ(finished.status, 0);
  EXPECT_THAT(finished.err, HasSubstr("all ranks skipped step 6 (1 skipped so far)"));
}

TEST_F(FaultTest, AKilledRankIsReportedAndARestartEndsWithTheSameBits) {
  const auto expected = Unbroken(3);
  const Finished finished =
      RunFaulty(3, {"kill", "10"}, {"--max-restarts", "1", "--log-dir", "logs"});
  EXPECT_EQ(finished.status, 0);
  EXPECT_THAT(finished.err,
              AllOf(HasSubstr("rank 2 was ended by signal 9 (SIGKILL) on host "),
                    HasSubstr("restart 1 of at most 1"), HasSubstr("resuming from step 8")));
  EXPECT_EQ(std::pair(ModelBytes(), History()), expected);
  EXPECT_THAT(folder_.Read("logs/rank-2.log"), HasSubstr("SIGKILL"));
  EXPECT_THAT(folder_.Read("logs/rank-0.log"), HasSubstr("epoch 4"));
}

TEST_F(FaultTest, BadInputIsNeverRetriedAndOtherFailuresOnlySoOften) {
  const Finished bad = RunFaulty(2, {"bad-input", "3"}, {"--max-restarts", "5"});
  EXPECT_EQ(bad.status, 2);
  EXPECT_THAT(bad.err, AllOf(HasSubstr("row 3 is bad (on rank 1)"), Not(HasSubstr("restart"))));
  const Finished failing =
      Lockstep({"run", "-n", "1", "--max-restarts", "2", "--", "sh", "-c", "echo tried; exit 3"});
  EXPECT_EQ(failing.status, 1);
  EXPECT_EQ(failing.out, "tried\ntried\ntried\n");
}

TEST_F(FaultTest, ARestartUnderFreshKeepsItsOwnWork) {
  const pid_t launcher = StartEndless({}, TrainWith(2) + Words{"--max-restarts", "1"});
  kill(RankProcesses().at(0), SIGKILL);
  EXPECT_TRUE(
      Eventually([&] { return folder_.Read("err").find("resuming from") != std::string::npos; }));
  kill(launcher, SIGTERM);
  EXPECT_EQ(Wait(launcher).status, 75);
  EXPECT_FALSE(Exists("run/old"));
}

TEST_F(RecoveryTest, ADetachedDaemonThatStartsNoRankIsEnded) {
  EXPECT_EQ(Lockstep({"monitor-daemon", "0.5", "inf", "sh", "-c", "setsid sleep 1000 &"}).status,
            0);
  EXPECT_THAT(Processes(), testing::IsEmpty());
}

TEST_F(RecoveryTest, ARankThatFreezesAfterTheOthersHaveEndedIsNamed) {
  const Finished finished = Lockstep(
      {"run", "-n", "2", "--", "sh", "-c", "[ $OMPI_COMM_WORLD_RANK = 0 ] || kill -STOP $$"},
      {"LOCKSTEP_TIMEOUT_SECONDS=1"});
  EXPECT_EQ(finished.status, 1);
  EXPECT_THAT(finished.err, HasSubstr("no word for 1 s from rank 1"));
}

}  // namespace
}  // namespace lockstep
