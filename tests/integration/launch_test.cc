#include <chrono>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "comm/transport/mpi/mpi_world.h"
#include "tests/support/command.h"

namespace lockstep {
namespace {

using std::chrono_literals::operator""ms;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

Words Mpirun(int ranks, const Words& command) {
  Words words = {MpirunPath(),
                 "-n",
                 absl::StrCat(ranks),
                 "--allow-run-as-root",
                 "--oversubscribe",
                 "--mca",
                 "pml",
                 "ob1",
                 "--mca",
                 "btl",
                 "self,sm"};
  words.insert(words.end(), command.begin(), command.end());
  return words;
}

TEST_F(CommandTest, HelpAndVersionGoToStandardOutput) {
  EXPECT_THAT(Succeed({"--version"}), testing::MatchesRegex("lockstep [0-9]+\\.[0-9]+\\.[0-9]+\n"));
  EXPECT_THAT(Succeed({"--help"}), AllOf(HasSubstr("demo"), HasSubstr("predict")));
  EXPECT_THAT(Succeed({"train", "--help"}), AllOf(HasSubstr("--set"), HasSubstr("Example")));
  EXPECT_EQ(Lockstep({}).status, 2);
  ExpectRefusal(Lockstep({"trian"}), "trian");
  ExpectRefusal(Lockstep({"train"}), "JOB is required");
  ExpectRefusal(Lockstep({"train", "job.toml", "-n", "0"}), "not in range");
}

TEST_F(CommandTest, BadInputGivesOneMessageAndLeavesTheModelUntouched) {
  Succeed(TrainWith(1));
  const auto outputs = [&] {
    return folder_.Read("run/model/model.safetensors") + folder_.Read("run/model/model.json") +
           folder_.Read("run/metrics.jsonl");
  };
  const std::string before = outputs();
  folder_.Write("bad.svm", "1 1:1\n0 2:1\n1 3:abc\n");
  folder_.Write("three.svm", "1 1:1\n0 2:1\n2 3:1\n");
  folder_.Write("same.svm", "1 1:1\n1 2:1\n");
  folder_.Write("wide.svm", "1 1:1\n0 2000000000:1\n");
  const std::vector<std::pair<Words, std::string>> cases = {
      {{"data.train=absent.svm"}, "absent.svm, and there is no such file"},
      {{"data.train=bad.svm"}, "bad.svm:3: the value in \"3:abc\""},
      {{"data.valid=bad.svm"}, "bad.svm:3: "},
      {{"data.train=three.svm"}, "three.svm:3: a third label, 2"},
      {{"data.valid=three.svm"}, "three.svm:3: the label 2 is neither"},
      {{"data.train=same.svm"}, "every row has the label 1"},
      {{"data.train=/dev/null"}, "cannot be a pipe"},
      {{"data.train=wide.svm", "model.factors=100000", "train.device=cpu"}, "GiB on this host"},
      {{"model.features=20"}, "train.svm:1: index 20 needs 21 features"},
      {{"model.facotrs=2"}, "did you mean model.factors?"},
      {{"train.epochs=many"}, "must be a whole number"},
      {{"train.init_from=job.toml"}, "job.toml: this is not a safetensors file"},
      {{"train.init_from=run/model/model.safetensors", "model.factors=5"}, "has shape [21, 4]"},
      {{"train.output=train.svm"}, "cannot create the folder"}};
  for (const auto& [assignments, message] : cases)
    ExpectRefusal(Lockstep(TrainWith(3, assignments)), message);
  ExpectRefusal(Lockstep(TrainWith(2, {"train.device=cuda"}), {"CUDA_VISIBLE_DEVICES="}),
                "train.device needs a CUDA GPU");
  ExpectRefusal(Lockstep({"train", "absent.toml"}), "absent.toml: cannot open");
  ExpectRefusal(Lockstep({"eval", "nowhere", "valid.svm", "-n", "2"}),
                "nowhere/model.json: cannot open");
  ExpectRefusal(Lockstep({"predict", "run/model", "bad.svm", "-n", "2"}), "bad.svm:3: ");
  EXPECT_EQ(outputs(), before);
}

TEST_F(CommandTest, AModelFromALaterReleaseOrWithADamagedDescriptionIsRefused) {
  Succeed(TrainWith(1));
  const std::string good = folder_.Read("run/model/model.json");
  for (const auto& [text, message] :
       {std::pair(absl::StrReplaceAll(good, {{"\"format_version\": 2", "\"format_version\": 3"}}),
                  "needs a newer Lockstep"),
        {absl::StrReplaceAll(good, {{"labels", "x"}}), "must list two labels"},
        {absl::StrReplaceAll(good, {{"    0,", "    5,"}}), "the smaller first"},
        {good.substr(0, 30), "parse error"},
        {"{}", "no format_version"}}) {
    folder_.Write("run/model/model.json", text);
    ExpectRefusal(Lockstep({"eval", "run/model", "valid.svm"}), message);
  }
}

TEST_F(CommandTest, JoinsTheJobThatMpirunStarted) {
  Succeed(TrainWith(2));
  const Tensor expected = Weights();
  const Finished joined =
      Wait(Start(Mpirun(2, {Binary(), "train", "job.toml", "--set", "train.output=joined"})));
  EXPECT_THAT(joined.err, HasSubstr("2 ranks"));
  EXPECT_LT(LargestDifference(Weights("joined"), expected), 1e-6);
  EXPECT_EQ(Records("epoch", "joined").size(), 5);
}

TEST_F(CommandTest, UnderMpirunEveryRankExitsWithTwoAndOneSpeaks) {
  const Finished finished = Wait(
      Start(Mpirun(3, {"sh", "-c", "\"$0\" train job.toml --set train.sed=1; echo $?", Binary()})));
  EXPECT_EQ(finished.out, "2\n2\n2\n");
  EXPECT_THAT(finished.err, testing::MatchesRegex("lockstep: [^\n]*did you mean train.seed\\?\n"));
  EXPECT_THAT(Wait(Start(Mpirun(2, {Binary(), "train", "job.toml", "-n", "3"}))).err,
              HasSubstr("made 2 ranks"));
}

TEST_F(CommandTest, ASchedulersTasksThatMpiCannotSeeAreRefused) {
  for (const Words& variables :
       {Words{"SLURM_NTASKS=4"},
        {"PMI_SIZE=4"},
        {"SLURM_NTASKS=4", "SLURM_STEP_NUM_TASKS=4"},
        {"PMI_SIZE=4", "PMI_RANK=0", "OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self"}}) {
    const Finished finished = Lockstep({"train", "job.toml"}, variables);
    EXPECT_EQ(finished.status, 2);
    EXPECT_THAT(finished.err, AllOf(HasSubstr("=4 says that this job has 4 tasks"),
                                    HasSubstr("srun --mpi=pmix")));
  }
  EXPECT_FALSE(std::filesystem::exists(folder_.path() / "run"));
  EXPECT_THAT(Lockstep(TrainWith(2), {"SLURM_NTASKS=4"}).err, HasSubstr("2 ranks"));
}

TEST_F(CommandTest, RunPassesArgumentsOnUnchangedAndSharesTheCores) {
  EXPECT_EQ(
      Succeed({"run", "-n", "2", "--", "printf", "<%s>", "a b", ":", "", "-n", "[1,2]", "$HOME"}),
      "<a b><:><><-n><[1,2]><$HOME><a b><:><><-n><[1,2]><$HOME>");
  EXPECT_EQ(
      Wait(Start({"taskset", "-c", absl::StrCat(sched_getcpu()), "env", "-u", "OMP_NUM_THREADS",
                  Binary(), "run", "-n", "2", "printenv", "OMP_NUM_THREADS"}))
          .out,
      "1\n1\n");
  ExpectRefusal(Lockstep({"run", "-n", "2", "--", "no-such-program"}), "no such program");
}

TEST_F(CommandTest, RanksKeepUcxsMemoryHooksWhenTheUserChoosesATransport) {
  EXPECT_EQ(Wait(Start({"env", "-u", "UCX_MEM_EVENTS", "OMPI_MCA_pml=ob1", Binary(), "run", "-n",
                        "1", "--", "sh", "-c", "echo ${UCX_MEM_EVENTS-unset}"}))
                .out,
            "unset\n");
}

TEST_F(CommandTest, OnlyARankWaitsForUcxsMemoryHooks) {
  const auto installs_hooks = [&](const Words& variables) {
    // A bundle finds NVIDIA's libraries through this.
    const char* const libraries = std::getenv("LD_LIBRARY_PATH");
    const Words command =
        Words{"env", "-i", "UCX_MEM_LOG_LEVEL=debug", "KMP_DUPLICATE_LIB_OK=TRUE",
              absl::StrCat("LD_LIBRARY_PATH=", libraries == nullptr ? "" : libraries)} +
        variables + Words{Binary(), "--version"};
    const Finished finished = Wait(Start(command));
    EXPECT_EQ(finished.status, 0);
    return (finished.out + finished.err).find("hook for mmap") != std::string::npos;
  };
  if (!installs_hooks({"PATH=/bin", "UCX_MEM_EVENTS=yes"})) GTEST_SKIP() << "this MPI has no UCX";
  EXPECT_FALSE(installs_hooks({"PATH=/bin"}));
  EXPECT_TRUE(installs_hooks({"PATH=/bin", "PMIX_RANK=0"}));
}

TEST_F(CommandTest, TheVariableThatUcxsSwitchDisplacesIsPutBack) {
  EXPECT_EQ(Wait(Start({"env", "-u", "UCX_MEM_EVENTS", "_=mine", Binary(), "run", "-n", "1", "--",
                        "printenv", "_"}))
                .out,
            "mine\n");
}

TEST_F(CommandTest, EachRanksLogHasAllOfItsStandardError) {
  Succeed({"run", "-n", "3", "--log-dir", "logs", "--", "sh", "-c", "seq 200000 >&2"});
  std::string numbers;
  for (int number = 1; number <= 200'000; ++number) absl::StrAppend(&numbers, number, "\n");
  for (const char* log : {"logs/rank-0.log", "logs/rank-1.log", "logs/rank-2.log"})
    EXPECT_TRUE(absl::StrContains(folder_.Read(log), numbers)) << log;
}

TEST_F(CommandTest, RunEndsTheJobWhenOneRankFailsAndNamesIt) {
  const auto second_rank_does = [&](const std::string& action) {
    return Lockstep({"run", "-n", "2", "--", "sh", "-c",
                     "[ $OMPI_COMM_WORLD_RANK = 0 ] && exec sleep 600; " + action});
  };
  const Finished killed = second_rank_does("kill -KILL $$");
  EXPECT_EQ(killed.status, 1);
  EXPECT_THAT(killed.err, HasSubstr("rank 1 was ended by signal 9"));
  EXPECT_THAT(second_rank_does("exit 7").err, HasSubstr("rank 1 exited with status 7"));
  EXPECT_THAT(second_rank_does("false").err, HasSubstr("rank 1 exited with status 1"));
  EXPECT_EQ(Lockstep({"run", "-n", "2", "--", "sh", "-c", "exit 75"}).status, 75);
}

TEST_F(CommandTest, SeveralRanksReportLostOutputAndLeaveInputAlone) {
  Succeed(TrainWith(1));
  const Finished full =
      Wait(Start({"sh", "-c", "\"$0\" predict run valid.svm -n 2 >/dev/full", Binary()}));
  EXPECT_EQ(full.status, 1);
  EXPECT_THAT(full.err, HasSubstr("cannot write to standard output"));
  EXPECT_EQ(
      Wait(Start({"sh", "-c", "echo unread | { \"$0\" eval run valid.svm -n 2 >/dev/null; cat; }",
                  Binary()}))
          .out,
      "unread\n");
}

TEST_F(CommandTest, ProgressIsABarOnATerminalAndPlainLinesElsewhere) {
  const Finished plain = Lockstep(TrainWith(2));
  EXPECT_THAT(plain.err, AllOf(HasSubstr("\nepoch 5  loss "), Not(HasSubstr("\r"))));
  EXPECT_THAT(Lockstep(TrainWith(2), {"LOCKSTEP_TERMINAL_COLUMNS=100"}).err,
              testing::ContainsRegex("\r[^\n]*\\[#*\\.*\\] step 1/55 [^\n]*samples/s [^\n]* left"));
}

TEST_F(CommandTest, NoProcessSurvivesTheLauncherWheneverItIsStopped) {
  for (const int signal : {SIGINT, SIGTERM, SIGKILL}) {
    // The launcher alone; with mpirun; with a rank monitor; and with both monitors and both ranks.
    for (const size_t started : {1, 2, 3, 6}) {
      const pid_t launcher = Start(Words{Binary()} + TrainWith(2, {"train.epochs=1000000000"}));
      EXPECT_TRUE(Eventually([&] { return Processes().size() >= started; }));
      if (started == 6) std::this_thread::sleep_for(300ms);
      kill(launcher, signal);
      EXPECT_NE(Wait(launcher).status, 0);
      EXPECT_TRUE(AllProcessesEnd()) << "signal " << signal << " after " << started << " processes";
    }
  }
}

TEST_F(CommandTest, AHangupEndsAJobAndARanksChildrenEndWithIt) {
  const auto stop_once_started = [&](const Words& arguments, const std::string& sign_of_life,
                                     int signal) {
    const pid_t launcher = Start(Words{"env", "--default-signal=HUP", Binary()} + arguments);
    EXPECT_TRUE(Eventually([&] { return Exists(sign_of_life); }));
    kill(launcher, signal);
    EXPECT_TRUE(AllProcessesEnd()) << sign_of_life;
    kill(launcher, SIGKILL);
    Wait(launcher);
  };
  stop_once_started(TrainWith(1, {"train.epochs=1000000000", "train.output=one"}), "one", SIGHUP);
  stop_once_started(TrainWith(2, {"train.epochs=1000000000", "train.output=two"}), "two", SIGHUP);
  stop_once_started({"run", "-n", "2", "--", "sh", "-c", "sleep 30 & touch started; wait"},
                    "started", SIGKILL);
}

TEST_F(CommandTest, DoctorListsEveryLibraryAndChecksAnAllReduce) {
  const std::string report = Succeed({"doctor", "-n", "2"});
  for (const std::string name : {"MPI", "oneDNN", "OpenBLAS", "CUDA driver", "cuDNN", "NCCL"})
    EXPECT_THAT(report, testing::ContainsRegex("\n  " + name + " [^\n]*([0-9]\\.[0-9]|not found)"));
  EXPECT_THAT(report, testing::ContainsRegex("\nall-reduce: ok[^\n]*2 ranks"));
}

TEST_F(CommandTest, AJobsSharedMemoryIsItsOwnAndEndsWithIt) {
  const std::string shared_memory = "OMPI_MCA_btl_sm_backing_directory";
  const Words command = {"env", "-u", shared_memory, Binary(),   "run",
                         "-n",  "1",  "--",          "printenv", shared_memory};
  const std::string first = Wait(Start(command)).out;
  EXPECT_THAT(first, testing::StartsWith("/dev/shm/lockstep-"));
  EXPECT_NE(first, Wait(Start(command)).out);
  EXPECT_FALSE(std::filesystem::exists(first.substr(0, first.find('\n'))));
}

}  // namespace
}  // namespace lockstep
