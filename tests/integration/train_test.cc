#include <cmath>
#include <cstdlib>
#include <fstream>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "tests/support/command.h"

namespace lockstep {
namespace {

using Json = nlohmann::json;
using testing::HasSubstr;

struct Predictions {
  std::vector<std::string> labels;
  std::vector<double> probabilities;
};

Predictions ParsePredictions(const std::string& csv) {
  const std::vector<std::string> lines = absl::StrSplit(csv, '\n', absl::SkipEmpty());
  EXPECT_EQ(lines.at(0), "prediction,probability");
  Predictions predictions;
  for (size_t i = 1; i < lines.size(); ++i) {
    const std::pair<std::string, std::string> cells = absl::StrSplit(lines[i], ',');
    predictions.labels.push_back(cells.first);
    predictions.probabilities.push_back(std::stod(cells.second));
  }
  return predictions;
}

// The AUC and accuracy that predictions score against the 0/1 labels of `file`.
std::map<std::string, double> Score(const Predictions& predictions,
                                    const std::filesystem::path& file) {
  const Tensor labels = Greater(ReadLibSvm({file}).labels(), Tensor::Zeros({}));
  return BinaryMetrics(Tensor::FromVector(predictions.probabilities) - 0.5, labels).values;
}

TEST_F(CommandTest, OneToFourRanksTrainTheSameModelAndARerunHasTheSameBits) {
  const auto weights_on = [&](int ranks, const std::string& length) {
    Succeed(TrainWith(
        ranks, {"optimizer.clip_norm=0.3", "train.accumulate=2", "train.epochs=10", length}));
    return Weights();
  };
  const Tensor alone = weights_on(1, "train.max_steps=60");
  EXPECT_GT(LargestDifference(alone, weights_on(1, "train.max_steps=0")), 0.01);
  Tensor weights;
  for (const int ranks : {2, 3, 4}) {
    weights = weights_on(ranks, "train.max_steps=60");
    EXPECT_LT(LargestDifference(weights, alone), 1e-5) << ranks;
  }
  EXPECT_TRUE(SameBits(weights, weights_on(4, "train.max_steps=60")));
}

TEST_F(CommandTest, WritesMetricsAndAModelThatEvalAndPredictAgreeWith) {
  EXPECT_EQ(Succeed(TrainWith(3, {"train.log_every=10", "train.keep=last"})), "");
  const std::vector<Json> epochs = Records("epoch");
  ASSERT_EQ(epochs.size(), 5);
  const Json& last = epochs.back();
  EXPECT_EQ(last["epoch"], 5);
  EXPECT_EQ(last["samples"], 203);
  EXPECT_DOUBLE_EQ(last["samples_per_s"], 203 / last["seconds"].get<double>());
  EXPECT_LT(last["train_loss"], epochs[0]["train_loss"]);
  EXPECT_EQ(last["valid"]["samples"], 10);
  ASSERT_EQ(Records("step").size(), 5);
  EXPECT_EQ(Records("step")[1]["step"], 20);
  EXPECT_EQ(
      Json::parse(folder_.Read("run/model/model.json")),
      Json::parse(R"({"format_version": 2, "kind": "fm", "task": "classification", "features": 21,
                            "factors": 4, "hidden": [8], "labels": [0, 1], "vocabulary": [],
                            "reader_version": 2, "epoch": 5})"));

  EXPECT_EQ(Json::parse(Succeed({"eval", "run/model", "valid.svm", "-n", "3"})), last["valid"]);
  const std::string csv = Succeed({"predict", "run/model", "valid.svm", "-n", "2"});
  EXPECT_EQ(csv, Succeed({"predict", "run", "valid.svm", "-n", "1"}));
  const auto score = Score(ParsePredictions(csv), folder_.path() / "valid.svm");
  EXPECT_EQ(score.at("auc"), last["valid"]["auc"]);
  EXPECT_EQ(score.at("accuracy"), last["valid"]["accuracy"]);
}

TEST_F(CommandTest, TheLargerLabelIsPositiveHoweverLabelsAreWritten) {
  Succeed(TrainWith(1, {"data.valid=train.svm"}));
  const Tensor expected = Weights();
  const std::string rows = "\n" + folder_.Read("train.svm");
  for (const auto& [negative, positive, printed] :
       {std::tuple("-1", "+1", "1"), {"1.0", "2", "2"}, {"0.25", "5e-1", "0.5"}}) {
    folder_.Write("other.svm",
                  absl::StrReplaceAll(rows, {{"\n0 ", absl::StrCat("\n", negative, " ")},
                                             {"\n1 ", absl::StrCat("\n", positive, " ")}}));
    Succeed(TrainWith(1, {"data.train=other.svm", "data.valid=other.svm"}));
    EXPECT_TRUE(SameBits(Weights(), expected)) << positive;
    EXPECT_EQ(
        ParsePredictions(Succeed({"predict", "run/model", folder_.Write("one.svm", "0:1 20:1")}))
            .labels,
        Words{printed});
  }
}

TEST_F(CommandTest, IndicesThatTheModelLacksAreSkippedWithOneWarning) {
  Succeed(TrainWith(1));
  const Finished finished = Lockstep(
      {"predict", "run/model", folder_.Write("new.svm", "3:1\n3:1 21:1 500:2\n"), "-n", "2"});
  const Predictions predictions = ParsePredictions(finished.out);
  EXPECT_EQ(predictions.probabilities.at(0), predictions.probabilities.at(1));
  EXPECT_THAT(finished.err,
              testing::MatchesRegex(
                  "warning: [^\n]*new.svm: skipped 2 entries with an index of 21 or more[^\n]*\n"));
}

TEST_F(CommandTest, InitFromContinuesWhereAModelStopped) {
  Succeed(TrainWith(1, {"train.shuffle=false", "train.epochs=2", "train.output=whole"}));
  Succeed(TrainWith(1, {"train.shuffle=false", "train.epochs=1"}));
  Succeed(TrainWith(
      2, {"train.shuffle=false", "train.epochs=1", "train.init_from=run/model/model.safetensors"}));
  EXPECT_LT(LargestDifference(Weights(), Weights("whole")), 1e-6);
}

TEST_F(CommandTest, RegressionWithNoFactorsFindsTheLine) {
  folder_.Write("line.svm", "3 0:1\n5 0:2\n1\n-1 0:-1\n");
  Succeed(TrainWith(2, {"data.train=line.svm", "data.valid=line.svm", "model.task=regression",
                        "model.factors=0", "model.hidden=[]", "train.epochs=80"}));
  const Json model = Json::parse(folder_.Read("run/model/model.json"));
  const Tensor line = Weights() * model["target_scale"].get<double>() +
                      Tensor::FromVector<float>({model["target_offset"], 0});
  EXPECT_LT(LargestDifference(line, Tensor::FromVector<float>({1, 2})), 1e-5);
  EXPECT_EQ(Succeed({"predict", "run/model", folder_.Write("x.svm", "0:3")}),
            "prediction,probability\n7,\n");
}

TEST_F(CommandTest, TheDemoComesNearThePlantedModel) {
  const Words words = absl::StrSplit(Succeed({"demo"}), ' ');
  const double auc = std::stod(words.at(1));
  EXPECT_GT(auc, 0.75);
  EXPECT_LT(auc, std::stod(words.back()));
  EXPECT_GT(auc, std::stod(words.back()) - 0.03);
  EXPECT_NEAR(Json::parse(Succeed({"eval", "runs/demo/model", "runs/demo/valid.svm"}))["auc"], auc,
              1e-4);
}

TEST_F(CommandTest, TheExampleProgramLearnsOnAnyNumberOfRanks) {
  const std::string program = std::filesystem::absolute("examples/own_model");
  const Json alone = Json::parse(Wait(Start({program})).out);
  std::filesystem::remove_all(folder_.path() / "runs");
  const Json three = Json::parse(Succeed({"run", "-n", "3", "--", program}));
  EXPECT_GT(alone["accuracy"], 0.95);
  EXPECT_NEAR(three["accuracy"], alone["accuracy"], 0.01);
  EXPECT_EQ(LoadTensors(folder_.path() / "runs/ring/model/model.safetensors").size(), 6);
}

TEST_F(CommandTest, TheCompletionExampleRecoversEntriesThatItNeverSaw) {
  // Predicting zero for every entry would give an RMSE of about 1.4.
  EXPECT_LT(Json::parse(Succeed({"run", "-n", "3", "--",
                                 std::filesystem::absolute("examples/matrix_completion")}))["rmse"],
            0.15);
}

TEST_F(CommandTest, TheExampleJobRuns) {
  Succeed({"train", std::filesystem::absolute("examples/a9a.toml"), "--set", "data.train=train.svm",
           "--set", "data.valid=valid.svm", "--set", "train.output=run"});
  EXPECT_EQ(Records("epoch").size(), 3);
}

TEST_F(CommandTest, A9aReachesItsReferenceAuc) {
  const char* const data = std::getenv("LOCKSTEP_DATA");
  if (data == nullptr)
    GTEST_SKIP() << "LOCKSTEP_DATA does not name a folder with a9a/a9a and a9a/a9a.t";
  const std::string test = absl::StrCat(data, "/a9a/a9a.t");
  Succeed({"train", std::filesystem::absolute("examples/a9a.toml"), "-n", "3", "--set",
           absl::StrCat("data.train=", data, "/a9a/a9a"), "--set", "data.valid=" + test, "--set",
           "train.output=run"});
  const Json valid = Records("epoch").back()["valid"];
  EXPECT_EQ(valid["samples"], 16'281);
  EXPECT_GE(valid["auc"], 0.90);
  EXPECT_EQ(Json::parse(Succeed({"eval", "run/model", test, "-n", "3"})), valid);
  EXPECT_NEAR(
      Score(ParsePredictions(Succeed({"predict", "run/model", test, "-n", "3"})), test).at("auc"),
      valid["auc"], 1e-6);
}

TEST_F(CommandTest, OpensAModelOfFormatVersion1) {
  const std::filesystem::path fixture = std::filesystem::absolute("tests/fixtures/model_v1");
  const Predictions expected = ParsePredictions(
      (std::ostringstream() << std::ifstream(fixture / "predictions.csv").rdbuf()).str());
  const Predictions actual = ParsePredictions(Succeed({"predict", fixture, fixture / "rows.svm"}));
  EXPECT_EQ(actual.labels, expected.labels);
  EXPECT_THAT(actual.probabilities,
              testing::Pointwise(testing::DoubleNear(2e-6), expected.probabilities));
}

}  // namespace
}  // namespace lockstep
