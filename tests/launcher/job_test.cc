#include "runtime/job/job.h"

#include "absl/strings/str_replace.h"
#include "tests/support/support.h"

namespace lockstep {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class JobTest : public testing::Test {
 protected:
  JobTest() { folder_.Write("jobs [a]/train.svm", ""); }

  Job Read(const std::string& text, const std::vector<std::string>& assignments = {}) {
    return ReadJob(folder_.Write("jobs [a]/job.toml", text), assignments);
  }

  // `text` starts at line 3.
  std::string ErrorFor(const std::string& text, const std::vector<std::string>& assignments = {}) {
    return ErrorOf([&] { Read(kData + text, assignments); });
  }

  static constexpr const char* kData = "[data]\ntrain = 'train.svm'\n";
  ScratchFolder folder_;
  std::filesystem::path jobs_ = folder_.path() / "jobs [a]";
};

TEST_F(JobTest, HasTheDocumentedDefaults) {
  const Job job = Read(kData);
  EXPECT_EQ(job.training.output, jobs_ / "runs/job");
  EXPECT_EQ(job.training.optimizer.kind, OptimizerKind::kAdagrad);
  EXPECT_EQ(job.training.batch_size, 256);
  EXPECT_EQ(job.training.seed, 1);
  EXPECT_TRUE(job.training.shuffle);
  EXPECT_FALSE(job.training.drop_last);
  EXPECT_THAT(job.training.freeze, ElementsAre());
  EXPECT_THAT(job.training.load.skip, ElementsAre());
  EXPECT_EQ(job.world.device, std::nullopt);
}

TEST_F(JobTest, ReadsEveryKeyHoweverTheFileIsSaved) {
  const std::string text = std::string(kData) + R"(valid_fraction = 0.25
format = "LibSVM"
[optimizer]
kind = "SGD"
learning_rate = 1
momentum = 0.5
weight_decay = 1e-4
clip_norm = 2
schedule = "cosine"
warmup_steps = 7
[train]
output = "out"
batch_size = 2_048
epochs = 3
max_steps = 1e6
accumulate = 2
log_every = 5
seed = 9
shuffle = false
drop_last = true
freeze = ["linear.*", "bias"]
init_skip = "tower.*"
device = "cpu"
backend = "mpi"
sparse_algorithm = "gather"
init_from = "old.safetensors")";
  for (const std::string& saved :
       {text, absl::StrReplaceAll(text, {{"[train]", "[Train]"}, {"seed", "SEED"}}),
        "\xEF\xBB\xBF" + absl::StrReplaceAll(text, {{"\n", "\r\n"}})}) {
    const Job job = Read(saved);
    const TrainOptions& t = job.training;
    const OptimizerOptions& o = t.optimizer;
    EXPECT_EQ(job.valid_fraction, 0.25);
    EXPECT_EQ(std::tuple(o.kind, o.learning_rate, o.momentum, o.weight_decay, o.clip_norm,
                         o.schedule, o.warmup_steps),
              std::tuple(OptimizerKind::kSgd, 1, 0.5, 1e-4, 2, Schedule::kCosine, 7));
    EXPECT_EQ(std::tuple(t.batch_size, t.epochs, t.max_steps, t.accumulate, t.log_every, t.seed,
                         t.shuffle),
              std::tuple(2048, 3, 1'000'000, 2, 5, 9U, false));
    EXPECT_TRUE(t.drop_last);
    EXPECT_THAT(t.freeze, ElementsAre("linear.*", "bias"));
    EXPECT_THAT(t.load.skip, ElementsAre("tower.*"));
    EXPECT_EQ(t.init_from, jobs_ / "old.safetensors");
    EXPECT_EQ(job.world.device, Device::kCpu);
    EXPECT_EQ(job.world.backend, CollectiveBackend::kMpi);
  }
}

TEST_F(JobTest, SetOverridesKeysAndItsPathsAreTheCallers) {
  const Job job =
      Read(std::string(kData) + "[train]\nepochs = 1",
           {"train.epochs=5", "train.output=2024", "optimizer.kind = adam", "model.hidden=[8, 4]"});
  EXPECT_EQ(job.training.epochs, 5);
  EXPECT_EQ(job.training.output, "2024");
  EXPECT_EQ(job.training.optimizer.kind, OptimizerKind::kAdam);
  EXPECT_THAT(job.train_files, ElementsAre(jobs_ / "train.svm"));
}

TEST_F(JobTest, ExpandsGlobsAndListsInOrder) {
  for (const char* name : {"part-2", "part-1", "odd[1]"})
    folder_.Write(std::string("jobs [a]/") + name, "");
  EXPECT_THAT(
      Read("data.train = ['train.svm', 'part-*', 'odd[1]']").train_files,
      ElementsAre(jobs_ / "train.svm", jobs_ / "part-1", jobs_ / "part-2", jobs_ / "odd[1]"));
}

TEST_F(JobTest, NamesTheFileLineAndCause) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"[optimizer]\nlearnig_rate = 1",
       "job.toml:4: unknown key \"optimizer.learnig_rate\"; did you mean optimizer.learning_rate?"},
      {"[train]\nlearning_rate = 1", "did you mean optimizer.learning_rate?"},
      {"[trian]\nepochs = 1", "did you mean train.epochs?"},
      {"[train]\nepochs = '3'",
       "job.toml:4: train.epochs must be a whole number of at least 0, not \"3\""},
      {"[train]\nbatch_size = 0",
       "job.toml:4: train.batch_size must be a whole number of at least 1, not 0"},
      {"[train]\nbatch_size = 1.5", "not 1.5"},
      {"[train]\nshuffle = 1", "must be true or false"},
      {"[train]\nfreeze = true", "job.toml:4: train.freeze must have names in quotes"},
      {"[train]\ninit_skip = ['fc.*']", "job.toml:4: train.init_skip needs train.init_from"},
      {"[train]\noutput = 5", "must be a path in quotes"},
      {"[optimizer]\nlearning_rate = nan", "must be a number of at least 0, not nan"},
      {"[optimizer]\nkind = 'lion'",
       "must be one of \"sgd\", \"adagrad\", \"adam\", \"adamw\", \"rowwise_adagrad\", not "
       "\"lion\""},
      {"[optimizer]\nmomentum = 0.9",
       "job.toml:4: optimizer.momentum needs optimizer.kind = \"sgd\""},
      {"[model]\nhidden = 64", "must be a list in brackets"},
      {"[model]\nfactors = 0\nhidden = [4]", "job.toml:5: model.hidden must be []"},
      {"valid = 'none-*.svm'", "none-*.svm, and there is no such file"},
      {"valid = 'train.svm'\nvalid_fraction = 0.1", "both set"},
      {"[train]\ndevice = 'cpu'\nbackend = 'nccl'",
       "job.toml:5: train.backend is \"nccl\", which needs GPUs"},
      {"valid = “a.svm”", "use straight quotes"},
      {"valid = \"data\\valid.svm\"", "write a path with /"},
      {"valid = a.svm", "put text in quotes"},
      {"valid_fraction = 0,1", "write a number as 0.5"},
      {"skip_bad_rows = True", "in lower case"},
      {"valid: 3", "write key = value"},
      {"# caf\xE9", "job.toml:3: the job file is in another encoding; save it as UTF-8"},
      {"Train = 'train.svm'", "\"data.train\" is set twice"},
      {"separator = ';;'", "must be one ASCII character"},
      {"format = 'libsvm'\nheader = true", "job.toml:4: data.header is for tables"},
      {"[train]\nepochs = ", "job.toml:4: not valid TOML"}};
  for (const auto& [text, message] : cases) EXPECT_THAT(ErrorFor(text), HasSubstr(message));
  EXPECT_THAT(ErrorFor("", {"train.epoch=1"}), HasSubstr("--set train.epoch=1: unknown key"));
  EXPECT_THAT(ErrorFor("", {"epochs"}), HasSubstr("expected table.key=value"));
  EXPECT_THAT(ErrorOf([&] { Read(""); }), HasSubstr("job.toml: data.train is missing"));
  EXPECT_THAT(ErrorOf([&] { Read("[data]\ntrian = 'x'"); }), HasSubstr("did you mean data.train?"));
}

}  // namespace
}  // namespace lockstep
