#include <cmath>

#include "tests/runtime/sharded/sharded_model.h"

namespace lockstep {
namespace {

using testing::HasSubstr;
using enum OptimizerKind;
using enum TableLayout;
using ModelLosses = std::function<Tensor(const MixedModel&, const Batch&)>;

constexpr std::array kExchanges = {TableExchangeKind::kRows, TableExchangeKind::kPooled};

TrainOptions StepsOf(const OptimizerOptions& optimizer, int64_t steps = 52) {
  return {.optimizer = optimizer,
          .batch_size = 16,
          .max_steps = steps,
          .show_progress = false,
          .replay = true};
}

Tensor Trained(const World& world, TableLayout tables, const TrainOptions& options,
               DType dtype = DType::kFloat64, const ModelLosses& losses = &MixedModel::Losses) {
  const MixedModel model(world, tables, dtype);
  Train(
      world, model.module, MixedData(dtype),
      [&](const Batch& batch) { return losses(model, batch); }, options);
  return WholeWeights(model.module);
}

// Under either exchange, sharded tables must give the weights that `reference` gives replicas.
void ExpectTheWeightsOf(const World& reference, TrainOptions options, DType dtype = DType::kFloat64,
                        const ModelLosses& losses = &MixedModel::Losses) {
  const Tensor expected = Trained(reference, kReplicated, options, dtype, losses);
  const Tensor initial = WholeWeights(MixedModel(LoneWorld(), kAuto, dtype).module);
  EXPECT_GT(LargestDifference(expected, initial), 0.01);
  for (const TableExchangeKind exchange : kExchanges) {
    options.exchange.table_exchange = exchange;
    options.exchange.shard_optimizer = exchange == TableExchangeKind::kPooled;
    EXPECT_LT(LargestDifference(Trained(TestWorld(), kSharded, options, dtype, losses), expected),
              dtype == DType::kFloat64 ? 1e-9 : 1e-5);
  }
}

TEST(ShardedTrainingTest, InitialWeightsDoNotDependOnTheLayout) {
  for (const DType dtype : {DType::kFloat32, DType::kFloat64}) {
    EXPECT_TRUE(SameBits(WholeWeights(MixedModel(TestWorld(), kSharded, dtype).module),
                         WholeWeights(MixedModel(LoneWorld(), kAuto, dtype).module)));
  }
}

TEST(ShardedTrainingTest, EachOptimizerGivesTheWeightsOfOneRankWithClippingAndAccumulation) {
  for (const OptimizerKind kind : {kSgd, kAdagrad, kAdam, kAdamW, kRowwiseAdagrad}) {
    SCOPED_TRACE(static_cast<int>(kind));
    TrainOptions options = StepsOf({.kind = kind,
                                    .learning_rate = 0.03,
                                    .momentum = kind == kSgd ? 0.9 : 0,
                                    .weight_decay = 0.01,
                                    .clip_norm = 0.3});
    options.accumulate = 2;
    ExpectTheWeightsOf(LoneWorld(), options);
  }
}

TEST(ShardedTrainingTest, SgdGivesThemInFloat32AndARerunHasTheSameBits) {
  TrainOptions options = StepsOf({.kind = kSgd, .learning_rate = 0.1, .clip_norm = 0.5});
  ExpectTheWeightsOf(LoneWorld(), options, DType::kFloat32);
  for (const TableExchangeKind exchange : kExchanges) {
    options.exchange.table_exchange = exchange;
    options.replay = true;
    const Tensor first = Trained(TestWorld(), kSharded, options, DType::kFloat32);
    options.replay = false;
    EXPECT_TRUE(SameBits(Trained(TestWorld(), kSharded, options, DType::kFloat32), first));
  }
}

TEST(ShardedTrainingTest, TablesMayBeFrozenOrHaveTheirOwnOptimizer) {
  TrainOptions options = StepsOf({.learning_rate = 0.01}, 14);
  options.table_optimizer = {.kind = kRowwiseAdagrad, .learning_rate = 0.05};
  options.freeze = {"linear.*", "side.*", "words.*"};
  ExpectTheWeightsOf(LoneWorld(), options);
}

TEST(ShardedTrainingTest, TheTablesRateHasAName) {
  const MixedModel model(TestWorld(), kSharded);
  const Tensor before = WholeWeights(model.module.Child("users"));
  TrainOptions options = StepsOf({}, 2);
  options.table_optimizer = OptimizerOptions();
  Trainer trainer(TestWorld(), model.module, options);
  const FeatureDataset data = MixedData(DType::kFloat64);
  for (const Batch& batch : trainer.Batches(data)) {
    EXPECT_TRUE(SameBits(WholeWeights(model.module.Child("users")), before));
    trainer.SetLearningRate(static_cast<double>(trainer.steps()), "tables");
    trainer.Step(batch, [&](const Batch& own) { return model.Losses(own); });
  }
  EXPECT_GT(LargestDifference(WholeWeights(model.module.Child("users")), before), 0.1);
}

// The layers fill several buckets, which leave during the backward pass where they can.
TEST(ShardedTrainingTest, SlicesOfSeveralBucketsGiveTheWeightsOfOneRank) {
  const TensorDataset data(RandomNormal(RandomKey(1), {8, 1030}, 0, 1, {DType::kFloat64}), {});
  const auto train = [&](const World& world) {
    const Module model({.device = world.device(), .dtype = DType::kFloat64});
    const Mlp layers(model, {1030, 520, 1030, 3});
    TrainOptions options = StepsOf({.learning_rate = 0.01, .clip_norm = 0.1}, 2);
    options.exchange.shard_optimizer = true;
    Train(
        world, model, data,
        [&](const Batch& batch) { return Sum(Square(layers(batch.inputs)), 1); }, options);
    return WholeWeights(model);
  };
  EXPECT_LT(LargestDifference(train(TestWorld()), train(LoneWorld())), 1e-9);
}

// With weight decay, a row that is wrongly taken for touched shrinks.
TEST(ShardedTrainingTest, RanksMayTakeDifferentPathsAndReadOnlySomeOfTheirIds) {
  const auto losses = [](const MixedModel& model, const Batch& batch) {
    if (Rank() % 2 == 0) return model.Losses(batch);
    const Tensor first_friend = Slice(batch.features["friends"], 1, 0, 1);
    const Tensor unused = model.side(batch.features["bags"]);
    return Sum(Square(Sum(model.users(first_friend), 1)), 1);
  };
  ExpectTheWeightsOf(TestWorld(), StepsOf({.learning_rate = 0.01, .weight_decay = 0.1}, 14),
                     DType::kFloat64, losses);
}

TEST(ShardedTrainingTest, AllRanksSkipAStepInWhichOnlyOneOwnersGradientIsNotFinite) {
  for (const TableExchangeKind exchange : kExchanges) {
    const MixedModel model(TestWorld(), kSharded);
    const Tensor before = WholeWeights(model.module);
    const auto losses = [&](const Batch& batch) {
      if (Rank() > 0) return model.Losses(batch);
      const Tensor row = model.users(Slice(batch.features["user"], 0, 0, 1));
      // The root of 0 is finite, and its slope is not.
      return model.Losses(batch) + Sum(Sqrt(row - row.Detach()));
    };
    TrainOptions options = StepsOf({}, 2);
    options.exchange.table_exchange = exchange;
    Trainer trainer(TestWorld(), model.module, options);
    const FeatureDataset data = MixedData(DType::kFloat64);
    for (const Batch& batch : trainer.Batches(data)) {
      if (trainer.steps() > 0) {
        EXPECT_TRUE(SameBits(WholeWeights(model.module), before));
        trainer.Step(batch, [&](const Batch& next) { return model.Losses(next); });
      } else {
        trainer.Step(batch, losses);
      }
    }
    EXPECT_EQ(trainer.result().skipped_steps, 1);
  }
}

TEST(ShardedTrainingTest, PredictGivesTheBitsOfReplicatedTables) {
  const FeatureDataset data = MixedData(DType::kFloat32);
  const auto predictions = [&](TableLayout tables) {
    const MixedModel model(TestWorld(), tables, DType::kFloat32);
    return Predict(TestWorld(), model.module, data,
                   [&](const Batch& batch) { return model.Logits(batch); });
  };
  EXPECT_TRUE(SameBits(predictions(kSharded), predictions(kReplicated)));
}

TEST(ShardedTrainingTest, AutoShardsOnlyLargeTablesThatNameTheirFeatures) {
  const Module model({.device = TestDevice(), .shapes_only = true, .world = &TestWorld()});
  const auto is_sharded = [&](const char* name, int64_t rows, const EmbeddingOptions& options) {
    return internal::ShardIn(model.Table(name, rows, 8, options)) != nullptr;
  };
  EXPECT_EQ(is_sharded("large", 1 << 16, {.features = {"id"}}), Ranks() > 1);
  EXPECT_FALSE(is_sharded("small", 1000, {.features = {"id"}}));
  EXPECT_FALSE(is_sharded("unnamed", 1 << 16, {}));
  const Module all({.device = TestDevice(), .world = &TestWorld(), .tables = kSharded});
  EXPECT_THAT(ErrorOf([&] { const Embedding table(all, 9, 2); }), HasSubstr("cannot be sharded"));
}

TEST(ShardedTrainingTest, AUseThatShardsCannotServeIsAnError) {
  if (Ranks() == 1) GTEST_SKIP() << "one rank shards nothing";
  const MixedModel model(TestWorld(), kSharded);
  EXPECT_THAT(ErrorOf([&] { Sum(model.users.weight); }), HasSubstr("\"users.weight\" is sharded"));
  EXPECT_THAT(ErrorOf([&] { model.users(Ids({1})); }), HasSubstr("have not been fetched"));
  const ScratchFolder folder;
  EXPECT_THAT(ErrorOf([&] { SaveTensors(folder.path() / "x", model.module.state()); }),
              HasSubstr("use Trainer::SaveModel"));

  const auto error_of = [](const ModelLosses& losses) {
    TrainOptions options = StepsOf({}, 1);
    options.exchange.table_exchange = TableExchangeKind::kPooled;
    return ErrorOf([&] { Trained(TestWorld(), kSharded, options, DType::kFloat64, losses); });
  };
  EXPECT_THAT(error_of([](const MixedModel& own, const Batch& batch) {
                return own.side(batch.features["bags"] * 2);
              }),
              HasSubstr("is declared as pooled"));
  EXPECT_THAT(error_of([](const MixedModel& own, const Batch& /*batch*/) {
                std::vector<int64_t> all(41);
                std::iota(all.begin(), all.end(), 0);
                return own.users(Ids(all)) * own.users(Ids(all)).Detach().ToVector<double>()[0];
              }),
              HasSubstr("an id that none of its features has"));
}

}  // namespace
}  // namespace lockstep
