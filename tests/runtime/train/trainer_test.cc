#include <cmath>
#include <thread>

#include "comm/group/plain_collectives.h"
#include "ops/device/activity.h"
#include "ops/device/precision_scope.h"
#include "runtime/data/sampling.h"
#include "tests/support/support.h"

namespace lockstep {
namespace {

using testing::DoubleNear;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr OptimizerOptions kPlainSgd = {.kind = OptimizerKind::kSgd, .learning_rate = 1};

// Sample i is the number i, and its loss is its row of two tables that start at zero. So a step of
// SGD moves a row by the rate times that sample's share of the mean.
class TrainerTest : public testing::Test {
 protected:
  static TrainOptions Quiet(TrainOptions options) {
    if (!options.optimizer.learning_rate.has_value()) options.optimizer = kPlainSgd;
    options.show_progress = false;
    options.replay = true;
    return options;
  }
  // Only rank 0's folder counts.
  TrainOptions Saving(TrainOptions options) const {
    options.output = folder_.path() / "run";
    return Quiet(options);
  }
  std::string Saved(const std::string& file) const {
    return BroadcastText(TestWorld().communicator(),
                         Rank() == 0 ? folder_.Read("run/" + file) : "");
  }
  std::vector<double> SavedFirstTable() const {
    folder_.Write("copy", Saved("model/model.safetensors"));
    return Values(LoadTensors(folder_.path() / "copy").at(0).tensor);
  }
  TrainResult Run(const TrainOptions& options) {
    return Train(TestWorld(), model_, data_, loss_, Quiet(options));
  }
  void StartAfresh() const {
    for (const auto& [name, tensor] : model_.parameters())
      tensor.CopyFrom(Tensor::Zeros(tensor.shape()));
  }

  ScratchFolder folder_;
  TensorDataset data_{NumbersIn({0, 10}), {}};
  Module model_{{.device = TestDevice()}};
  Embedding first_{model_.Child("first"), 10, 1, 0};
  Embedding second_{model_.Child("second"), 10, 1, 0};
  LossFunction loss_ = [this](const Batch& batch) {
    return first_(batch.inputs) + second_(batch.inputs);
  };
};

TEST_F(TrainerTest, EachGroupHasItsOwnRuleRateDecayAndSchedule) {
  const Tensor dense = model_.Parameter("dense", Tensor::Full({1}, 2));
  const OptimizerOptions decaying = {
      .kind = OptimizerKind::kAdamW, .learning_rate = 0.1, .weight_decay = 0.5};
  const OptimizerOptions warming = {
      .kind = OptimizerKind::kAdagrad, .learning_rate = 0.8, .warmup_steps = 4};
  Train(
      TestWorld(), model_, data_, [&](const Batch& batch) { return loss_(batch) + dense; },
      Quiet({.groups = {{"dense", decaying}, {"[ds]e*", warming}}}));
  EXPECT_THAT(Values(first_.weight), Each(DoubleNear(-0.1, 1e-6)));
  EXPECT_THAT(Values(second_.weight), Each(DoubleNear(-0.2, 1e-6)));
  EXPECT_NEAR(dense.item(), 2 * (1 - 0.1 * 0.5) - 0.1, 1e-6);
}

TEST_F(TrainerTest, GlobsThatSelectNothingAreRefused) {
  EXPECT_THAT(
      ErrorOf([&] { Run({.freeze = {"first"}}); }),
      HasSubstr("\"first\" matches no parameter. The model has first.weight, second.weight"));
  EXPECT_THAT(ErrorOf([&] { Run({.groups = {{"*"}, {"first.*"}}}); }), HasSubstr("list it first"));
  EXPECT_THAT(ErrorOf([&] { Run({.groups = {{"*", {.clip_norm = 1}}}}); }),
              HasSubstr("clipped together"));
  EXPECT_THAT(ErrorOf([&] { Run({.freeze = {"*"}}); }), HasSubstr("all are frozen"));
}

TEST_F(TrainerTest, AFrozenParameterHasNoGradientOrStateAndIsSaved) {
  const auto loss = [&](const Batch& batch) {
    EXPECT_FALSE(first_(batch.inputs).requires_gradient());
    return loss_(batch);
  };
  Train(TestWorld(), model_, data_, loss,
        Saving({.optimizer = {.learning_rate = 0.1}, .freeze = {"first.*"}}));
  EXPECT_THAT(SavedFirstTable(), Each(0));
  EXPECT_THAT(Values(second_.weight), Each(DoubleNear(-0.1, 1e-5)));
  EXPECT_THAT(Saved("checkpoints/step-1/optimizer.safetensors"),
              testing::AllOf(HasSubstr("second"), testing::Not(HasSubstr("first."))));
  EXPECT_TRUE(first_.weight.requires_gradient());
  EXPECT_FALSE(first_.weight.has_gradient());
}

TEST_F(TrainerTest, TrainingAHeadLeavesNoGradientInTheBodyOrInAnotherModel) {
  const Linear head(model_.Child("head"), 1, 1);
  const Embedding teacher(Module({.device = TestDevice()}), 10, 1);
  std::vector<int64_t> allocations;
  const auto loss = [&](const Batch& batch) {
    allocations.push_back(ActivitySoFar().allocations);
    return Square(head(first_(batch.inputs)) - teacher(batch.inputs));
  };
  Train(TestWorld(), model_.Child("head"), data_, loss, {.epochs = 40, .show_progress = false});
  EXPECT_EQ(allocations.back(), allocations[3]);
  EXPECT_FALSE(first_.weight.has_gradient());
  EXPECT_FALSE(teacher.weight.has_gradient());
}

TEST_F(TrainerTest, DropLastLeavesOutTheShortBatchOfEachEpoch) {
  EXPECT_EQ(Run({.batch_size = 4, .epochs = 3, .shuffle = false, .drop_last = true}).steps, 6);
  EXPECT_THAT(Values(first_.weight.View({8})), Each(-0.75));
  EXPECT_THAT(Values(first_.weight.View({2}, 8)), Each(0));
  EXPECT_THAT(ErrorOf([&] { Run({.drop_last = true}); }), HasSubstr("drop_last leaves no batch"));
}

TEST_F(TrainerTest, SampleWeightsGiveAWeightedMeanEvenWhenTheySumToLessThanOne) {
  const FeatureDataset data({{"id", NumbersIn({0, 4})}}, {},
                            Tensor::FromVector<double>({0.1, 0, 0.3, 0.1}));
  const auto loss = [&](const Batch& batch) { return first_(batch.features["id"]) + 3; };
  const TrainResult result = Train(
      TestWorld(), model_.Child("first"), data, loss,
      Quiet({.optimizer = {.kind = OptimizerKind::kSgd, .learning_rate = 1, .clip_norm = 0.5}}));
  const double scale = -0.5 / std::sqrt(11);
  EXPECT_THAT(Values(first_.weight.View({4})),
              ElementsAre(DoubleNear(scale, 1e-5), 0, DoubleNear(3 * scale, 1e-5),
                          DoubleNear(scale, 1e-5)));
  EXPECT_NEAR(result.train_loss.value_or(0), 3, 1e-6);
}

TEST_F(TrainerTest, TheWeightOfAnIgnoredLabelDoesNotCount) {
  const Tensor logits = model_.Zeros("logits", {1, 2});
  const FeatureDataset data({{"zero", Tensor::Zeros({3, 1})}},
                            Tensor::FromVector<int64_t>({0, -100, 1}),
                            Tensor::FromVector<float>({3, 50, 1}));
  const auto loss = [&](const Batch& batch) {
    return CrossEntropy(batch.features["zero"] + logits, batch.labels, {.ignored_label = -100});
  };
  Train(TestWorld(), model_, data, loss, Quiet({.freeze = {"*.weight"}}));
  EXPECT_THAT(Values(logits), ElementsAre(DoubleNear(0.25, 1e-6), DoubleNear(-0.25, 1e-6)));
}

TEST_F(TrainerTest, TheLoopSetsRatesAndAResumedRunKeepsThem) {
  const auto run = [&](int64_t steps) {
    Trainer trainer(TestWorld(), model_,
                    Saving({.groups = {{"second.*", kPlainSgd}}, .max_steps = steps}));
    for (const Batch& batch : trainer.Batches(data_)) {
      if (trainer.Step(batch, loss_).number > 1) continue;
      trainer.SetLearningRate(4, "second.*");
      trainer.SetRateFactor(0.5);
    }
  };
  run(2);
  StartAfresh();
  run(3);
  EXPECT_THAT(Values(first_.weight), Each(DoubleNear(-(1 + 0.5 + 0.5) / 10, 1e-6)));
  EXPECT_THAT(Values(second_.weight), Each(DoubleNear(-(1.0 + 2 + 2) / 10, 1e-6)));
}

TEST_F(TrainerTest, ACheckpointHoldsWhatTheWholePassThroughTheLoopDid) {
  const auto run = [&](int64_t fails_at) {
    StartAfresh();
    int64_t sum = 0;
    const Tensor copy = Tensor::Zeros({10, 1}, {.device = TestDevice()});
    Trainer trainer(TestWorld(), model_, Saving({.batch_size = 4, .epochs = 2}));
    trainer.AddState("sum", &sum);
    trainer.AddState("copy", copy);
    for (const Batch& batch : trainer.Batches(data_)) {
      const int64_t step = trainer.Step(batch, loss_).number;
      if (step == 2) trainer.SaveCheckpoint();
      if (step == fails_at) throw Failure("lost");
      sum += step;
      copy.CopyFrom(copy + first_.weight);
    }
    return std::pair(sum, Values(copy));
  };
  EXPECT_EQ(ErrorOf([&] { run(4); }), "lost");
  EXPECT_THAT(Saved("checkpoints/step-2/extra.safetensors"), HasSubstr("sum"));
  const auto resumed = run(0);
  if (Rank() == 0) std::filesystem::remove_all(folder_.path() / "run");
  EXPECT_EQ(resumed, run(0));
  EXPECT_EQ(resumed.first, 21);
  StartAfresh();
  if (Ranks() == 1) {
    EXPECT_THAT(ErrorOf([&] { Run(Saving({.batch_size = 4})); }),
                HasSubstr("the list of extra state"));
  }
}

TEST_F(TrainerTest, BreakSavesAndALaterLoopGoesOn) {
  Trainer trainer(TestWorld(), model_, Saving({.batch_size = 4, .shuffle = false}));
  for (const Batch& batch : trainer.Batches(data_)) {
    if (trainer.steps() == 1) break;
    trainer.Step(batch, loss_);
  }
  EXPECT_THAT(SavedFirstTable(), ElementsAre(-0.25, -0.25, -0.25, -0.25, 0, 0, 0, 0, 0, 0));
  EXPECT_THAT(Saved("checkpoints/step-1/checkpoint.json"), HasSubstr("progress"));
  std::vector<bool> ends;
  for (const Batch& batch : trainer.Batches(data_))
    ends.push_back(trainer.Step(batch, loss_).ends_epoch);
  EXPECT_THAT(ends, ElementsAre(false, true));
  EXPECT_THAT(SavedFirstTable(),
              ElementsAre(-0.25, -0.25, -0.25, -0.25, -0.25, -0.25, -0.25, -0.25, -0.5, -0.5));
}

TEST_F(TrainerTest, StopIsFinalAndTheModelThatTheLoopSavedStays) {
  for (int run = 0; run < 2; ++run) {
    Trainer trainer(TestWorld(), model_, Saving({.epochs = 9}));
    for (const Batch& batch : trainer.Batches(data_)) {
      const StepResult step = trainer.Step(batch, loss_);
      if (step.epoch == 1) trainer.SaveModel();
      if (step.epoch == 3) trainer.Stop();
    }
    EXPECT_EQ(trainer.result().steps, 3);
    EXPECT_THAT(SavedFirstTable(), Each(DoubleNear(-0.1, 1e-6)));
  }
}

TEST_F(TrainerTest, ARunThatDiedAfterSavingAModelAndBeforeAnyCheckpointStartsAgain) {
  const auto run = [&](bool dies) {
    StartAfresh();
    Trainer trainer(TestWorld(), model_, Saving({.epochs = 3}));
    for (const Batch& batch : trainer.Batches(data_)) {
      trainer.Step(batch, loss_);
      trainer.SaveModel();
      if (dies) throw Failure("lost");
    }
  };
  EXPECT_EQ(ErrorOf([&] { run(true); }), "lost");
  run(false);
  EXPECT_THAT(SavedFirstTable(), Each(DoubleNear(-0.3, 1e-6)));
  if (Ranks() > 1) return;
  std::filesystem::remove_all(folder_.path() / "run/checkpoints");
  EXPECT_THAT(ErrorOf([&] { run(false); }), HasSubstr("it holds a finished run"));
}

TEST_F(TrainerTest, ValuesAndValidationsReachTheLogAndTheReport) {
  Trainer trainer(TestWorld(), model_, Saving({.epochs = 2}));
  for (const Batch& batch : trainer.Batches(data_)) {
    trainer.Step(batch, loss_);
    trainer.Log({{"<twice>", 2 * trainer.loss()}});
    trainer.Validate([] { return Metrics{7, {{"recall", 0.5}}}; });
  }
  EXPECT_NEAR(trainer.loss(), -0.2, 1e-6);
  EXPECT_THAT(Saved("metrics.jsonl"),
              HasSubstr(R"({"event":"values","step":2,"values":{"<twice>":-0.4)"));
  EXPECT_THAT(Saved("metrics.jsonl"),
              HasSubstr(R"({"event":"validation","step":1,"valid":{"samples":7,"recall":0.5}})"));
  EXPECT_THAT(Saved("report.html"),
              testing::AllOf(HasSubstr("&lt;twice&gt;"), HasSubstr("Validation recall")));
}

TEST_F(TrainerTest, AStepTrainsOnAChangedCopyOfItsBatch) {
  Trainer trainer(TestWorld(), model_, Quiet({.epochs = 4}));
  for (Batch batch : trainer.Batches(data_)) {
    batch.inputs =
        Tensor::Full(batch.inputs.shape(), static_cast<double>(trainer.steps()), {DType::kInt64});
    trainer.Step(batch, loss_);
  }
  EXPECT_THAT(Values(first_.weight.View({5})), ElementsAre(-1, -1, -1, -1, 0));
}

TEST_F(TrainerTest, MisuseIsNamed) {
  const auto error_of = [&](const std::function<void(Trainer&, const Batch&)>& body,
                            int64_t accumulate = 1) {
    Trainer trainer(TestWorld(), model_, Quiet({.batch_size = 4, .accumulate = accumulate}));
    return ErrorOf([&] {
      for (const Batch& batch : trainer.Batches(data_)) body(trainer, batch);
    });
  };
  EXPECT_THAT(error_of([](Trainer&, const Batch&) {}),
              HasSubstr("must call Step once for each batch"));
  EXPECT_THAT(error_of([&](Trainer& trainer, const Batch& batch) {
                for (int i = 0; i < 2; ++i) trainer.Step(batch, loss_);
              }),
              HasSubstr("once for each batch"));
  EXPECT_THAT(error_of([&](Trainer& trainer, const Batch&) { trainer.AddState("late", model_); }),
              HasSubstr("before Batches"));
  EXPECT_THAT(error_of([&](Trainer& trainer, const Batch&) { trainer.SetLearningRate(1, "x"); }),
              HasSubstr("no parameter group"));
  EXPECT_THAT(error_of([&](Trainer& trainer, const Batch&) { trainer.Step({}, loss_); }, 2),
              HasSubstr("inside the loss function"));
  EXPECT_THAT(error_of([&](Trainer&, const Batch& batch) { batch.features["x"]; }),
              HasSubstr("no feature \"x\""));
  EXPECT_THAT(ErrorOf([&] { Trainer(TestWorld(), model_).SaveModel(); }),
              HasSubstr("has not begun"));
}

TEST_F(TrainerTest, BadWeightsOnAChangedOrCustomBatchAreRefused) {
  for (const double weight : {-1.0F, NAN, INFINITY}) {
    Trainer trainer(TestWorld(), model_, Quiet({}));
    const auto loop = [&] {
      for (Batch batch : trainer.Batches(data_)) {
        batch.weights = Tensor::Full(batch.inputs.shape(), weight);
        trainer.Step(batch, loss_);
      }
    };
    EXPECT_THAT(ErrorOf(loop), HasSubstr("Batch::weights: sample 0 has the weight"));
  }
  struct Negative : Dataset {
    int64_t size() const override { return 10; }
    Batch Take(const Tensor& rows) const override {
      return {.inputs = rows, .weights = Tensor::Full(rows.shape(), -2)};
    }
  };
  EXPECT_THAT(ErrorOf([&] { Train(TestWorld(), model_, Negative(), loss_, Quiet({})); }),
              HasSubstr("has the weight -2"));
}

TEST_F(TrainerTest, AStepWhoseWeightsAreAllZeroChangesNothingAndSaysSo) {
  const FeatureDataset data({{"id", NumbersIn({0, 6})}}, {},
                            Tensor::FromVector<float>({1, 3, 0, 0, 0, 0}));
  const Tensor dense = model_.Parameter("dense", Tensor::Full({1}, 2));
  const auto loss = [&](const Batch& batch) { return first_(batch.features["id"]) + dense; };
  Trainer trainer(
      TestWorld(), model_,
      Quiet(
          {.optimizer = {.kind = OptimizerKind::kAdamW, .learning_rate = 0.1, .weight_decay = 0.5},
           .freeze = {"second.*"},
           .batch_size = 2,
           .shuffle = false}));
  std::vector<double> after_each_step;
  testing::internal::CaptureStderr();
  for (const Batch& batch : trainer.Batches(data)) {
    const int64_t step = trainer.Step(batch, loss).number;
    EXPECT_EQ(std::isnan(trainer.loss()), step > 1);
    after_each_step.push_back(dense.item());
  }
  const std::string log = testing::internal::GetCapturedStderr();
  EXPECT_THAT(after_each_step, Each(DoubleNear(1.8, 1e-6)));
  EXPECT_NEAR(trainer.result().train_loss.value_or(0), 2, 1e-6);
  EXPECT_EQ(trainer.result().skipped_steps, 0);
  EXPECT_EQ(log.find("no loss counts in step 2") != std::string::npos, Rank() == 0) << log;
  EXPECT_THAT(log, testing::Not(HasSubstr("step 3")));
}

TEST_F(TrainerTest, ARateForNoTrainedParameterIsRefused) {
  Trainer trainer(TestWorld(), model_,
                  Quiet({.groups = {{"first.*", kPlainSgd}}, .freeze = {"second.*"}}));
  EXPECT_THAT(ErrorOf([&] { trainer.SetLearningRate(1); }), HasSubstr("has not begun"));
  for (const Batch& batch : trainer.Batches(data_)) {
    EXPECT_THAT(ErrorOf([&] { trainer.SetLearningRate(1); }), HasSubstr("name one of \"first.*\""));
    trainer.Step(batch, loss_);
  }
}

TEST_F(TrainerTest, ALoopOverEpochsAroundBatchesIsWarnedOfOnce) {
  Trainer trainer(TestWorld(), model_, Quiet({}));
  for (int epoch = 0; epoch < 3; ++epoch) {
    testing::internal::CaptureStderr();
    for (const Batch& batch : trainer.Batches(data_)) trainer.Step(batch, loss_);
    const std::string log = testing::internal::GetCapturedStderr();
    EXPECT_EQ(log.find("set TrainOptions::epochs") != std::string::npos, epoch == 1 && Rank() == 0);
  }
}

TEST_F(TrainerTest, AMeanOrAnAccidentalBroadcastIsRefusedAndLossesForEachTokenAreNot) {
  const int64_t rows = int64_t{4} * Ranks();
  const Tensor scale = model_.Parameter("scale", Tensor::Full({1}, 1));
  const auto error_of = [&](const Dataset& data, const LossFunction& loss) {
    return ErrorOf([&] {
      Train(TestWorld(), model_, data, loss, Quiet({.freeze = {"*.weight"}, .batch_size = rows}));
    });
  };
  const TensorDataset column(Tensor::Zeros({rows, 1}), Tensor::Zeros({rows}));
  EXPECT_THAT(error_of(column, [&](const Batch& b) { return Mean(b.inputs * scale, 0); }),
              HasSubstr("returned shape [1] for 4 samples"));
  const auto broadcast = [&](const Batch& b) { return Square(b.inputs * scale - b.labels); };
  EXPECT_THAT(error_of(column, broadcast), HasSubstr("returned shape [4, 4] for 4 samples"));

  const auto each_token = [&](const Batch& b) { return b.inputs * scale; };
  EXPECT_EQ(error_of(TensorDataset(Tensor::Zeros({rows, 4}), Tensor::Zeros({rows})), each_token),
            "no error");
  // Only the last, short batch has as many samples as a sample has outputs.
  const auto three_outputs = [&](const Batch& b) {
    return Concatenate({b.inputs, b.inputs, b.inputs}, 1) * scale;
  };
  const int64_t more = rows + int64_t{3} * Ranks();
  EXPECT_EQ(error_of(TensorDataset(Tensor::Zeros({more, 1}), Tensor::Zeros({more})), three_outputs),
            "no error");
  if (Ranks() > 1) return;
  const Ragged one_token(Tensor::Zeros({1}), Tensor::FromVector<int64_t>({0, 1, 0, 0}));
  EXPECT_EQ(error_of(SequenceDataset(one_token, Tensor()), each_token), "no error");
}

TEST_F(TrainerTest, TheInputsOfABatchOfFeaturesPointToTheFeatures) {
  const FeatureDataset data({{"id", NumbersIn({0, 10})}});
  EXPECT_THAT(ErrorOf([&] { Train(TestWorld(), model_, data, loss_, Quiet({})); }),
              HasSubstr("read batch.features"));
}

TEST_F(TrainerTest, ACallOnOneRankAloneGetsAHint) {
  if (Ranks() == 1) GTEST_SKIP() << "needs several ranks";
  Trainer trainer(TestWorld(), model_, Saving({}));
  const auto loop = [&] {
    for (const Batch& batch : trainer.Batches(data_)) {
      if (Rank() == 0) trainer.SetLearningRate(3);
      trainer.Step(batch, loss_);
    }
  };
  EXPECT_THAT(ErrorOf(loop),
              testing::AllOf(HasSubstr("replicas differ"), HasSubstr("the same Trainer calls")));
}

TEST_F(TrainerTest, RanksWithDifferentModelsAreRefusedAtStartUp) {
  if (Ranks() == 1) GTEST_SKIP() << "needs several ranks";
  model_.Zeros("odd", {Rank() == 1 ? 4 : 3});
  EXPECT_THAT(ErrorOf([&] { Run({}); }), HasSubstr("parameter odd is float32 [4] on rank 1"));
}

// A Dataset that follows the manual need not cope with an empty request, nor its loss with an empty
// batch.
TEST_F(TrainerTest, ARankWithNoSampleNeitherTakesNorComputesAnEmptyBatch) {
  struct NeverEmpty : Dataset {
    int64_t size() const override { return 1; }
    Batch Take(const Tensor& rows) const override {
      EXPECT_EQ(rows.elements(), 1);
      return {.inputs = rows};
    }
  };
  const auto loss = [&](const Batch& batch) {
    EXPECT_EQ(batch.inputs.elements(), 1);
    return loss_(batch);
  };
  Train(TestWorld(), model_, NeverEmpty(), loss, Quiet({.epochs = 4}));
  EXPECT_EQ(first_.weight.View({}).item(), -4);
}

TEST_F(TrainerTest, ItsPrecisionDoesNotReachOtherThreads) {
  const auto loss = [&](const Batch& batch) {
    EXPECT_EQ(internal::CurrentPrecision(), Precision::kBfloat16);
    std::thread([] { EXPECT_EQ(internal::CurrentPrecision(), Precision::kFloat32); }).join();
    return loss_(batch);
  };
  Train(TestWorld(), model_, data_, loss, Quiet({.precision = Precision::kBfloat16}));
}

// 34 pairs, so that batches of 16 leave 2 for the last.
}  // namespace
}  // namespace lockstep
