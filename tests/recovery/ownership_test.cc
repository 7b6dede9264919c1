// A run replaces and moves only what it wrote, and resumes only the same job.

#include <csignal>

#include "runtime/checkpoint/checkpointer.h"
#include "runtime/data/sampling.h"
#include "tests/recovery/recovery.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

class OwnershipTest : public RecoveryTest {
 protected:
  void WriteOwn(const std::string& path) const {
    fs::create_directories((folder_.path() / path).parent_path());
    folder_.Write(path, "the user's");
  }

  // Starts a job that would go on for days, stops it once it trains, and returns what it said.
  Finished Interrupt(const Words& arguments, const Words& variables = {}) const {
    folder_.Write("err", "");
    const pid_t launcher =
        Start(Words{Binary()} + arguments + Words{"--set", "train.epochs=1000000000"}, variables);
    EXPECT_TRUE(Eventually([&] {
      return folder_.Read("err").find("\nepoch ") != std::string::npos;
    })) << folder_.Read("err");
    kill(launcher, SIGTERM);
    return Wait(launcher);
  }
};

TEST_F(OwnershipTest, TheUsersFilesAreNeitherReplacedNorMoved) {
  for (const std::string name :
       {"model", "model/model.safetensors", "model/model.json", "report.html", "metrics.jsonl",
        "profile.json", "trace.json", "checkpoints/step-5/weights.pt"}) {
    fs::remove_all(folder_.path() / "run");
    WriteOwn("run/" + name);
    for (const Words& job : {ResumeWith(1), TrainWith(1)}) {
      ExpectRefusal(
          Lockstep(job + Words{"--set", "train.trace_steps=1"}),
          "run/" + name.substr(0, name.find("/weights")) + ": this job did not write this");
    }
    EXPECT_EQ(folder_.Read("run/" + name), "the user's");
  }
}

TEST_F(OwnershipTest, FreshMovesOnlyTheRunsOwnFiles) {
  const Words own = {"run/model/README.md", "run/checkpoints/best.pt", "run/trace.json",
                     "run/tensorboard/events.out.tfevents.1700000000.host.1.0", "run/notes.txt"};
  for (const std::string& path : own) WriteOwn(path);
  Succeed(ResumeWith(1));
  const std::string model = ModelBytes();
  Succeed(TrainWith(1, {"train.epochs=1"}));
  for (const std::string& path : own) EXPECT_EQ(folder_.Read(path), "the user's") << path;
  EXPECT_EQ(ModelBytes("run/old/1"), model);
  EXPECT_THAT(Checkpoints("run/old/1"), ElementsAre("step-55"));
  EXPECT_THAT(Checkpoints(), ElementsAre("step-11"));
  for (const std::string name : {"report.html", "profile.json", "metrics.jsonl", "tensorboard"})
    EXPECT_TRUE(Exists("run/old/1/" + name)) << name;
}

TEST_F(OwnershipTest, AFileThatWasPutInThePlaceOfTheRunsOwnIsNotReplaced) {
  for (const std::string path : {"run/model/model.safetensors", "run/report.html"}) {
    fs::remove_all(folder_.path() / "run");
    Succeed(ResumeWith(1));
    WriteOwn(path);
    ExpectRefusal(Lockstep(ResumeWith(1, {"train.epochs=6"})), path);
    EXPECT_EQ(folder_.Read(path), "the user's");
  }
}

TEST_F(OwnershipTest, AFinishedRunWithoutItsCheckpointsIsNotOverwritten) {
  // Also as the first release left it, with no record.
  for (const std::string also : {"", ".run.json", "metrics.jsonl"}) {
    fs::remove_all(folder_.path() / "run");
    Succeed(ResumeWith(1));
    const std::string model = ModelBytes();
    fs::remove_all(folder_.path() / "run/checkpoints");
    if (!also.empty()) fs::remove(folder_.path() / "run" / also);
    ExpectRefusal(Lockstep(ResumeWith(1, {"train.epochs=1"})), "a finished run with no checkpoint");
    EXPECT_EQ(ModelBytes(), model);
    Succeed(TrainWith(1, {"train.epochs=1"}));
    EXPECT_EQ(ModelBytes("run/old/1"), model);
  }
}

TEST_F(OwnershipTest, AFreshRunFromItsOwnModelResumesByTheSameCommand) {
  Succeed(ResumeWith(1));
  fs::copy_file(folder_.path() / "run/model/model.safetensors", folder_.path() / "first");
  const std::string own_model = "train.init_from=run/model/model.safetensors";
  const Finished stopped = Interrupt(TrainWith(2, {own_model}));
  EXPECT_THAT(stopped.err, HasSubstr("the same command resumes"));
  const std::string step = ExpectStoppedAndSaved(stopped);
  const Finished again = Interrupt(TrainWith(2, {own_model}));
  EXPECT_THAT(again.err, HasSubstr("resuming from step " + step + "\n"));

  // Without --fresh too, and also once the run has a model of its own at that path.
  const int epochs = std::stoi(ExpectStoppedAndSaved(again)) / 11 + 2;
  Succeed(ResumeWith(2, {own_model, absl::StrCat("train.epochs=", epochs - 1)}));
  Succeed(ResumeWith(2, {own_model, absl::StrCat("train.epochs=", epochs)}));
  Succeed(TrainWith(
      2, {"train.init_from=first", absl::StrCat("train.epochs=", epochs), "train.output=whole"}));
  EXPECT_EQ(ModelBytes(), ModelBytes("whole"));
  EXPECT_FALSE(Exists("run/old/2"));

  // Now that it has finished, --fresh starts from the new model.
  Succeed(TrainWith(1, {own_model, "train.max_steps=0"}));
  EXPECT_EQ(ModelBytes(), ModelBytes("whole"));
  EXPECT_TRUE(Exists("run/old/2"));
}

TEST_F(OwnershipTest, ARequeueUnderFreshGoesOnAndAnotherJobStartsOver) {
  const auto expect_to_go_on = [&](const Words& first, const Words& later) {
    const Finished stopped = Interrupt(TrainWith(1), first);
    EXPECT_THAT(stopped.err, AllOf(Not(HasSubstr("resuming")), HasSubstr("a requeue resumes")));
    EXPECT_THAT(Interrupt(TrainWith(2), later).err,
                HasSubstr("resuming from step " + ExpectStoppedAndSaved(stopped)));
  };
  expect_to_go_on({"SLURM_JOB_ID=7"}, {"SLURM_JOB_ID=7", "SLURM_RESTART_COUNT=1"});
  // The first try of this one was stopped before it had set the old run aside.
  expect_to_go_on({"SLURM_JOB_ID=8", "SLURM_RESTART_COUNT=1"},
                  {"SLURM_JOB_ID=8", "SLURM_RESTART_COUNT=2"});
  expect_to_go_on({"LOCKSTEP_JOB_ID=pod"}, {"LOCKSTEP_JOB_ID=pod"});
  EXPECT_THAT(Interrupt(TrainWith(1)).err,
              AllOf(HasSubstr("old/3"), HasSubstr("the same command without --fresh resumes")));
}

TEST_F(OwnershipTest, ARetryWithAnotherSeedIsNotToldToPassFreshAgain) {
  ASSERT_EQ(Lockstep(TrainWith(1), {"LOCKSTEP_JOB_ID=pod"}).status, 0);
  const Finished retried = Lockstep(TrainWith(1, {"train.seed=9"}), {"LOCKSTEP_JOB_ID=pod"});
  ExpectRefusal(retried, "submit a new job to start over");
  EXPECT_THAT(retried.err, Not(HasSubstr("pass --fresh")));
  ExpectRefusal(Lockstep(ResumeWith(1, {"train.seed=9"})), "pass --fresh");
}

TEST_F(OwnershipTest, AReplacedInitFromIsRefusedAndADeletedOneIsNotNeeded) {
  for (const std::string seed : {"1", "2"})
    Succeed(TrainWith(1, {"train.seed=" + seed, "train.max_steps=0", "train.output=" + seed}));
  const Words job = ResumeWith(1, {"train.init_from=first"});
  folder_.Write("first", ModelBytes("1"));
  Succeed(job);
  fs::remove(folder_.path() / "first");
  Succeed(job + Words{"--set", "train.epochs=6"});
  folder_.Write("first", ModelBytes("2"));
  ExpectRefusal(Lockstep(job), "the content of train.init_from is weights with checksum");
}

TEST_F(OwnershipTest, ACheckpointThatHoldsTheUsersFileIsNotPruned) {
  const Words job = {"train.keep_checkpoints=1", "train.checkpoint_every=11"};
  Succeed(ResumeWith(1, job + Words{"train.epochs=1"}));
  WriteOwn("run/checkpoints/step-11/notes.txt");
  Succeed(ResumeWith(1, job));
  EXPECT_THAT(Checkpoints(), ElementsAre("step-11", "step-55"));
  EXPECT_EQ(folder_.Read("run/checkpoints/step-11/notes.txt"), "the user's");
}

TEST_F(OwnershipTest, TheReportCommandDoesNotReplaceTheUsersPage) {
  Succeed(ResumeWith(1));
  Succeed({"report", "run"});
  WriteOwn("run/report.html");
  ExpectRefusal(Lockstep({"report", "run"}), "run/report.html: Lockstep did not write this");
  EXPECT_EQ(folder_.Read("run/report.html"), "the user's");
}

// Each model first trains on old.csv. It is then fine-tuned on new.csv, from which a job would
// learn another recipe, vocabulary and set of labels.
class WarmStartTest : public OwnershipTest, public testing::WithParamInterface<const char*> {
 protected:
  WarmStartTest() {
    std::string old_rows = "text,amount,label\n";
    std::string new_rows = old_rows;
    for (int row = 0; row < 110; ++row) {
      absl::StrAppend(&old_rows, "w", row % 7, ",", row * 0.5, ",c", row % 3, "\n");
      absl::StrAppend(&new_rows, "w", row % 4 + 5, ",", row * 0.75, ",c", row % 2, "\n");
    }
    folder_.Write("old.csv", old_rows);
    folder_.Write("new.csv", new_rows);
    folder_.Write("job.toml", absl::StrCat("data.train = 'new.csv'\nmodel = {", GetParam(),
                                           "}\n[train]\noutput = 'run'\nbatch_size = 10\n",
                                           "device = '", NameOf(TestDevice()), "'\n"));
  }

  void ExpectSameModel(const std::string& other) const {
    EXPECT_EQ(ModelBytes(), ModelBytes(other));
    EXPECT_EQ(folder_.Read("run/model/model.json"), folder_.Read(other + "/model/model.json"));
  }
};

INSTANTIATE_TEST_SUITE_P(Kinds, WarmStartTest,
                         testing::Values("kind = 'mlp', hidden = [4]",
                                         "kind = 'lstm_classifier', embedding = 4, hidden = 4"),
                         [](const auto& kind) { return kind.index == 0 ? "Tabular" : "Text"; });

TEST_P(WarmStartTest, TheDescriptionFollowsTheWeightsThatFreshMoved) {
  Succeed(ResumeWith(1, {"data.train=old.csv"}));
  const std::string own_model = "train.init_from=run/model/model.safetensors";
  const std::string step = ExpectStoppedAndSaved(Interrupt(TrainWith(1, {own_model})));
  const Finished again = Interrupt(TrainWith(2, {own_model}));
  EXPECT_THAT(again.err, HasSubstr("resuming from step " + step + "\n"));

  const int epochs = std::stoi(ExpectStoppedAndSaved(again)) / 11 + 1;
  Succeed(ResumeWith(1, {own_model, absl::StrCat("train.epochs=", epochs)}));
  const auto now = nlohmann::json::parse(folder_.Read("run/model/model.json"));
  const auto then = nlohmann::json::parse(folder_.Read("run/old/1/model/model.json"));
  for (const char* key : {"labels", "vocabulary", "schema"})
    EXPECT_EQ(now.value(key, nlohmann::json()), then.value(key, nlohmann::json())) << key;
  EXPECT_FALSE(Exists("run/old/2"));
}

TEST_P(WarmStartTest, TheFolderOfInitFromMayBeDeletedOnceThereIsACheckpoint) {
  Succeed(ResumeWith(1, {"data.train=old.csv", "train.output=body"}));
  const std::string body = "train.init_from=body/model/model.safetensors";
  Succeed(ResumeWith(1, {body, "train.epochs=3", "train.output=whole"}));
  Succeed(ResumeWith(1, {body, "train.epochs=1", "train.keep_checkpoints=1"}));
  fs::remove_all(folder_.path() / "body");
  // The second of these resumes from a checkpoint that was written after the deletion.
  for (const char* epochs : {"train.epochs=2", "train.epochs=3"})
    Succeed(ResumeWith(1, {body, epochs, "train.keep_checkpoints=1"}));
  ExpectSameModel("whole");
  const Finished fresh = Lockstep(TrainWith(1, {body}));
  EXPECT_EQ(fresh.status, 2);
  EXPECT_THAT(fresh.err, HasSubstr("body/model/model.safetensors: cannot open"));
}

TEST_F(OwnershipTest, ARunFromBareWeightsDoesNotTakeItsCheckpointsDescription) {
  UseTextJob();
  Succeed(TrainWith(1, {"train.max_steps=0", "train.output=body"}));
  folder_.Write("first", ModelBytes("body"));
  Succeed(ResumeWith(1, {"train.init_from=first", "train.epochs=1"}));
  fs::remove(folder_.path() / "first");
  EXPECT_EQ(DescriptionOfInitialWeights(folder_.path() / "first", folder_.path() / "run", false),
            "");
  Succeed(ResumeWith(1, {"train.init_from=first", "train.epochs=2"}));
}

// It has no Fingerprint.
class OwnSamples final : public Dataset {
 public:
  // The label of sample `changed` is another, and `augments` adds new noise to each input.
  explicit OwnSamples(int64_t changed = -1, bool augments = false)
      : changed_(changed), augments_(augments) {}

  int64_t size() const override { return 3000; }
  Batch Take(const Tensor& rows) const override {
    std::vector<float> inputs;
    std::vector<float> labels;
    for (const int64_t row : NumbersOf(rows)) {
      inputs.push_back(static_cast<float>(row % 7 + (augments_ ? ++draws_ % 5 : 0)));
      labels.push_back(row == changed_ ? 2 : static_cast<float>(row % 2));
    }
    const Shape shape = {rows.size(0), 1};
    return {.inputs = Tensor::FromVector(inputs, shape),
            .labels = Tensor::FromVector(labels, shape)};
  }

 private:
  int64_t changed_;
  bool augments_;
  mutable int64_t draws_ = 0;
};

class OwnProgramTest : public testing::Test {
 protected:
  std::string ErrorOfTraining(const Linear& layer, const Module& model, const Dataset& data) {
    return ErrorOf([&] {
      Train(TestWorld(), model, data,
            [&](const Batch& batch) { return Square(layer(batch.inputs) - batch.labels); },
            {.max_steps = ++steps_, .output = folder_.path(), .show_progress = false});
    });
  }

  std::string ErrorOfNewProcess(const Dataset& data, uint64_t seed = 1, double scale = 1) {
    const Module model({.device = TestDevice(), .seed = seed});
    const Linear layer(model, 1, 1);
    layer.weight.CopyFrom(layer.weight.Detach() * scale);
    return ErrorOfTraining(layer, model, data);
  }

  const ScratchFolder folder_;
  int64_t steps_ = 0;
};

TEST_F(OwnProgramTest, ADatasetWithOneOtherLabelIsRefused) {
  EXPECT_EQ(ErrorOfNewProcess(OwnSamples()), "no error");
  EXPECT_EQ(ErrorOfNewProcess(OwnSamples()), "no error");
  for (const int64_t row : {0, 1234, 2999})
    EXPECT_THAT(ErrorOfNewProcess(OwnSamples(row)),
                HasSubstr("the checksum of the data's labels is"));
}

TEST_F(OwnProgramTest, ADatasetThatAugmentsResumesAndItsLabelsAreStillCompared) {
  const OwnSamples augmenting(-1, true);
  EXPECT_EQ(ErrorOfNewProcess(augmenting), "no error");
  EXPECT_EQ(ErrorOfNewProcess(augmenting), "no error");
  EXPECT_THAT(ErrorOfNewProcess(OwnSamples(5, true)), HasSubstr("the data's labels"));
}

TEST_F(OwnProgramTest, OtherInitialWeightsAreRefusedButNotRoundingOrTheRunsOwn) {
  const Module model({.device = TestDevice()});
  const Linear layer(model, 1, 1);
  for (int call = 0; call < 3; ++call)
    EXPECT_EQ(ErrorOfTraining(layer, model, OwnSamples()), "no error");
  EXPECT_EQ(ErrorOfNewProcess(OwnSamples(), 1, 1 + 1e-6), "no error");
  EXPECT_THAT(ErrorOfNewProcess(OwnSamples(), 2), HasSubstr("the initial weights of parameter"));
  EXPECT_THAT(ErrorOfNewProcess(OwnSamples(), 1, 1.01), HasSubstr("of parameter weight are not"));
}

}  // namespace
}  // namespace lockstep
