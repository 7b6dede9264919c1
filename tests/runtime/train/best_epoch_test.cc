#include <cmath>

#include "comm/group/plain_collectives.h"
#include "runtime/checkpoint/held_file.h"
#include "runtime/observe/outcome.h"
#include "runtime/train/metric_sums.h"
#include "tests/support/support.h"

namespace lockstep {
namespace {

using testing::HasSubstr;

// An epoch is two steps, each of which adds 0.5 to the only weight. So the weight is the number of
// epochs that it has been trained for, and picks its validation from a script.
class BestEpochTest : public testing::Test {
 protected:
  using Script = std::vector<std::map<std::string, double>>;

  static Script Losses(const std::vector<double>& losses) {
    Script script;
    for (const double loss : losses) script.push_back({{"loss", loss}});
    return script;
  }

  TrainResult Run(const Script& script, TrainOptions options, const std::string& run = "run") {
    weight_.CopyFrom(Tensor::Zeros({1}));
    options.optimizer = {.kind = OptimizerKind::kSgd, .learning_rate = 0.5};
    options.batch_size = 4;
    if (!options.epochs.has_value()) options.epochs = std::ssize(script);
    options.output = folder_.path() / run;
    options.show_progress = false;
    options.validate = [&] {
      return Metrics{1, script.at(static_cast<size_t>(std::ceil(weight_.item())) - 1)};
    };
    const auto loss = [&](const Batch& batch) { return batch.inputs - weight_; };
    return Train(TestWorld(), model_, data_, loss, options);
  }

  double SavedWeight(const std::string& run = "run") const {
    const std::string file = run + "/model/model.safetensors";
    folder_.Write("copy",
                  BroadcastText(TestWorld().communicator(), Rank() == 0 ? folder_.Read(file) : ""));
    return LoadTensors(folder_.path() / "copy").at(0).tensor.item();
  }

  ScratchFolder folder_;
  TensorDataset data_{Tensor::Zeros({8}), {}};
  Module model_{{.device = TestDevice()}};
  Tensor weight_ = model_.Zeros("weight", {1});
};

TEST_F(BestEpochTest, AProgramKeepsTheLastUnlessItAsks) {
  const Script script = Losses({3, 1, 2, 4});
  EXPECT_EQ(Run(script, {}, "last").kept_epoch, 4);
  EXPECT_EQ(SavedWeight("last"), 4);

  const TrainResult result = Run(script, {.keep = Keep::kBest});
  EXPECT_EQ(SavedWeight(), 2);
  EXPECT_EQ(weight_.item(), 4);
  EXPECT_EQ(result.kept_epoch, 2);
  EXPECT_EQ(result.kept_valid.value_or(Metrics()).values, script[1]);
  EXPECT_EQ(result.valid.value_or(Metrics()).values, script[3]);
}

TEST_F(BestEpochTest, TiesGoToTheLowerLossAndThenTheEarlierAndNanNeverWins) {
  Run({{{"auc", NAN}, {"loss", 0}},
       {{"auc", 0.9}, {"loss", NAN}},
       {{"auc", 0.9}, {"loss", 2}},
       {{"auc", 0.9}, {"loss", 1}},
       {{"auc", 0.9}, {"loss", 1}},
       {{"auc", 0.8}, {"loss", 0}},
       {{"auc", NAN}, {"loss", 0}}},
      {.keep = Keep::kBest, .best_metric = "auc"});
  EXPECT_EQ(SavedWeight(), 4);
  Run(Losses({NAN, NAN}), {.keep = Keep::kBest}, "undefined");
  EXPECT_EQ(SavedWeight("undefined"), 2);
}

TEST_F(BestEpochTest, PatienceStopsStaysStoppedAndGoesOnWhenRaised) {
  const Script script = Losses({3, 2, 4, 4, 1, 5, 5, 5, 0});
  for (int again = 0; again < 2; ++again) {
    EXPECT_EQ(Run(script, {.keep = Keep::kBest, .patience = 2}).steps, 8);
    EXPECT_EQ(SavedWeight(), 2);
  }
  EXPECT_EQ(Run(script, {.keep = Keep::kBest, .patience = 3}).steps, 16);
  EXPECT_EQ(SavedWeight(), 5);
  EXPECT_EQ(Run(script, {.keep = Keep::kBest}).kept_epoch, 9);
  EXPECT_EQ(SavedWeight(), 9);

  Run(script, {.patience = 2}, "last");
  EXPECT_EQ(SavedWeight("last"), 4);
}

TEST_F(BestEpochTest, APartialEpochCountsOnlyWhileItIsTheLast) {
  const Script script = Losses({2, 1, 3});
  EXPECT_EQ(Run(script, {.max_steps = 3, .keep = Keep::kBest}).kept_epoch, 2);
  EXPECT_EQ(SavedWeight(), 1.5);
  Run(Losses({2, 4, 3}), {.keep = Keep::kBest});
  EXPECT_EQ(SavedWeight(), 1);
}

TEST_F(BestEpochTest, TheBestOutlivesPrunedCheckpointsAndAChangeOfKeep) {
  const Script script = Losses({1, 2, 3, 4, 5});
  Run(script, {.epochs = 3, .keep = Keep::kBest, .checkpoint_every = 1, .keep_checkpoints = 1});
  Run(script, {.epochs = 4, .keep = Keep::kLast, .keep_checkpoints = 1});
  EXPECT_EQ(SavedWeight(), 4);
  Run(script, {.keep = Keep::kBest, .keep_checkpoints = 1});
  EXPECT_EQ(SavedWeight(), 1);

  Run(script, {.epochs = 3}, "late");
  EXPECT_EQ(Run(script, {.keep = Keep::kBest}, "late").kept_epoch, 3);
  EXPECT_EQ(SavedWeight("late"), 3);
}

TEST_F(BestEpochTest, OtherValidationDataScoresTheBestAgain) {
  Run(Losses({1, 2, 3}), {.keep = Keep::kBest, .validation_id = "easy"});
  Run(Losses({30, 0, 40, 20, 50}), {.keep = Keep::kBest, .validation_id = "hard"});
  EXPECT_EQ(SavedWeight(), 4);
  EXPECT_EQ(weight_.item(), 5);
}

TEST_F(BestEpochTest, AMetricOfTheProgramsOwnNeedsItsDirection) {
  const Script script = {{{"f1", 0.1}}, {{"f1", 0.3}}, {{"f1", 0.2}}};
  EXPECT_THAT(ErrorOf([&] { Run(script, {.keep = Keep::kBest, .best_metric = "f1"}); }),
              HasSubstr("set TrainOptions::higher_is_better"));
  EXPECT_THAT(ErrorOf([&] { Run(script, {.keep = Keep::kBest}, "other"); }),
              HasSubstr("validation gives only: f1"));
  Run(script, {.keep = Keep::kBest, .best_metric = "f1", .higher_is_better = true});
  EXPECT_EQ(SavedWeight(), 2);
}

TEST_F(BestEpochTest, TheLoggedLossHasItsFactorAndTheGradientDoesNot) {
  EXPECT_EQ(Run(Losses({1}), {.logged_loss_factor = 100}).train_loss, -25);
  EXPECT_EQ(weight_.item(), 1);
}

TEST(WeightedMetricsTest, AWeightCountsLikeCopiesOfItsRow) {
  const Tensor weights = Floats({1, 2, 0, 3, 1, 2});
  const Tensor scores = Floats({0.5, -1, INFINITY, 0.5, 2, -2});
  const Tensor labels = Floats({0, 1, 0, 1, 0, 0});
  const Tensor copied_scores = Floats({0.5, -1, -1, 0.5, 0.5, 0.5, 2, -2, -2});
  const Tensor copied_labels = Floats({0, 1, 1, 1, 1, 1, 0, 0, 0});
  const auto expect_near = [](MetricSums& sums, const Metrics& expected) {
    const Metrics found = std::move(sums).Finish();
    EXPECT_EQ(found.samples, 6);
    for (const auto& [name, value] : expected.values)
      EXPECT_NEAR(found.values.at(name), value, 1e-6) << name;
  };
  MetricSums binary;
  binary.AddBinary(scores, labels, weights);
  expect_near(binary, BinaryMetrics(copied_scores, copied_labels));

  MetricSums regression;
  regression.AddRegression(scores, labels, weights, /*scale=*/4);
  expect_near(regression, RegressionMetrics(copied_scores * 4, copied_labels * 4));

  MetricSums classes;
  const FeatureDataset data({{"logits", Stack({labels * 0, scores}, 1)}},
                            Cast(labels, DType::kInt32), weights);
  classes.AddClasses(
      TestWorld(), Module(), data, [](const Batch& batch) { return batch.features["logits"]; }, {},
      /*with_auc=*/true);
  expect_near(classes, BinaryMetrics(copied_scores, copied_labels));
}

TEST(KeptEpochTest, AGainWithinNoiseIsNoBetterThanAConstant) {
  const auto is_no_better = [](int64_t samples, double loss, double accuracy) {
    return KeptEpoch{.valid = {samples, {{"loss", loss}, {"accuracy", accuracy}}},
                     .constant = {samples, {{"loss", 1}, {"accuracy", 0.5}}}}
        .IsNoBetterThanConstant();
  };
  EXPECT_TRUE(is_no_better(100000, 0.996, 0.5));
  EXPECT_FALSE(is_no_better(100000, 0.99, 0.5));
  EXPECT_TRUE(is_no_better(100, 0.99, 0.55));
  EXPECT_FALSE(is_no_better(100, 1.5, 0.9));
  EXPECT_TRUE(is_no_better(100, NAN, 0.5));
}

TEST(HeldFileTest, OutlivesItsNameAndNoticesDamage) {
  const ScratchFolder folder;
  const auto contents = [](const HeldFile& file) {
    std::string text;
    file.Read([&](std::string_view bytes) { text += bytes; });
    return text;
  };
  HeldFile scratch(folder.path());
  scratch.Overwrite([](const ByteSink& sink) { sink("a longer text"); });
  scratch.Overwrite([](const ByteSink& sink) { sink("short"); });
  EXPECT_EQ(contents(scratch), "short");
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));

  HeldFile named(folder.Write("named", "short"), scratch.checksum());
  ASSERT_TRUE(named.LinkTo(folder.path() / "link"));
  std::filesystem::remove(folder.path() / "named");
  EXPECT_EQ(contents(named), "short");
  folder.Write("link", "other");
  EXPECT_THAT(ErrorOf([&] { contents(named); }), HasSubstr("has been damaged"));
}

}  // namespace
}  // namespace lockstep
