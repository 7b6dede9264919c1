#include <fstream>

#include "absl/strings/str_format.h"
#include "tests/support/command.h"

namespace lockstep {
namespace {

class TrainedModelTest : public CommandTest {
 protected:
  static std::filesystem::path Fixture(const std::string& name) {
    return std::filesystem::absolute("tests/fixtures") / name;
  }

  // Loads on the device that the commands use. Given no world, a model would take any GPU.
  static TrainedModel Load(const std::filesystem::path& folder) { return {LoneWorld(), folder}; }

  static std::string AsCsv(const std::vector<Prediction>& predictions) {
    std::string csv = "prediction,probability\n";
    for (const Prediction& each : predictions)
      absl::StrAppendFormat(&csv, "%s,%.6g\n", each.label, each.probability.value_or(-1));
    return csv;
  }
};

TEST_F(TrainedModelTest, PredictsAndEvaluatesAsTheCommandsDo) {
  Succeed(TrainWith(1));
  const TrainedModel model = Load(folder_.path() / "run");
  const std::filesystem::path file = folder_.path() / "valid.svm";
  const std::string printed = Succeed({"predict", "run", file});
  EXPECT_EQ(AsCsv(model.Predict(file)), printed);
  EXPECT_EQ(model.Evaluate(file).ToJson() + "\n", Succeed({"eval", "run", file}));

  const Tensor rows = ReadLibSvm({file}).inputs();
  EXPECT_EQ(AsCsv(model.Predict(rows)), printed);
  EXPECT_EQ(AsCsv(model.Predict(ToDense(rows))), printed);
  EXPECT_TRUE(model.Predict(Slice(rows, 0, 0, 0)).empty());
  EXPECT_THAT(ErrorOf([&] { model.Predict(Tensor::Zeros({2, 5})); }),
              testing::HasSubstr("is not float32 [rows, 21]"));
}

TEST_F(TrainedModelTest, ARegressionGivesValues) {
  Succeed(TrainWith(1, {"model.task=regression", "optimizer.learning_rate=0.02"}));
  const Prediction first = Load(folder_.path() / "run").Predict(folder_.path() / "valid.svm")[0];
  EXPECT_FALSE(first.probability.has_value());
  const std::string csv = Succeed({"predict", "run", "valid.svm"});
  EXPECT_NEAR(std::stod(csv.substr(csv.find('\n'))), first.value.value_or(-9), 1e-6);
}

TEST_F(TrainedModelTest, OnlyModelsOfPlainNumbersTakeTensors) {
  for (const char* name : {"table_fm_v1", "lstm_classifier_v1"}) {
    EXPECT_THAT(ErrorOf([&] { Load(Fixture(name)).Predict(Tensor::Zeros({1, 1})); }),
                testing::HasSubstr("needs a file"));
  }
  const TrainedModel resnet = Load(Fixture("resnet_v1"));
  const Shape image(nlohmann::json::parse(std::ifstream(Fixture("resnet_v1/model.json")))["image"]
                        .get<std::vector<int64_t>>());
  EXPECT_EQ(resnet.Predict(Tensor::Zeros(image.Inserting(0, 3))).size(), 3);
  EXPECT_THAT(ErrorOf([&] { resnet.Predict(Tensor::Zeros(image)); }),
              testing::HasSubstr("is not float32 images of"));
}

TEST_F(TrainedModelTest, AHostProgramTrainsTwoModelsAtOnce) {
  const std::string out =
      Succeed({"run", "-n", "4", "--", std::filesystem::absolute("examples/embedded")});
  for (const std::string start : {"line on 2 ranks: loss ", "wave on 2 ranks: loss "}) {
    ASSERT_THAT(out, testing::HasSubstr(start));
    EXPECT_LT(std::stod(out.substr(out.find(start) + start.size())), 0.01) << out;
  }
}

}  // namespace
}  // namespace lockstep
