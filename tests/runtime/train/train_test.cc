#include <cmath>

#include "ops/device/activity.h"
#include "runtime/data/sampling.h"
#include "runtime/models/factorization_machine.h"
#include "tests/support/support.h"

namespace lockstep {
namespace {

using testing::Each;
using testing::HasSubstr;

// 98 rows, so batches of 16 leave 2 for the last.
TensorDataset SparseData() {
  const Tensor chance = RandomUniform(RandomKey(1), {98, 30}, 0, 1);
  const Tensor x =
      RandomNormal(RandomKey(2), chance.shape(), 0, 1) * Greater(ScalarLike(chance, 0.2), chance);
  const Tensor sums = Sum(x, 1);
  return {ToCsr(x), Greater(sums, ScalarLike(sums, 0))};
}

Tensor AllWeights(const Module& model) {
  std::vector<Tensor> parts;
  for (const auto& [name, tensor] : model.parameters())
    parts.push_back(tensor.View({tensor.elements()}));
  return Concatenate(parts);
}

// An FM, and beside it a layer with dropout.
Tensor TrainedWeights(const World& world, TrainOptions options) {
  const Module model({.device = world.device()});
  const FactorizationMachine machine(model, 30, 4, {8});
  const Embedding side(model.Child("side"), 30, 6);
  options.show_progress = false;
  options.replay = true;
  Train(
      world, model, SparseData(),
      [&](const Batch& batch) {
        const Tensor logits =
            machine(batch.inputs) + Sum(Dropout(side(batch.inputs), 0.3, batch.noise), 1);
        return BinaryCrossEntropyWithLogits(logits, batch.labels);
      },
      options);
  return AllWeights(model);
}

TrainOptions Sgd() {
  return {.optimizer = {.kind = OptimizerKind::kSgd, .learning_rate = 0.1},
          .batch_size = 16,
          .max_steps = 56};
}

TEST(TrainTest, FlushesSubnormalsDuringStepsOnly) {
  const Tensor tiny = Tensor::Full({100'000}, 1e-20);
  const Module model({.device = TestDevice()});
  const Embedding table(model, 30, 1);
  double during = -1;
  const auto losses = [&](const Batch& batch) {
    during = Max(Square(tiny), 0).item();
    return table(batch.inputs);
  };
  Train(TestWorld(), model, SparseData(), losses, {.max_steps = 1, .show_progress = false});
  EXPECT_EQ(during, 0);
  EXPECT_GT(Min(Square(tiny), 0).item(), 0);
}

void ExpectTheWeightsOfOneRank(const TrainOptions& options, const TrainOptions& alone) {
  const Tensor weights = TrainedWeights(TestWorld(), options);
  EXPECT_LT(LargestDifference(weights, TrainedWeights(LoneWorld(), alone)), 1e-5);
  EXPECT_GT(LargestDifference(weights, TrainedWeights(LoneWorld(), {.max_steps = 0})), 0.01);
  EXPECT_TRUE(SameBits(weights, TrainedWeights(TestWorld(), options))) << "a rerun differs";

  const Tensor first_ranks = weights.Clone();
  TestWorld().communicator().Broadcast(first_ranks);
  EXPECT_TRUE(SameBits(weights, first_ranks)) << "replicas differ";
}

TEST(SameWeightsTest, WithAnUnevenLastBatchAndDropout) { ExpectTheWeightsOfOneRank(Sgd(), Sgd()); }

TEST(SameWeightsTest, WithClipping) {
  TrainOptions options = Sgd();
  options.optimizer.clip_norm = 0.2;
  ExpectTheWeightsOfOneRank(options, options);
  EXPECT_GT(
      LargestDifference(TrainedWeights(LoneWorld(), options), TrainedWeights(LoneWorld(), Sgd())),
      0.01);
}

TEST(SameWeightsTest, WithAccumulationAsWithALargerBatch) {
  TrainOptions accumulated = Sgd();
  accumulated.batch_size = 5;
  accumulated.accumulate = 3;
  TrainOptions whole = Sgd();
  whole.batch_size = 15;
  ExpectTheWeightsOfOneRank(accumulated, whole);
}

TEST(TrainTest, TheSeedChangesTheOrder) {
  TrainOptions reseeded = Sgd();
  reseeded.seed = 2;
  EXPECT_GT(
      LargestDifference(TrainedWeights(LoneWorld(), Sgd()), TrainedWeights(LoneWorld(), reseeded)),
      1e-3);
}

// Sample i is the number i, and the model a table with a row for each.
class CountingTest : public testing::Test {
 protected:
  TrainResult Run(const LossFunction& loss, TrainOptions options) {
    options.optimizer = {.kind = OptimizerKind::kSgd, .learning_rate = 1};
    options.show_progress = false;
    return Train(TestWorld(), model_, TensorDataset(NumbersIn({0, 10}), {}), loss, options);
  }

  Module model_{{.device = TestDevice()}};
  Embedding table_{model_.Child("table"), 10, 1, 0};
};

TEST_F(CountingTest, ALastBatchOfTwoRowsIsTrainedAndEachRowIsUsedOnce) {
  const TrainResult result = Run([&](const Batch& batch) { return table_(batch.inputs); },
                                 {.batch_size = 8, .shuffle = false});
  EXPECT_EQ(result.steps, 2);
  EXPECT_THAT(Values(table_.weight.View({8})), Each(-1.0 / 8));
  EXPECT_THAT(Values(table_.weight.View({2}, 8)), Each(-1.0 / 2));
}

TEST_F(CountingTest, EndsAtEpochsOrStepsWhicheverComesFirst) {
  const auto steps = [&](const TrainOptions& options) {
    return Run([&](const Batch& batch) { return table_(batch.inputs); }, options).steps;
  };
  EXPECT_EQ(steps({.batch_size = 4, .epochs = 2, .max_steps = 9}), 6);
  EXPECT_EQ(steps({.batch_size = 4, .epochs = 2, .max_steps = 4}), 4);
  EXPECT_EQ(steps({.batch_size = 4, .max_steps = 9}), 9);
  EXPECT_EQ(steps({.batch_size = INT64_MAX, .accumulate = INT64_MAX}), 1);
}

TEST_F(CountingTest, SkipsANonFiniteStepAndStopsAfterManyInARow) {
  int calls = 0;
  const auto poisoned_from = [&](int first, int last) -> LossFunction {
    calls = 0;
    return [&, first, last](const Batch& batch) {
      ++calls;
      return (table_(batch.inputs) + 1) *
             (Rank() == Ranks() - 1 && calls >= first && calls <= last ? NAN : 1);
    };
  };
  const TrainResult result = Run(poisoned_from(2, 2), {.batch_size = 5, .epochs = 1});
  EXPECT_EQ(result.skipped_steps, 1);
  EXPECT_EQ(result.train_loss, 1);
  EXPECT_THAT(ErrorOf([&] { Run(poisoned_from(2, 1000), {.epochs = 1000}); }),
              HasSubstr("not finite in the last 32 steps"));
  EXPECT_THAT(ErrorOf([&] { Run(poisoned_from(1, 1000), {.epochs = 3}); }),
              HasSubstr("not finite in the last 3 steps"));
  EXPECT_THAT(ErrorOf([&] { Run(poisoned_from(5, 1000), {.epochs = 10}); }),
              HasSubstr("not finite in the last 6 steps"));
  EXPECT_THAT(ErrorOf([&] {
                Train(TestWorld(), model_, TensorDataset(NumbersIn({0, 10}), {}),
                      poisoned_from(9, 9),
                      {.optimizer = {.learning_rate = 1e300}, .show_progress = false});
              }),
              HasSubstr("weight is not finite"));
}

TEST_F(CountingTest, AMeanForALossIsRefused) {
  EXPECT_THAT(
      ErrorOf([&] { Run([&](const Batch& batch) { return Mean(table_(batch.inputs)); }, {}); }),
      HasSubstr("Return a loss for each sample"));
}

TEST_F(CountingTest, SteadyStepsTakeNoNewMemory) {
  std::vector<int64_t> allocations;
  Run(
      [&](const Batch& batch) {
        allocations.push_back(ActivitySoFar().allocations);
        return Square(table_(batch.inputs));
      },
      {.epochs = 40});
  EXPECT_EQ(allocations.back(), allocations[3]);
}

}  // namespace
}  // namespace lockstep
