// Jobs under a real Slurm, which each test starts on two nodes made of namespaces.

#include <csignal>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "runtime/world/host.h"
#include "tests/support/command.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class SlurmTest : public CommandTest {
 protected:
  void SetUp() override {
    if (TestDevice() != Device::kCpu) GTEST_SKIP() << "the cluster has no GPU";
    if (const Finished check = Wait(Start({script_, "check"})); check.status != 0)
      GTEST_SKIP() << check.err;
    cluster_ = Start({script_, "up"});
    ASSERT_TRUE(Eventually([&] { return Exists("slurm/ready"); })) << folder_.Read("slurm/log");
  }

  void TearDown() override {
    if (cluster_ == 0) return;
    if (HasFailure()) std::cout << "The job's log:\n" << Log();
    kill(cluster_, SIGKILL);
    Wait(cluster_);
    EXPECT_TRUE(AllProcessesEnd());
  }

  // The nodes share this machine's cores, and without the last two MPI probes for networks.
  Finished OnNodeA(const Words& command) const {
    return Wait(Start(Words{script_, "on", absl::StrCat(cluster_)} + command,
                      {"OMP_NUM_THREADS=1", "OMPI_MCA_mpi_yield_when_idle=1", "OMPI_MCA_pml=ob1",
                       "OMPI_MCA_btl=self,sm,tcp"}));
  }

  // Returns the job's id.
  std::string Submit(const Words& arguments) const {
    fs::remove(folder_.path() / "job.log");
    const Finished finished =
        OnNodeA(Words{"sbatch", "--parsable", "--output=job.log"} + arguments);
    if (finished.status != 0) throw Failure(finished.err);
    return std::string(absl::StripAsciiWhitespace(finished.out));
  }

  std::string SubmitScript(int nodes, int tasks, const std::string& lines) const {
    folder_.Write("job.sh", "#!/bin/bash\n" + lines + "\n");
    return Submit({absl::StrCat("--nodes=", nodes), absl::StrCat("--ntasks=", tasks), "job.sh"});
  }

  // Returns what the job wrote.
  std::string Finish() const {
    EXPECT_TRUE(Eventually([&] {
      usleep(100'000);
      return OnNodeA({"squeue", "--noheader"}).out.empty();
    }));
    return Log();
  }

  // Empty until the job starts.
  std::string Log() const { return Exists("job.log") ? folder_.Read("job.log") : ""; }
  bool LogGets(const std::string& text, double seconds = 60) const {
    return Eventually([&] { return absl::StrContains(Log(), text); }, seconds);
  }

  // The step that the log last says was saved, which must be on the disk.
  std::string SavedStep() const {
    const std::string log = Log();
    const std::string words = "lockstep: stopped by a signal at step ";
    if (!absl::StrContains(log, words)) throw Failure("no step was saved: ", log);
    const std::string step = absl::StrCat(std::stoi(log.substr(log.rfind(words) + words.size())));
    EXPECT_TRUE(Exists("run/checkpoints/step-" + step));
    return step;
  }

  // `launcher` starts a job whose steps take 2 s: see tests/recovery/faulty/faulty_job.cc.
  void ExpectScancelToSave(int nodes, int ranks, const std::string& launcher) const {
    SCOPED_TRACE(absl::StrCat(launcher, " with ", ranks, " ranks on ", nodes, " nodes"));
    const std::string job =
        absl::StrCat(launcher, " ", faulty_job_, " heavy ",
                     IntegerFromEnvironment("LOCKSTEP_TEST_MEGABYTES").value_or(16));
    for (const char* name : {"run", "met", "hurry"}) fs::remove_all(folder_.path() / name);
    const std::string id = SubmitScript(nodes, ranks, "trap : TERM\n" + job + "\necho status $?");
    ASSERT_TRUE(Eventually([&] { return Exists("met"); }));
    OnNodeA({"scancel", id});
    EXPECT_THAT(Finish(), HasSubstr("status 75"));
    const std::string step = SavedStep();

    folder_.Write("hurry", "");
    SubmitScript(nodes, ranks,
                 absl::StrCat(job, " >resumed && rm -r run && ", launcher, " ", faulty_job_,
                              " heavy 0 >unbroken"));
    EXPECT_THAT(Finish(), HasSubstr("resuming from step " + step));
    EXPECT_THAT(folder_.Read("resumed"), HasSubstr("0x1."));
    EXPECT_EQ(folder_.Read("resumed"), folder_.Read("unbroken"));
  }

  // The example as an installation has it, far from any checkout and off PATH.
  std::string InstalledScript() const {
    for (const char* name : {"bin", "examples"})
      fs::create_directories(folder_.path() / "tree" / name);
    fs::create_symlink(Binary(), folder_.path() / "tree/bin/lockstep");
    fs::copy_file("examples/requeue.sbatch", folder_.path() / "tree/examples/requeue.sbatch");
    return folder_.path() / "tree/examples/requeue.sbatch";
  }

  const std::string script_ = fs::absolute("tests/slurm/cluster");
  const std::string faulty_job_ = fs::absolute("tests/recovery/faulty/faulty_job");
  const Words endless_ = {"job.toml", "--set", "train.epochs=1000000000"};
  pid_t cluster_ = 0;
};

TEST_F(SlurmTest, SrunAndTheLauncherInAnAllocationTrainTheModelOfOneRank) {
  Succeed(TrainWith(1, {"train.output=alone"}));
  for (const Words& command : {Words{"srun", "-N2", "-n4", "--mpi=pmix", Binary(), "train"},
                               Words{"salloc", "-N2", "-n4", Binary(), "train", "-n", "4"}}) {
    const Finished finished = OnNodeA(command + Words{"job.toml", "--fresh"});
    EXPECT_EQ(finished.status, 0);
    EXPECT_THAT(finished.err, HasSubstr("4 ranks"));
    EXPECT_LT(LargestDifference(Weights(), Weights("alone")), 1e-5);
  }
  const Finished separate = OnNodeA({"srun", "-N2", "--mpi=none", Binary(), "train", "job.toml"});
  EXPECT_EQ(separate.status, 2);
  EXPECT_THAT(separate.err, HasSubstr("srun --mpi=pmix"));
}

TEST_F(SlurmTest, ScancelSavesAJobThatSrunStarted) {
  for (const auto& [nodes, ranks] : {std::pair(1, 1), {1, 2}, {2, 4}})
    ExpectScancelToSave(nodes, ranks, "srun --mpi=pmix");
}

TEST_F(SlurmTest, ScancelSavesAJobThatTheLauncherStarted) {
  for (const auto& [nodes, ranks] : {std::pair(1, 1), {1, 2}, {1, 4}, {2, 4}})
    ExpectScancelToSave(nodes, ranks, absl::StrCat(Binary(), " run -n ", ranks, " --"));
}

TEST_F(SlurmTest, EvalAndDoctorRunInABatchScriptWithSeveralTasks) {
  Succeed(TrainWith(1));
  SubmitScript(2, 4, absl::StrCat(Binary(), " eval run valid.svm && ", Binary(), " doctor"));
  EXPECT_THAT(Finish(), AllOf(HasSubstr("\"samples\":10"), HasSubstr("host b\n"),
                              testing::ContainsRegex("all-reduce: ok[^\n]*4 ranks")));
}

TEST_F(SlurmTest, ASignalDuringStartUpUnderSrunGives75AndAMessage) {
  // Each task starts with the signal waiting for it.
  const Finished finished =
      OnNodeA(Words{"srun", "-N2", "-n4", "--mpi=pmix", "env", "--block-signal=USR1", "bash", "-c",
                    "kill -USR1 $$; exec \"$@\"", "-", Binary(), "train"} +
              endless_);
  EXPECT_EQ(finished.status, 75);
  EXPECT_THAT(finished.err, HasSubstr("lockstep: stopped by a signal while not training"));
}

TEST_F(SlurmTest, TheInstalledScriptRequeuesAtItsTimeLimitAndGoesOnUnderFresh) {
  // Slurm looks at time limits twice a minute, and this one is already within the script's margin.
  const std::string id =
      Submit(Words{"--time=2", "--ntasks-per-node=1", InstalledScript(), "--fresh"} + endless_);
  ASSERT_TRUE(LogGets("and saved"));
  const std::string first_stop = SavedStep();
  ASSERT_TRUE(LogGets("resuming from step " + first_stop + "\n", 200));
  EXPECT_FALSE(Exists("run/old"));

  // Cancelled, it saves again and leaves the queue.
  OnNodeA({"scancel", id});
  Finish();
  EXPECT_GE(std::stoi(SavedStep()), std::stoi(first_stop));
}

TEST_F(SlurmTest, TheScriptDoesNotRequeueAJobThatFailed) {
  Submit({"--ntasks-per-node=1", InstalledScript(), "job.toml", "--set",
          "optimizer.learning_rate=1e30"});
  EXPECT_THAT(Finish(), AllOf(HasSubstr("training stopped"), Not(HasSubstr("REQUEUE"))));
}

}  // namespace
}  // namespace lockstep
