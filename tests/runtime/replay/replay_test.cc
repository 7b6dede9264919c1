#include <numeric>
#include <random>

#include "runtime/data/sampling.h"
#include "runtime/models/factorization_machine.h"
#include "runtime/models/resnet.h"
#include "runtime/train/step_runner.h"
#include "tests/support/support.h"

namespace lockstep {
namespace {

using testing::HasSubstr;
using ReplayTest = GpuTest;

constexpr int64_t kRows = 101;
constexpr int64_t kIds = 200;

using Model = std::function<LossFunction(const Module&)>;

struct Trained {
  Tensor weights;
  int64_t loss_calls = 0;
  std::string log;
};

TrainOptions Steps(int64_t count) {
  return {.optimizer = {.kind = OptimizerKind::kSgd, .learning_rate = 0.1},
          .batch_size = 24,
          .max_steps = count,
          .show_progress = false,
          .replay = true};
}

Trained Fit(const Model& model, const Dataset& data, const TrainOptions& options,
            const World& world = TestWorld()) {
  const Module module({.device = world.device()});
  const LossFunction loss = model(module);
  Trained trained;
  testing::internal::CaptureStderr();
  const auto counted = [&](const Batch& batch) {
    ++trained.loss_calls;
    return loss(batch);
  };
  const std::string error = ErrorOf([&] { Train(world, module, data, counted, options); });
  trained.log = testing::internal::GetCapturedStderr();
  EXPECT_EQ(error, "no error");
  std::vector<Tensor> parts;
  for (const auto& [name, tensor] : module.state())
    parts.push_back(Cast(tensor.View({tensor.elements()}), DType::kFloat32));
  trained.weights = Concatenate(parts);
  return trained;
}

// Returns the replayed run.
Trained ExpectTheEagerBits(const Model& model, const Dataset& data, TrainOptions options) {
  Trained replayed = Fit(model, data, options);
  options.replay = false;
  options.keep_data_on_gpu = false;
  EXPECT_TRUE(SameBits(replayed.weights, Fit(model, data, options).weights));
  EXPECT_GT(LargestDifference(replayed.weights, Fit(model, data, Steps(0)).weights), 1e-3);
  return replayed;
}

void ExpectReplayWithTheEagerBits(const Model& model, const Dataset& data,
                                  const TrainOptions& options) {
  const Trained replayed = ExpectTheEagerBits(model, data, options);
  EXPECT_EQ(replayed.log, "");
  EXPECT_LT(replayed.loss_calls, options.max_steps.value_or(0) * options.accumulate / 2);
}

void ExpectEagerBecauseOf(const std::string& cause, const Model& model, const Dataset& data) {
  const std::string line = "steps run eagerly, because " + cause + " cannot be captured\n";
  EXPECT_EQ(ExpectTheEagerBits(model, data, Steps(20)).log, Rank() == 0 ? line : "");
}

Tensor Labels() {
  const Tensor chance = RandomUniform(RandomKey(3), {kRows}, 0, 1);
  return Greater(chance, ScalarLike(chance, 0.5));
}

// Rows range from empty to a fifth full.
TensorDataset Clicks() {
  const Tensor x = RandomUniform(RandomKey(1), {kRows, kIds}, 0, 1);
  return {ToCsr(x * Greater(RandomUniform(RandomKey(2), {kRows, 1}, -0.02, 0.2), x)), Labels()};
}

Ragged Texts() {
  std::mt19937 random(1);
  std::vector<int64_t> lengths;
  std::vector<int64_t> ids;
  for (int64_t row = 0; row < kRows; ++row) {
    lengths.push_back(row % 40 == 0 ? 20 : static_cast<int64_t>(random() % 7));
    std::generate_n(std::back_inserter(ids), lengths.back(), [&] { return random() % kIds; });
  }
  return {Tensor::FromVector(ids), Tensor::FromVector(lengths)};
}

TensorDataset Numbers() { return {RandomNormal(RandomKey(4), {kRows, 3}, 0, 1), Labels()}; }

LossFunction ClickModel(const Module& module) {
  const FactorizationMachine machine(module, kIds, 4, {8});
  const Embedding side(module.Child("side"), kIds, 6);
  return [=](const Batch& batch) {
    const Tensor noisy = Sum(Dropout(side(batch.inputs), 0.3, batch.noise), 1);
    return BinaryCrossEntropyWithLogits(machine(batch.inputs) + noisy, batch.labels);
  };
}

Model TextModel(CellKind cell, Tensor (*pool)(const Ragged&)) {
  return [=](const Module& module) {
    const Embedding embedding(module.Child("embedding"), kIds, 4);
    const Rnn rnn(module.Child("rnn"), {cell, 4, 5, 2, /*bidirectional=*/true, /*dropout=*/0.2});
    return [=](const Batch& batch) {
      const Ragged words = batch.sequences().With(embedding(batch.inputs));
      const auto [outputs, last] =
          rnn(Dropout(words, 0.2, batch.noise.Fork("words")), {.noise = batch.noise});
      return SquaredError(Sum(pool(outputs), 1) + Sum(Sum(last.hidden, 0), 1), batch.labels) / 8;
    };
  };
}

// A layer, and then `rest`.
Model LayerAnd(const std::function<Tensor(const Tensor&)>& rest) {
  return [=](const Module& module) {
    const Linear layer(module, 3, 2);
    return [=](const Batch& batch) { return Square(rest(layer(batch.inputs))); };
  };
}

TEST_F(ReplayTest, SparseBatchesOfChangingSizeWithEachOptimizer) {
  for (const OptimizerKind kind :
       {OptimizerKind::kSgd, OptimizerKind::kAdagrad, OptimizerKind::kAdam}) {
    TrainOptions options = Steps(80);
    options.optimizer = {.kind = kind, .learning_rate = 0.05, .clip_norm = 0.5, .warmup_steps = 60};
    ExpectReplayWithTheEagerBits(ClickModel, Clicks(), options);
  }
}

TEST_F(ReplayTest, EachSparseAlgorithmTrainsTheModelOfOneRank) {
  const Tensor alone = Fit(ClickModel, Clicks(), Steps(30), LoneWorld()).weights;
  for (const SparseAlgorithm algorithm :
       {SparseAlgorithm::kGather, SparseAlgorithm::kOwner, SparseAlgorithm::kDense}) {
    TrainOptions options = Steps(30);
    options.exchange.sparse_algorithm = algorithm;
    EXPECT_LT(LargestDifference(Fit(ClickModel, Clicks(), options).weights, alone), 1e-5);
  }
}

TEST_F(ReplayTest, TransformerLayersWithALabelForEachToken) {
  const auto model = [](const Module& module) -> LossFunction {
    const Embedding words(module.Child("words"), kIds, 4);
    const PositionEmbedding positions(module.Child("positions"), 20, 4);
    const TransformerEncoderLayer layer(module.Child("layer"),
                                        {.width = 4, .heads = 2, .causal = true, .dropout = 0.2});
    const MultiheadAttention cross(module.Child("cross"), {.width = 4});
    const RmsNorm norm(module.Child("norm"), 4);
    const Linear output(module.Child("output"), 4, 3);
    return [=](const Batch& batch) {
      const Ragged x = positions(batch.sequences().With(words(batch.inputs)));
      const Ragged y = norm(cross(Rotary(Recompute(layer, x, batch.noise)), x));
      return LinearCrossEntropy(y.values(), output.weight, output.bias, batch.labels);
    };
  };
  const Ragged texts = Texts();
  const SequenceDataset data(texts, texts.With(texts.values() % 3));
  const Trained replayed = ExpectTheEagerBits(model, data, Steps(60));
  EXPECT_EQ(replayed.log, "");
  // With several ranks, shares of a batch vary more, and so more sizes are captured.
  EXPECT_LT(replayed.loss_calls, Ranks() == 1 ? 30 : 50);
}

TEST_F(ReplayTest, CompressedExchanges) {
  TrainOptions options = Steps(40);
  options.exchange = {.compression = Compression::kTopK, .topk_fraction = 0.2};
  ExpectTheEagerBits(ClickModel, Clicks(), options);
}

TEST_F(ReplayTest, TextsOfChangingLengthWithDropout) {
  const SequenceDataset data(Texts(), Labels());
  ExpectReplayWithTheEagerBits(TextModel(CellKind::kLstm, MaxOverTime), data, Steps(80));
  ExpectReplayWithTheEagerBits(TextModel(CellKind::kGru, MeanOverTime), data, Steps(80));
}

// With more rows than one product takes at the least, so that they fall from step to step.
TEST_F(ReplayTest, TextsWhoseEndedRowsAreLeftOut) {
  std::mt19937 random(1);
  std::vector<int64_t> lengths(int64_t{150} * Ranks());
  for (int64_t& length : lengths)
    length = static_cast<int64_t>(random() % 4 == 0 ? random() % 24 : random() % 8);
  std::vector<int64_t> ids(std::reduce(lengths.begin(), lengths.end()));
  for (int64_t& id : ids) id = static_cast<int64_t>(random() % kIds);
  const SequenceDataset data({Tensor::FromVector(ids), Tensor::FromVector(lengths)},
                             RandomUniform(RandomKey(3), {std::ssize(lengths)}, 0, 1));
  TrainOptions options = Steps(30);
  options.batch_size = int64_t{50} * Ranks();
  ExpectReplayWithTheEagerBits(TextModel(CellKind::kLstm, MeanOverTime), data, options);
}

// Short, for sanitizers and for ranks that share a GPU.
TEST_F(ReplayTest, AFewStepsOfClicksAndTexts) {
  TrainOptions options = Steps(4);
  options.batch_size = kRows;
  ExpectTheEagerBits(ClickModel, Clicks(), options);
  ExpectTheEagerBits(TextModel(CellKind::kLstm, MaxOverTime), SequenceDataset(Texts(), Labels()),
                     options);
}

TEST_F(ReplayTest, AccumulatedBatchesAndRanksWithNoSample) {
  TrainOptions options = Steps(60);
  options.batch_size = 33;
  options.accumulate = 2;
  ExpectReplayWithTheEagerBits(LayerAnd(Tanh), Numbers(), options);
  ExpectTheEagerBits(ClickModel, Clicks(), options);
}

TEST_F(ReplayTest, ImagesWithBatchStatisticsAndEmptyShards) {
  const Model resnet = [](const Module& module) -> LossFunction {
    return [network = ResNet(module, {8, 2, 1}, 2)](const Batch& batch) {
      return CrossEntropy(network(batch), batch.labels);
    };
  };
  const Tensor images = RandomUniform(RandomKey(1), {25, 6, 6, 1}, 0, 1);
  ExpectReplayWithTheEagerBits(resnet, TensorDataset(images, ArgMax(images.View({25, 2}), 1)),
                               Steps(12));
}

TEST_F(ReplayTest, TheMeanLeavesOutThePaddingOfEachTokensLosses) {
  const Model model = [](const Module& module) {
    return [table = Embedding(module, kIds, 2)](const Batch& batch) {
      const Ragged rows = batch.sequences().With(table(batch.inputs));
      return MapTokens(rows, [](const Ragged& x) { return Exp(x.values()); }).values();
    };
  };
  const Trained replayed = ExpectTheEagerBits(model, SequenceDataset(Texts(), Labels()), Steps(40));
  EXPECT_EQ(replayed.log, "");
  EXPECT_LT(replayed.loss_calls, 40);
}

// Tanh needs the exact number of tokens, which varies too much to capture every one.
TEST_F(ReplayTest, GraphsAreBoundedAndTheLogSaysSoOnce) {
  std::vector<int64_t> lengths(2 * StepRunner::kMostGraphs);
  std::iota(lengths.begin(), lengths.end(), 1);
  const int64_t tokens = std::reduce(lengths.begin(), lengths.end());
  const Ragged ids(Tensor::Zeros({tokens}, {DType::kInt64}), Tensor::FromVector(lengths));
  const Model model = [](const Module& module) {
    return
        [table = Embedding(module, 1, 1)](const Batch& batch) { return Tanh(table(batch.inputs)); };
  };
  const auto run = [&](int64_t epochs) {
    TrainOptions options = Steps(epochs * std::ssize(lengths));
    options.batch_size = 1;
    return Fit(model, SequenceDataset(ids, ids), options, LoneWorld());
  };
  const Trained longer = run(5);
  EXPECT_EQ(longer.loss_calls - run(4).loss_calls, lengths.size() - StepRunner::kMostGraphs);
  EXPECT_THAT(longer.log, testing::MatchesRegex("some steps run eagerly[^\n]*exact size\n"));
}

TEST_F(ReplayTest, NamedFeaturesOfEachKindWithWeightsAndInBatchNegatives) {
  const FeatureDataset data(
      {{"numbers", Numbers().inputs()}, {"clicks", Clicks().inputs()}, {"text", Texts()}}, {},
      Labels() + 0.5);
  const Model model = [](const Module& module) -> LossFunction {
    const Linear numbers(module.Child("numbers"), 3, 4);
    const Embedding clicks(module.Child("clicks"), kIds, 4);
    const Embedding words(module.Child("words"), kIds, 4);
    return [=](const Batch& batch) {
      const Ragged text = batch.features.sequences("text");
      const auto [all, own] = batch.AllGather(clicks(batch.features["clicks"]) +
                                              MeanOverTime(text.With(words(text.values()))));
      return CrossEntropy(MatMul(numbers(batch.features["numbers"]), Transpose(all)), own);
    };
  };
  TrainOptions options = Steps(160);
  options.shuffle = false;
  ExpectReplayWithTheEagerBits(model, data, options);
}

TEST_F(ReplayTest, ANumberThatChangesAtEveryStepIsNeverReplayedStale) {
  const auto train = [](bool replay) {
    const Module module({.device = TestDevice()});
    const Linear layer(module, 3, 2);
    const TensorDataset data = Numbers();
    Trainer trainer(TestWorld(), module,
                    {.max_steps = 9, .show_progress = false, .replay = replay});
    double scale = 1;
    for (const Batch& batch : trainer.Batches(data)) {
      trainer.Step(batch, [&](const Batch& same) { return Square(layer(same.inputs)) * scale; });
      scale *= 0.5;
    }
    return layer.weight;
  };
  testing::internal::CaptureStderr();
  const Tensor weights = train(true);
  const std::string line =
      "steps run eagerly, because a number of the host's that changes between steps cannot be "
      "captured\n";
  EXPECT_EQ(testing::internal::GetCapturedStderr(), Rank() == 0 ? line : "");
  EXPECT_TRUE(SameBits(weights, train(false)));
}

TEST_F(ReplayTest, ANumberThatChangesLateIsReported) {
  const Module module({.device = TestDevice()});
  const Linear layer(module, 3, 2);
  const TensorDataset data = Numbers();
  Trainer trainer(LoneWorld(), module,
                  {.max_steps = StepRunner::kReplaysBetweenChecks + 10,
                   .show_progress = false,
                   .replay = true});
  testing::internal::CaptureStderr();
  for (const Batch& batch : trainer.Batches(data))
    trainer.Step(batch, [&](const Batch& same) {
      return Square(layer(same.inputs)) * (trainer.steps() < 9 ? 1 : 2);
    });
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              HasSubstr("replayed steps have used its old value"));
}

TEST_F(ReplayTest, ByDefaultALossMayBranchOnAVariableOfTheHost) {
  const Module module({.device = TestDevice()});
  const Tensor weight = module.Zeros("weight", {1});
  int calls = 0;
  const auto loss = [&](const Batch& batch) {
    return batch.labels + (++calls < 8 ? weight : -weight);
  };
  Train(LoneWorld(), module, Numbers(), loss,
        {.optimizer = {.kind = OptimizerKind::kSgd, .learning_rate = 1},
         .max_steps = 10,
         .show_progress = false});
  EXPECT_NEAR(weight.item(), -7 + 3, 1e-5);
}

TEST_F(ReplayTest, TwoLossesInTurnEachReplayTheirOwnGraph) {
  const auto train = [](bool replay) {
    const Module module({.device = TestDevice()});
    const Linear layer(module, 3, 2);
    const TensorDataset data = Numbers();
    int calls = 0;
    const auto through = [&](Tensor (*function)(const Tensor&)) -> LossFunction {
      return [&, function](const Batch& batch) { return ++calls, function(layer(batch.inputs)); };
    };
    const LossFunction losses[] = {through(Tanh), through(Square)};
    Trainer trainer(TestWorld(), module,
                    {.max_steps = 20, .show_progress = false, .replay = replay});
    for (const Batch& batch : trainer.Batches(data))
      trainer.Step(batch, losses[trainer.steps() % 2]);
    EXPECT_EQ(calls, replay ? 4 : 20);
    return layer.weight;
  };
  EXPECT_TRUE(SameBits(train(true), train(false)));
}

TEST_F(ReplayTest, AnSvdRunsEagerly) {
  ExpectEagerBecauseOf("NuclearNorm",
                       LayerAnd([](const Tensor& y) { return y * NuclearNorm(y) / 9; }), Numbers());
}

TEST_F(ReplayTest, TheLogNamesWhatCannotBeCapturedOnce) {
  ExpectEagerBecauseOf("a read by the host, as in item() or ToVector()",
                       LayerAnd([](const Tensor& y) { return y - Mean(y).item(); }), Numbers());
  const auto branch = [](const Tensor& y) {
    return Cond(Sum(y) < ScalarLike(y, 0), [&] { return y + 1; }, [&] { return y - 1; });
  };
  ExpectEagerBecauseOf("WhileLoop or Cond", LayerAnd(branch), Numbers());
}

TEST_F(ReplayTest, ABadIdInAReplayedStepIsReported) {
  const Module module({.device = TestDevice()});
  const Embedding table(module, 99, 1);
  const auto train = [&] {
    Train(LoneWorld(), module, TensorDataset(NumbersIn({0, 100}), {}),
          [&](const Batch& batch) { return table(batch.inputs); },
          {.batch_size = 10, .shuffle = false, .show_progress = false, .replay = true});
  };
  EXPECT_THAT(ErrorOf(train), HasSubstr("Lookup: id 99"));
}

}  // namespace
}  // namespace lockstep
