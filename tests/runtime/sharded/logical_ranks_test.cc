#include "tests/runtime/sharded/sharded_model.h"

namespace lockstep {
namespace {

using testing::HasSubstr;

TrainOptions WithLogicalRanks(int64_t count,
                              const OptimizerOptions& optimizer = {.learning_rate = 0.03}) {
  return {.optimizer = optimizer,
          .batch_size = 16,
          .max_steps = 9,
          .logical_ranks = count,
          .show_progress = false};
}

// MixedModel, with layers that reach across the ranks.
struct CrossingModel {
  CrossingModel(const World& world, TableLayout tables, DType dtype)
      : mixed(world, tables, dtype) {}

  Tensor Losses(const Batch& batch) const {
    const Tensor users = norm(mixed.users(batch.features["user"]), batch.sum_over_ranks);
    const auto [items, own] = batch.AllGather(mixed.side(batch.features["bags"]));
    return mixed.Losses(batch) + CrossEntropy(MatMul(users, Transpose(items)), own);
  }
  Tensor State() const {
    return Concatenate({WholeWeights(mixed.module), norm.weights.running_mean.To(Device::kCpu),
                        norm.weights.running_var.To(Device::kCpu)});
  }

  MixedModel mixed;
  BatchNorm norm{mixed.module.Child("norm"), 6};
};

Tensor TrainedInParts(const World& world, TableLayout tables, TrainOptions options,
                      bool crosses = false, DType dtype = DType::kFloat32) {
  const CrossingModel model(world, tables, dtype);
  if (!crosses) options.freeze = {"norm.*"};
  const TrainResult result = Train(
      world, model.mixed.module, MixedData(dtype),
      [&](const Batch& batch) { return crosses ? model.Losses(batch) : model.mixed.Losses(batch); },
      options);
  return Concatenate({model.State(), Tensor::Full({1}, result.train_loss.value_or(0), {dtype})});
}

void ExpectTheBitsOfOneRank(TrainOptions options, bool crosses = false) {
  const Tensor expected = TrainedInParts(LoneWorld(), TableLayout::kReplicated, options, crosses);
  for (const TableLayout tables : {TableLayout::kReplicated, TableLayout::kSharded}) {
    options.exchange.shard_optimizer = tables == TableLayout::kSharded;
    EXPECT_TRUE(SameBits(TrainedInParts(TestWorld(), tables, options, crosses), expected));
  }
}

TEST(LogicalRanksTest, EachOptimizerGivesTheBitsOfOneRankWithClippingAndAccumulation) {
  using enum OptimizerKind;
  for (const OptimizerKind kind : {kSgd, kAdagrad, kAdamW, kRowwiseAdagrad}) {
    SCOPED_TRACE(static_cast<int>(kind));
    TrainOptions options = WithLogicalRanks(8, {.kind = kind,
                                                .learning_rate = 0.03,
                                                .momentum = kind == kSgd ? 0.9 : 0,
                                                .weight_decay = 0.01,
                                                .clip_norm = 0.3});
    options.accumulate = kind == kAdagrad ? 1 : 3;
    ExpectTheBitsOfOneRank(options);
  }
}

TEST(LogicalRanksTest, TheirNumberNeedBeNoPowerOfTwoAndMayExceedTheBatch) {
  for (const int64_t count : {Ranks(), 11, 21}) ExpectTheBitsOfOneRank(WithLogicalRanks(count));
}

TEST(LogicalRanksTest, GatheredNegativesAndBatchNormalisationGiveThemToo) {
  ExpectTheBitsOfOneRank(WithLogicalRanks(9), /*crosses=*/true);
}

TEST(LogicalRanksTest, TheyTrainTheSameModelAsPlainRanksButForRounding) {
  TrainOptions options = WithLogicalRanks(8, {.learning_rate = 0.03, .clip_norm = 0.3});
  options.accumulate = 2;
  const Tensor in_parts =
      TrainedInParts(TestWorld(), TableLayout::kSharded, options, true, DType::kFloat64);
  options.logical_ranks = 0;
  const Tensor plain =
      TrainedInParts(LoneWorld(), TableLayout::kAuto, options, true, DType::kFloat64);
  EXPECT_LT(LargestDifference(in_parts, plain), 1e-9);
  EXPECT_FALSE(SameBits(in_parts, plain));
}

TEST(LogicalRanksTest, PartsThatDisagreeOrABatchChangedOutsideTheLossAreRefused) {
  const MixedModel model(LoneWorld(), TableLayout::kAuto);
  const FeatureDataset data = MixedData(DType::kFloat64);
  int calls = 0;
  const auto only_one_gathers = [&](const Batch& batch) {
    if (calls++ == 0) batch.AllGather(batch.labels);
    return model.Losses(batch);
  };
  EXPECT_THAT(ErrorOf([&] {
                Train(LoneWorld(), model.module, data, only_one_gathers, WithLogicalRanks(4));
              }),
              HasSubstr("logical ranks disagree"));

  Trainer trainer(LoneWorld(), model.module, WithLogicalRanks(4));
  EXPECT_THAT(ErrorOf([&] {
                for (Batch batch : trainer.Batches(data)) {
                  batch.labels = 1 - batch.labels;
                  trainer.Step(batch, [&](const Batch& own) { return model.Losses(own); });
                }
              }),
              HasSubstr("change batches inside the loss function"));
}

}  // namespace
}  // namespace lockstep
