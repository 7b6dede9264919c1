#include <cmath>

#include "absl/strings/str_split.h"
#include "tests/support/command.h"

namespace lockstep {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

class KeptEpochTest : public CommandTest {
 protected:
  KeptEpochTest() { UseOverfittingJob(); }

  nlohmann::json Parsed(const std::string& file) const {
    return nlohmann::json::parse(folder_.Read(file));
  }
  nlohmann::json Kept() const { return Parsed("run/outcome.json").at("kept"); }
  std::string LastLine(const Words& command) const {
    const Finished finished = Lockstep(command);
    EXPECT_EQ(finished.status, 0) << finished.err;
    EXPECT_EQ(finished.out, "");
    const Words lines = absl::StrSplit(finished.err, '\n', absl::SkipEmpty());
    return lines.back();
  }
  // The record of the first epoch with the least `sign` times `metric`.
  nlohmann::json BestRecord(const std::string& metric, double sign) const {
    return std::ranges::min(Records("epoch"), {}, [&](const nlohmann::json& record) {
      return sign * record.at("valid").at(metric).get<double>();
    });
  }
  std::vector<double> Saved(const std::string& name) const {
    for (const auto& saved : LoadTensors(folder_.path() / "run/model/model.safetensors")) {
      if (saved.name == name) return Values(saved.tensor);
    }
    return {};
  }
};

TEST_F(KeptEpochTest, TheBestEpochIsSavedAndNamedEverywhere) {
  const std::string line = LastLine(TrainWith(2));
  const nlohmann::json best = BestRecord("loss", 1);
  const int epoch = best.at("epoch");
  ASSERT_THAT(epoch, AllOf(testing::Gt(1), testing::Lt(10)));
  EXPECT_EQ(Parsed("run/model/model.json").at("epoch"), epoch);
  EXPECT_EQ(nlohmann::json::parse(Succeed({"eval", "run", "valid.svm"})), best.at("valid"));

  const std::string name = absl::StrCat("epoch ", epoch, " of 12, the best by loss");
  EXPECT_THAT(line, AllOf(StartsWith("kept " + name), HasSubstr("adagrad at 0.15"),
                          HasSubstr("a constant gives"), Not(HasSubstr("no better"))));
  EXPECT_THAT(folder_.Read("run/report.html"),
              AllOf(HasSubstr(name), HasSubstr("a constant"), HasSubstr("data.valid"),
                    HasSubstr("optimizer.learning_rate")));
  EXPECT_THAT(Succeed({"inspect", "run"}), HasSubstr(name));
  EXPECT_THAT(Succeed({"inspect", "run/model"}), HasSubstr(absl::StrCat("epoch: ", epoch, "\n")));

  Succeed(TrainWith(
      2, {"train.output=short", "train.keep=last", absl::StrCat("train.epochs=", epoch)}));
  EXPECT_TRUE(SameBits(Weights(), Weights("short")));
}

TEST_F(KeptEpochTest, TheKeysChooseAnotherEpochOrStopEarly) {
  EXPECT_THAT(LastLine(TrainWith(1, {"train.keep=last"})), HasSubstr("epoch 12 of 12, the last"));
  EXPECT_EQ(Parsed("run/model/model.json").at("epoch"), 12);
  Succeed(TrainWith(1, {"train.best_metric=AUC"}));
  EXPECT_EQ(Kept().at("valid").at("auc"), BestRecord("auc", -1).at("valid").at("auc"));
  EXPECT_EQ(Kept().at("best_by"), "auc");
  Succeed(TrainWith(1, {"train.patience=2"}));
  EXPECT_EQ(Records("epoch").size(), Kept().at("epoch").get<size_t>() + 2);
}

TEST_F(KeptEpochTest, KeysThatCannotBeFollowedAreRefusedBeforeTraining) {
  ExpectRefusal(Lockstep(TrainWith(1, {"train.best_metric=rmse"})),
                "this model reports accuracy, auc, loss");
  ExpectRefusal(Lockstep(TrainWith(1, {"train.patience=0"})), "train.patience");
  folder_.Write("job.toml", "data.train = 'train.svm'\ntrain.output = 'run'");
  for (const char* key : {"train.keep=best", "train.patience=2", "train.best_metric=auc"})
    ExpectRefusal(Lockstep(TrainWith(1, {key})), "needs validation data");
  EXPECT_FALSE(Exists("run/metrics.jsonl"));
  EXPECT_THAT(LastLine(TrainWith(1)), HasSubstr("with no validation"));
}

TEST_F(KeptEpochTest, AnUpdateThatOnlyMakesAModelWorseKeepsIt) {
  Succeed(TrainWith(1, {"train.output=before"}));
  const Words update = {"train.init_from=before", "optimizer.learning_rate=3"};
  Succeed(TrainWith(2, update + Words{"train.max_steps=15"}));
  EXPECT_THAT(LastLine(ResumeWith(1, update)),
              HasSubstr("kept epoch 0, the initial weights, which no epoch beat by loss"));
  EXPECT_TRUE(SameBits(Weights(), Weights("before")));
}

TEST_F(KeptEpochTest, AModelOfNoiseIsCalledNoBetterThanAConstant) {
  std::string train;
  for (int row = 0; row < 199; ++row) absl::StrAppend(&train, row < 49 ? 1 : 0, " ", row, ":1\n");
  folder_.Write("train.svm", train);
  folder_.Write("valid.svm", "1 100:1\n0 1:1\n0 2:1\n0 150:1\n");
  EXPECT_THAT(LastLine(TrainWith(1)), HasSubstr("This model is no better than a constant"));
  EXPECT_THAT(folder_.Read("run/report.html"), HasSubstr("no better than a constant"));
  const nlohmann::json constant = Kept().at("constant");
  const double rate = 49.0 / 199;
  EXPECT_NEAR(constant.at("loss"), -(std::log(rate) + 3 * std::log(1 - rate)) / 4, 1e-6);
  EXPECT_EQ(constant.at("accuracy"), 0.75);
  EXPECT_EQ(constant.at("auc"), 0.5);
}

TEST_F(KeptEpochTest, TheOutputStartsAtTheBaseRatesEvenOfLabelsThatRepeat) {
  std::string rows;
  for (int row = 0; row < 1 << 18; ++row) rows += row % 32 == 31 ? "1 0:1\n" : "0 0:1\n";
  folder_.Write("many.svm", rows);
  Succeed(TrainWith(2, {"data.train=many.svm", "train.max_steps=0"}));
  EXPECT_NEAR(Saved("bias").at(0), std::log(1.0 / 31), 0.1);

  folder_.Write("three.svm", "0 0:1\n0 1:1\n0 1:1\n1 0:1\n2 1:1\n2 0:1\n");
  folder_.Write("job.toml", R"(data = {train = "three.svm", valid = "three.svm"}
model = {kind = "mlp", hidden = [4]}
train.output = "run")");
  Succeed(TrainWith(1, {"train.max_steps=0"}));
  EXPECT_THAT(Saved("layers.0.bias"),
              testing::Pointwise(testing::DoubleNear(1e-6),
                                 {std::log(3.0 / 6), std::log(1.0 / 6), std::log(2.0 / 6)}));
  EXPECT_THAT(LastLine(TrainWith(1)), AllOf(HasSubstr("best by accuracy"), Not(HasSubstr("auc"))));
}

TEST_F(KeptEpochTest, MlpRanksTwoLabelsAndRegressesInTheTargetsUnits) {
  folder_.Write("job.toml", R"(data = {train = "train.svm", valid = "valid.svm"}
model = {kind = "mlp", hidden = [16]}
optimizer.learning_rate = 0.03
train = {output = "run", batch_size = 20, epochs = 20})");
  Succeed(TrainWith(1));
  EXPECT_GT(Kept().at("valid").at("auc"), 0.65);

  // The target is 100 or 110 by the id, and 1 more or less by chance.
  std::string rows;
  for (int row = 0; row < 200; ++row)
    absl::StrAppend(&rows, 99 + row % 2 * 10 + row / 2 % 2 * 2, " ", row % 2, ":1\n");
  for (const char* name : {"train.svm", "valid.svm"}) folder_.Write(name, rows);
  Succeed(TrainWith(2, {"model.task=regression"}));
  EXPECT_NEAR(Kept().at("constant").at("loss"), 26, 1e-3);
  EXPECT_NEAR(Kept().at("valid").at("rmse"), 1, 0.05);
  EXPECT_NEAR(Records("epoch").back().at("train_loss"), 1, 0.3);
  const Words lines = absl::StrSplit(Succeed({"predict", "run", "valid.svm"}), '\n');
  EXPECT_NEAR(std::stod(lines.at(1)), 100, 0.3);
  const TrainedModel model(folder_.path() / "run");
  EXPECT_NEAR(std::stod(lines.at(2)),
              model.Predict(folder_.path() / "valid.svm").at(1).value.value_or(0), 1e-5);
}

TEST_F(KeptEpochTest, AReportComparesRunsAndSparesTheUsersFile) {
  const std::string odd = "<img src=x>";
  Succeed(TrainWith(1));
  Succeed(TrainWith(1, {"train.output=" + odd, "train.batch_size=50", "train.patience=40"}));
  for (int again = 0; again < 2; ++again)
    EXPECT_EQ(Succeed({"report", "run", odd}), "comparison.html\n");
  EXPECT_THAT(folder_.Read("comparison.html"),
              AllOf(HasSubstr("&lt;img src=x&gt;"), Not(HasSubstr("<img")),
                    HasSubstr("<td>train.batch_size</td>\n<td>20</td>\n<td>50</td>"),
                    HasSubstr("<td>train.patience</td>\n<td>not set</td>\n<td>40</td>"),
                    Not(HasSubstr("train.seed")), HasSubstr("the best by loss"),
                    HasSubstr("Validation auc")));

  folder_.Write("comparison.html", "mine");
  ExpectRefusal(Lockstep({"report", "run", odd}), "Lockstep did not write this");
  EXPECT_EQ(folder_.Read("comparison.html"), "mine");
  ExpectRefusal(Lockstep({"report", "run", "absent", "--output", "page.html"}), "absent");
  std::filesystem::remove(folder_.path() / "run/outcome.json");
  Succeed({"report", "run", odd, "--output", "page.html"});
  EXPECT_THAT(folder_.Read("page.html"), HasSubstr("its latest metrics"));

  folder_.Write("run/outcome.json", "mine");
  ExpectRefusal(Lockstep(ResumeWith(1)), "outcome.json: this job did not write this");
}

}  // namespace
}  // namespace lockstep
