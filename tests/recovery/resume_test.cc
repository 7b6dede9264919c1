#include <csignal>

#include "absl/strings/str_replace.h"
#include "tests/recovery/recovery.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

class ResumeTest : public RecoveryTest {
 protected:
  // Stops in an epoch, at its end, and twice in one.
  void ExpectTheBitsOfAnUnbrokenRun(int ranks, Words settings) const {
    settings.emplace_back("train.log_every=2");
    Succeed(TrainWith(ranks, settings + Words{"train.output=whole"}));
    fs::remove_all(folder_.path() / "run");
    for (const std::string stop : {"7", "11", "24", "25", "1000"})
      Succeed(ResumeWith(ranks, settings + Words{"train.max_steps=" + stop}));
    EXPECT_EQ(ModelBytes(), ModelBytes("whole"));
    EXPECT_EQ(History(), History("whole"));
    EXPECT_EQ(Records("epoch").size(), 5);
  }

  void ExpectTheSameToRoundingOnOtherRanks(const Words& settings) const {
    Succeed(TrainWith(1, settings + Words{"train.output=whole"}));
    Succeed(TrainWith(1, settings + Words{"train.max_steps=0"}));
    EXPECT_GT(LargestDifference(Weights(), Weights("whole")), 0.01);
    Succeed(ResumeWith(3, settings + Words{"train.max_steps=7"}));
    Succeed(ResumeWith(1, settings + Words{"train.max_steps=30"}));
    Succeed(ResumeWith(2, settings));
    EXPECT_LT(LargestDifference(Weights(), Weights("whole")), 1e-5);
    EXPECT_EQ(Records("epoch").size(), 5);
  }
};

TEST_F(ResumeTest, FmEndsWithTheBitsOfAnUnbrokenRun) {
  ExpectTheBitsOfAnUnbrokenRun(3, {"optimizer.kind=adagrad", "optimizer.warmup_steps=20"});
  ExpectTheBitsOfAnUnbrokenRun(1, {"optimizer.momentum=0.5"});
}

TEST_F(ResumeTest, AClassifierWithDropoutEndsWithTheBitsOfAnUnbrokenRun) {
  UseTextJob();
  ExpectTheBitsOfAnUnbrokenRun(2, {});
}

TEST_F(ResumeTest, ErrorFeedbackIsSavedAndPassesToFewerRanks) {
  const Words top_k = {"train.compression=topk", "train.topk_fraction=0.1"};
  ExpectTheBitsOfAnUnbrokenRun(2, top_k);
  Succeed(ResumeWith(1, top_k + Words{"train.epochs=6"}));
  EXPECT_EQ(Records("epoch").size(), 6);
}

TEST_F(ResumeTest, OtherNumbersOfRanksAgreeToRounding) {
  ExpectTheSameToRoundingOnOtherRanks({"optimizer.momentum=0.5"});
  UseTextJob();
  ExpectTheSameToRoundingOnOtherRanks(
      {"optimizer.kind=sgd", "optimizer.learning_rate=0.1", "optimizer.momentum=0.5"});
}

TEST_F(ResumeTest, KeepsTheLastFewAndAFinishedRunStaysAsItIs) {
  Succeed(ResumeWith(1, {"train.checkpoint_every=10"}));
  EXPECT_THAT(Checkpoints(), ElementsAre("step-40", "step-50", "step-55"));
  const auto before = std::pair(ModelBytes(), History());
  EXPECT_THAT(Lockstep(ResumeWith(1)).err, HasSubstr("resuming from step 55"));
  EXPECT_EQ(std::pair(ModelBytes(), History()), before);
  Succeed(TrainWith(1, {"train.checkpoint_seconds=1e-9", "train.keep_checkpoints=2"}));
  EXPECT_THAT(Checkpoints(), ElementsAre("step-54", "step-55"));
}

TEST_F(ResumeTest, ADamagedCheckpointFallsBackToTheOneBefore) {
  const Words job = ResumeWith(1, {"train.checkpoint_every=10", "optimizer.kind=adam"});
  Succeed(job);
  const auto expected = std::pair(ModelBytes(), History());
  for (const std::string name : {"model.safetensors", "optimizer.safetensors", "checkpoint.json"}) {
    const std::string path = "run/checkpoints/step-55/" + name;
    std::string flipped = folder_.Read(path);
    flipped[flipped.find_last_not_of("{}\" \n")] ^= 1;
    for (const std::string& contents : {flipped, flipped.substr(0, 50), std::string()}) {
      folder_.Write(path, contents);
      if (contents.empty()) fs::remove(folder_.path() / path);
      EXPECT_THAT(Lockstep(job).err, AllOf(HasSubstr("warning: passing over a damaged checkpoint"),
                                           HasSubstr(name), HasSubstr("resuming from step 50")));
      EXPECT_EQ(std::pair(ModelBytes(), History()), expected);
    }
  }
  for (const std::string& name : Checkpoints())
    folder_.Write("run/checkpoints/" + name + "/model.safetensors", "");
  const Finished finished = Lockstep(job);
  EXPECT_EQ(finished.status, 2);
  EXPECT_THAT(finished.err, HasSubstr("every checkpoint is damaged"));
  EXPECT_EQ(ModelBytes(), expected.first);
}

TEST_F(ResumeTest, AChangedJobIsRefusedByNameAndFreshSetsTheOldRunAside) {
  Succeed(ResumeWith(1));
  const std::string model = ModelBytes();
  folder_.Write("edited.svm", absl::StrReplaceAll(folder_.Read("train.svm"), {{":0.5", ":0.4"}}));
  for (const auto& [change, message] : std::vector<std::pair<std::string, std::string>>{
           {"model.factors=5", "model.factors is 5 now and 4 in the checkpoint"},
           {"optimizer.kind=adam", R"(optimizer.kind is "adam" now and "sgd")"},
           {"optimizer.learning_rate=0.1", "optimizer.learning_rate is 0.1 now and 0.2"},
           {"train.batch_size=21", "train.batch_size is 21 now and 20"},
           {"data.train=edited.svm", "data is 203 samples (checksum"}})
    ExpectRefusal(Lockstep(ResumeWith(2, {change})), message);
  EXPECT_EQ(ModelBytes(), model);

  Succeed(TrainWith(1, {"model.factors=5", "train.epochs=1"}));
  EXPECT_EQ(ModelBytes("run/old/1"), model);
  EXPECT_THAT(Checkpoints("run/old/1"), ElementsAre("step-55"));
  EXPECT_THAT(Checkpoints(), ElementsAre("step-11"));
  EXPECT_EQ(Records("epoch").size(), 1);
}

TEST_F(ResumeTest, ASecondJobIsRefusedAndAKilledOneLeavesNoLock) {
  const pid_t first = StartEndless({"sh", "-c", "exec \"$@\" 2>/dev/null", "-"}, ResumeWith(1));
  ExpectRefusal(Lockstep(TrainWith(1)), "another job is running in this folder");
  kill(first, SIGKILL);
  Wait(first);
  Succeed(TrainWith(1));
}

TEST_F(ResumeTest, AKillDuringASaveLeavesThePreviousCheckpoint) {
  const Words large = {"model.features=400000", "train.max_steps=12", "train.checkpoint_every=2"};
  Succeed(TrainWith(1, large + Words{"train.output=whole"}));
  const pid_t job = Start(Words{Binary()} + ResumeWith(1, large));
  // Frozen first, so that the save is surely under way when the kill comes.
  EXPECT_TRUE(Eventually([&] {
    kill(job, SIGCONT);
    usleep(500);
    kill(job, SIGSTOP);
    usleep(5000);
    return !Checkpoints().empty() && Exists("run/checkpoints/.partial/model.safetensors.partial");
  }));
  kill(job, SIGKILL);
  Wait(job);
  EXPECT_THAT(Lockstep(ResumeWith(1, large)).err,
              AllOf(HasSubstr("resuming from step"), Not(HasSubstr("damaged"))));
  EXPECT_TRUE(ModelBytes() == ModelBytes("whole"));
}

TEST_F(ResumeTest, KilledWhileFourRanksSaveShardsAJobResumesOnThreeAndOnOne) {
  const Words large = {"model.features=400000", "train.checkpoint_every=2"};
  const Words to_the_end = large + Words{"train.max_steps=50"};
  Succeed(TrainWith(1, to_the_end + Words{"train.checkpoint_every=0", "train.output=whole"}));
  const pid_t job = Start(Words{Binary()} + ResumeWith(4, to_the_end));
  ASSERT_TRUE(Eventually([&] { return !Checkpoints().empty(); }));
  // With one writer frozen, the save cannot end before the kill.
  const pid_t writer = RankProcesses().at(2);
  EXPECT_TRUE(Eventually([&] {
    kill(writer, SIGCONT);
    usleep(500);
    kill(writer, SIGSTOP);
    usleep(20'000);
    return Exists("run/checkpoints/.partial/model.safetensors") &&
           !Exists("run/checkpoints/.partial/checkpoint.json");
  }));
  SignalEveryProcess(SIGKILL);
  EXPECT_THAT(Wait(job).err, HasSubstr("sharded over the ranks"));
  ASSERT_TRUE(AllProcessesEnd());
  const auto resumes = AllOf(HasSubstr("resuming from step"), Not(HasSubstr("damaged")));
  EXPECT_THAT(
      Lockstep(ResumeWith(3, large + Words{"train.max_steps=30", "train.checkpoint_every=0"})).err,
      resumes);
  EXPECT_THAT(Lockstep(ResumeWith(1, to_the_end + Words{"train.tables=replicated",
                                                        "train.checkpoint_every=0"}))
                  .err,
              resumes);
  EXPECT_LT(LargestDifference(Weights(), Weights("whole")), 1e-5);
}

TEST_F(ResumeTest, AFullDiskLeavesThePreviousCheckpoint) {
  const Words on_small_disk = {"unshare",
                               "--map-root-user",
                               "--mount",
                               "sh",
                               "-c",
                               R"(mkdir -p disk && mount -t tmpfs -o size=1m none disk || exit 99
                                  "$@"; status=$?; cp -r disk run; exit $status)",
                               "-"};
  if (Wait(Start(on_small_disk + Words{"true"})).status != 0)
    GTEST_SKIP() << "this machine does not let a user mount a small disk";
  fs::remove(folder_.path() / "run");

  const Words large = {"model.features=20000", "train.checkpoint_every=10", "train.keep=last"};
  const Finished full = Wait(
      Start(on_small_disk + Words{Binary()} + ResumeWith(2, large + Words{"train.output=disk"})));
  EXPECT_EQ(full.status, 1);
  EXPECT_THAT(full.err, HasSubstr("No space left on device"));
  EXPECT_THAT(Lockstep(ResumeWith(2, large)).err, HasSubstr("resuming from step 20"));
  Succeed(TrainWith(2, large + Words{"train.output=whole"}));
  EXPECT_TRUE(ModelBytes() == ModelBytes("whole"));
}

TEST_F(ResumeTest, ResumesACheckpointOfFormatVersion1) {
  const fs::path fixture = fs::absolute("tests/fixtures/checkpoint_v1");
  for (const auto& entry : fs::recursive_directory_iterator(fixture)) {
    const fs::path copy = folder_.path() / "old" / entry.path().lexically_relative(fixture);
    fs::create_directories(copy.parent_path());
    if (!entry.is_directory()) fs::copy_file(entry, copy);
  }
  EXPECT_THAT(Lockstep({"train", "old/job.toml", "-n", "2", "--set", "train.device=cpu"}).err,
              HasSubstr("resuming from step 7"));
  EXPECT_LT(LargestDifference(Weights("old/run"), Weights("old/finished")), 1e-5);
  EXPECT_NEAR(Records("epoch", "old/run").at(0)["train_loss"],
              Records("epoch", "old/finished").at(0)["train_loss"], 1e-6);
  EXPECT_THAT(Succeed({"eval", "old/finished", "old/rows.svm"}), HasSubstr("\"samples\":40"));
}

}  // namespace
}  // namespace lockstep
