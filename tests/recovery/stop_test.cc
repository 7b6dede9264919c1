// However a signal arrives, and whatever has become of the log, a stopped job saves.

#include <fcntl.h>
#include <sys/stat.h>

#include <csignal>
#include <fstream>

#include "runtime/world/host.h"
#include "tests/recovery/recovery.h"

namespace lockstep {
namespace {

class StopTest : public RecoveryTest {
 protected:
  // `launcher` starts a job whose steps take 2 s.
  void ExpectSigtermToAllToSave(const Words& launcher, int megabytes) const {
    SCOPED_TRACE(testing::PrintToString(launcher));
    const Words job = launcher + Words{FaultyJob(), "heavy"};
    for (const char* name : {"run", "met", "hurry"})
      std::filesystem::remove_all(folder_.path() / name);
    const pid_t first = Start(job + Words{absl::StrCat(megabytes)});
    ASSERT_TRUE(Eventually([&] { return Exists("met"); })) << folder_.Read("err");
    SignalEveryProcess(SIGTERM);
    const std::string step = ExpectStoppedAndSaved(Wait(first));
    EXPECT_TRUE(AllProcessesEnd());

    folder_.Write("hurry", "");
    const Finished resumed = Wait(Start(job + Words{absl::StrCat(megabytes)}));
    EXPECT_THAT(resumed.err, HasSubstr("resuming from step " + step + "\n"));
    EXPECT_THAT(resumed.out, HasSubstr("0x1."));
    std::filesystem::remove_all(folder_.path() / "run");
    EXPECT_EQ(resumed.out, Wait(Start(job + Words{"0"})).out);
  }

  // A job that saves only when it is stopped.
  static Words Endless(int ranks) {
    return {Binary(),
            "train",
            "job.toml",
            "-n",
            absl::StrCat(ranks),
            "--set",
            "train.epochs=1000000000"};
  }

  pid_t StartTraining(const Words& command) const {
    std::filesystem::remove_all(folder_.path() / "run");
    const pid_t first = Start(Words{"env", "--default-signal"} + command);
    EXPECT_TRUE(Eventually(
        [&] { return Exists("run/metrics.jsonl") && !folder_.Read("run/metrics.jsonl").empty(); }));
    return first;
  }

  std::vector<pid_t> ProcessesNamed(const std::string& name) const {
    std::vector<pid_t> found = Processes();
    std::erase_if(found, [&](pid_t process) {
      std::string own;
      return !(std::ifstream(absl::StrCat("/proc/", process, "/comm")) >> own) || own != name;
    });
    return found;
  }

  const int megabytes_ = IntegerFromEnvironment("LOCKSTEP_TEST_MEGABYTES").value_or(16);
};

TEST_F(StopTest, SigtermToEveryProcessSavesSlowStepsOnAnyNumberOfRanks) {
  ExpectSigtermToAllToSave({}, megabytes_);
  for (const char* ranks : {"1", "2", "4"})
    ExpectSigtermToAllToSave({Binary(), "run", "-n", ranks, "--"}, megabytes_);
}

TEST_F(StopTest, SigtermToEveryProcessSavesOnTwoHosts) {
  if (TestDevice() != Device::kCpu || !CanMakeHosts()) GTEST_SKIP() << "this needs two hosts";
  // The hosts share this machine's cores, and ranks that spin would slow a large transfer to a
  // crawl.
  ExpectSigtermToAllToSave({"env", "OMPI_MCA_mpi_yield_when_idle=1", Hosts(), "run", Binary(),
                            "run", "--hosts", "a:2,b:2", "--"},
                           megabytes_);
}

TEST_F(StopTest, AProgramSavesAlthoughTheSignalEndsTheScriptThatStartedIt) {
  ExpectSigtermToAllToSave({Binary(), "run", "-n", "2", "--", "sh", "-c", "\"$@\"; exit", "-"},
                           megabytes_);
}

TEST_F(StopTest, SigtermToEveryProcessSavesAGigabyte) {
  ExpectSigtermToAllToSave({Binary(), "run", "-n", "2", "--"}, 1024);
}

TEST_F(StopTest, EachStopSignalToEveryProcessSavesTheStepThatTheLauncherNames) {
  for (const int ranks : {1, 2}) {
    for (const int signal : {SIGTERM, SIGINT, SIGUSR1, SIGHUP}) {
      SCOPED_TRACE(absl::StrCat("signal ", signal, " to ", ranks, " ranks"));
      const pid_t launcher = StartTraining(Endless(ranks));
      SignalEveryProcess(signal);
      const Finished stopped = Wait(launcher);
      const std::string step = ExpectStoppedAndSaved(stopped);
      if (ranks == 1) continue;
      EXPECT_THAT(stopped.err, HasSubstr("the newest checkpoint is run/checkpoints/step-" + step));
    }
  }
}

TEST_F(StopTest, ASignalToTheProcessGroupSaves) {
  const pid_t launcher = StartTraining(Words{"setsid"} + Endless(2));
  kill(-launcher, SIGTERM);
  ExpectStoppedAndSaved(Wait(launcher));
}

TEST_F(StopTest, AJobThatIsKilledWhileItStopsDoesNotClaimToHaveSaved) {
  const pid_t launcher = StartTraining(Endless(2));
  kill(RankProcesses().at(1), SIGSTOP);
  kill(launcher, SIGTERM);
  const std::vector<pid_t> mpirun = ProcessesNamed("prterun");
  ASSERT_EQ(mpirun.size(), 1);
  kill(mpirun[0], SIGKILL);
  const Finished ended = Wait(launcher);
  EXPECT_EQ(ended.status, 1);
  EXPECT_THAT(ended.err, AllOf(HasSubstr("run has no checkpoint"), Not(HasSubstr("saved"))));
}

TEST_F(StopTest, ASignalToRank1WhileTheCacheIsBuiltGives75AndAMessage) {
  std::string rows = folder_.Read("train.svm");
  while (rows.size() < 100 << 20) rows += rows;
  folder_.Write("train.svm", rows);
  const pid_t launcher = Start(Endless(2));
  ASSERT_TRUE(Eventually([&] { return Exists("run/cache"); }));
  kill(RankProcesses().at(1), SIGTERM);
  const Finished stopped = Wait(launcher);
  EXPECT_EQ(stopped.status, 75);
  EXPECT_THAT(stopped.err, AllOf(HasSubstr("lockstep: stopped by a signal while not training"),
                                 HasSubstr("run has no checkpoint")));
}

TEST_F(StopTest, ARankThatReachesNoCollectiveStopsAllTheSame) {
  const pid_t launcher = Start({Binary(), "run", "-n", "2", "--", FaultyJob(), "slow", "1000"});
  ASSERT_TRUE(Eventually([&] { return Exists("loading"); }));
  kill(RankProcesses().at(1), SIGUSR1);
  const Finished stopped = Wait(launcher);
  EXPECT_EQ(stopped.status, 75);
  EXPECT_THAT(stopped.err, HasSubstr("lockstep: stopped by a signal while not training"));
}

TEST_F(StopTest, CtrlCDuringValidationSavesAlthoughItEndsTee) {
  const pid_t shell =
      Start({"env", "--default-signal", "bash", "-c",
             "trap : INT; \"$0\" validating 2>&1 | tee log; exit ${PIPESTATUS[0]}", FaultyJob()});
  ASSERT_TRUE(Eventually([&] { return Exists("met"); }));
  SignalEveryProcess(SIGINT);
  EXPECT_TRUE(Eventually([&] { return ProcessesNamed("tee").empty(); }));
  folder_.Write("hurry", "");
  EXPECT_EQ(Wait(shell).status, 75);
  EXPECT_THAT(Checkpoints(), testing::Contains("step-6"));
}

TEST_F(StopTest, AClosedLogNeverEndsTraining) {
  const Words into_closed_pipe = {
      "env", "--default-signal", "bash", "-c", "\"$@\" 2>&1 | true; exit ${PIPESTATUS[0]}", "-"};
  for (const int ranks : {1, 2}) {
    Succeed(TrainWith(ranks, {"train.output=whole"}));
    EXPECT_EQ(Wait(Start(into_closed_pipe + Words{Binary()} + TrainWith(ranks))).status, 0);
    EXPECT_EQ(ModelBytes(), ModelBytes("whole"));
  }
  // This program also prints as it validates.
  folder_.Write("hurry", "");
  for (const Words& launcher : {Words{}, Words{Binary(), "run", "-n", "2", "--"}}) {
    std::filesystem::remove_all(folder_.path() / "run");
    Wait(Start(into_closed_pipe + launcher + Words{FaultyJob(), "validating"}));
    EXPECT_EQ(Records("epoch").size(), 4);
    EXPECT_TRUE(Exists("run/model/model.safetensors"));
  }
  // Any other program ends as it would alone.
  EXPECT_EQ(Wait(Start(into_closed_pipe + Words{Binary(), "run", "-n", "2", "--", "sh", "-c",
                                                "while echo more; do sleep 0.01; done"}))
                .status,
            1);
}

TEST_F(StopTest, ALogThatNobodyReadsDoesNotBlockASave) {
  const std::string log = folder_.path() / "log";
  ASSERT_EQ(mkfifo(log.c_str(), 0600), 0);
  for (const int ranks : {1, 2}) {
    const int pipe = open(log.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC);
    const pid_t launcher =
        StartTraining(Words{"sh", "-c", "exec \"$@\" 2>log", "-"} + Endless(ranks));
    while (write(pipe, "x", 1) == 1) continue;
    // Time for the next epoch's line.
    usleep(300'000);
    kill(launcher, SIGTERM);
    EXPECT_TRUE(AllProcessesEnd());
    close(pipe);
    EXPECT_EQ(Wait(launcher).status, 75);
    EXPECT_EQ(Checkpoints().size(), 1);
  }
}

}  // namespace
}  // namespace lockstep
