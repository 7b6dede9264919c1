// Compares the built-in models on a GPU with the same runs on the CPU.

#include <random>

#include "tests/support/command.h"

namespace lockstep {
namespace {

using Json = nlohmann::json;
using testing::HasSubstr;

class GpuPathTest : public CommandTest {
 protected:
  GpuPathTest() {
    std::mt19937 random(1);
    std::string clicks;
    std::string texts = "label,text\n";
    for (int row = 0; row < 200; ++row) {
      absl::StrAppend(&clicks, row % 2, " ", row % 2, ":1");
      absl::StrAppend(&texts, row % 2, ",w", row % 2);
      for (uint64_t id = 2 + random() % 20; id < 60; id += 1 + random() % 20) {
        absl::StrAppend(&clicks, " ", id, ":0.5");
        absl::StrAppend(&texts, " w", id);
      }
      clicks += "\n";
      texts += "\n";
    }
    folder_.Write("clicks.svm", clicks);
    folder_.Write("texts.csv", texts);
  }

  void UseModel(const std::string& data, const std::string& model) const {
    folder_.Write("job.toml", absl::StrCat("data.train = '", data, "'\nmodel = {", model, R"(}
optimizer = {kind = "sgd", learning_rate = 0.2}
train = {output = "run", batch_size = 20, epochs = 8, log_every = 1, device = ")",
                                           NameOf(TestDevice()), "\"}\n"));
  }

  Tensor Trained(const Words& assignments, int ranks = 1) const {
    const Finished finished = Lockstep(TrainWith(ranks, assignments));
    EXPECT_EQ(finished.status, 0) << finished.err;
    EXPECT_THAT(finished.err, testing::Not(HasSubstr("eagerly")));
    return Weights();
  }

  // With no shuffle, the last epoch meets only batch sizes whose graphs were captured.
  std::vector<Json> SteadySteps(const Words& assignments) const {
    Trained(assignments + Words{"train.shuffle=false"});
    const std::vector<Json> steps = Records("step");
    std::vector<Json> steady;
    for (const Json& step : std::span(steps).last(10)) steady.push_back(step.at("gpu"));
    return steady;
  }

  void ExpectReplayedSteps() const {
    if (TestDevice() != Device::kCuda) GTEST_SKIP() << "only a GPU replays";
    const Tensor replayed = Trained({});
    EXPECT_TRUE(SameBits(replayed, Trained({"train.replay=false"})));
    EXPECT_TRUE(SameBits(replayed, Trained({"train.keep_data_on_gpu=false"})));
    const Tensor on_cpu = Trained({"train.device=cpu"});
    EXPECT_LT(LargestDifference(replayed, on_cpu), 1e-5);
    for (const int ranks : {2, 3}) EXPECT_LT(LargestDifference(Trained({}, ranks), on_cpu), 1e-5);

    for (const char* feeding : {"train.keep_data_on_gpu=true", "train.keep_data_on_gpu=false"}) {
      for (const Json& step : SteadySteps({feeding})) {
        EXPECT_EQ(step["replayed"], true);
        EXPECT_EQ(step["host_reads"], 0);
        EXPECT_EQ(step["allocations"], 0);
        EXPECT_LE(step["launches"], 10);
      }
    }
    for (const Json& step : SteadySteps({"train.replay=false"})) {
      EXPECT_EQ(step["replayed"], false);
      EXPECT_EQ(step["host_reads"], 0);
      EXPECT_EQ(step["allocations"], 0);
      EXPECT_GT(step["launches"], 20);
    }
  }
};

TEST_F(GpuPathTest, FmReplays) {
  UseModel("clicks.svm", "kind = 'fm', factors = 4, hidden = [8]");
  ExpectReplayedSteps();
}

TEST_F(GpuPathTest, MlpReplays) {
  UseModel("clicks.svm", "kind = 'mlp', hidden = [8]");
  ExpectReplayedSteps();
}

TEST_F(GpuPathTest, LstmClassifierReplays) {
  UseModel("texts.csv", "kind = 'lstm_classifier', embedding = 4, hidden = 8, pooling = 'last'");
  ExpectReplayedSteps();
}

TEST_F(GpuPathTest, GruClassifierWithDropoutReplays) {
  UseModel("texts.csv",
           "kind = 'lstm_classifier', cell = 'gru', embedding = 4, hidden = 8, layers = 2, "
           "pooling = 'mean', dropout = 0.2");
  ExpectReplayedSteps();
}

TEST_F(GpuPathTest, LanguageModelReplays) {
  folder_.Write("plain.txt", folder_.Read("texts.csv").substr(0, 1601));
  UseModel("plain.txt", "kind = 'lstm_lm', embedding = 4, hidden = 8, window = 8, dropout = 0.2");
  ExpectReplayedSteps();
}

TEST_F(GpuPathTest, A9aTrainsToTheCpusWeightsOnOneToThreeRanks) {
  const char* const data = std::getenv("LOCKSTEP_DATA");
  if (data == nullptr || TestDevice() != Device::kCuda)
    GTEST_SKIP() << "needs a GPU, and LOCKSTEP_DATA to name a folder with a9a/";
  UseModel(absl::StrCat(data, "/a9a/a9a"), "kind = 'fm', factors = 4, hidden = [8]");
  const Words job = {"train.batch_size=256", "train.epochs=1"};
  const Tensor on_cpu = Trained(job + Words{"train.device=cpu"});
  for (const int ranks : {1, 2, 3}) EXPECT_LT(LargestDifference(Trained(job, ranks), on_cpu), 1e-5);
}

TEST_F(GpuPathTest, AResumedRunHasTheBitsOfAnUnbrokenOne) {
  UseModel("texts.csv", "kind = 'lstm_classifier', embedding = 4, hidden = 8, dropout = 0.2");
  const Tensor unbroken = Trained({});
  Trained({"train.max_steps=33"});
  EXPECT_EQ(Lockstep(ResumeWith(1)).status, 0);
  EXPECT_TRUE(SameBits(Weights(), unbroken));
}

TEST_F(GpuPathTest, WithThePoolOffEachTensorIsAnAllocationAndTheBitsStay) {
  UseModel("clicks.svm", "kind = 'fm', factors = 4, hidden = [8]");
  const Tensor pooled = Trained({"train.epochs=2"});
  for (const char* replay : {"train.replay=true", "train.replay=false"}) {
    const Finished finished =
        Lockstep(TrainWith(1, {"train.epochs=2", replay}), {"LOCKSTEP_MEMORY_POOL=0"});
    ASSERT_EQ(finished.status, 0) << finished.err;
    EXPECT_TRUE(SameBits(Weights(), pooled));
  }
  if (TestDevice() != Device::kCuda) return;
  EXPECT_GT(Records("step").back()["gpu"]["allocations"], 20);
}

TEST_F(GpuPathTest, ALowerPrecisionTrainsNearlyTheSameModel) {
  UseModel("clicks.svm", "kind = 'fm', factors = 16, hidden = [64, 64]");
  const Tensor exact = Trained({});
  for (const std::string precision : {"tf32", "bfloat16"}) {
    const double gap = LargestDifference(Trained({"train.precision=" + precision}), exact);
    EXPECT_LT(gap, 0.01) << precision;
    // cuBLAS may stay in float32 where that is as fast.
    EXPECT_TRUE(gap > 0 || TestDevice() == Device::kCuda) << precision;
  }
  ExpectRefusal(Lockstep(TrainWith(1, {"train.precision=half"})), "bfloat16");
}

TEST_F(GpuPathTest, OutOfMemoryEndsAllRanksAndNamesTheKeysToLower) {
  std::string rows;
  for (int row = 0; row < 1 << 20; ++row) absl::StrAppend(&rows, row % 2, " 0:1\n");
  folder_.Write("long.svm", rows);
  // Each rank's hidden layer would take 2 TiB.
  UseModel("long.svm", "kind = 'mlp', hidden = [1048576]");
  const Finished finished = Lockstep(TrainWith(2, {"train.batch_size=1048576"}));
  EXPECT_EQ(finished.status, 1);
  EXPECT_THAT(finished.err, testing::ContainsRegex("asked for 2097152 MiB, with [0-9]+ MiB free"));
  EXPECT_THAT(finished.err, HasSubstr("Lower train.batch_size"));
  EXPECT_TRUE(AllProcessesEnd());
}

}  // namespace
}  // namespace lockstep
