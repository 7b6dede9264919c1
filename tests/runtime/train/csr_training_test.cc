#include "tests/support/support.h"

namespace lockstep {
namespace {

using testing::HasSubstr;

Tensor Pruned(int seed) {
  const Tensor weights = RandomNormal(RandomKey(seed), {6, 10}, 0, 0.5);
  return weights * (Abs(weights) > 0.4);
}

// A CSR weight, or else a dense one under a mask, which must train alike.
Tensor TrainedWeight(const World& world, bool as_csr, const TrainOptions& options) {
  const Tensor x = RandomNormal(RandomKey(1), {50, 10}, 0, 1);
  const Module model({.device = world.device(), .dtype = DType::kFloat64});
  const Tensor weight = model.Parameter("weight", as_csr ? ToCsr(Pruned(2)) : Pruned(2));
  const Tensor bias = model.Zeros("bias", {6});
  const Tensor mask = Abs(ToDense(weight)) > 0;
  const auto losses = [&](const Batch& batch) {
    return Square(Sum(Tanh(Affine(Cast(batch.inputs, DType::kFloat64),
                                  as_csr ? weight : weight * mask, bias)),
                      1) -
                  1);
  };
  Train(world, model, TensorDataset(x, {}), losses, options);
  return weight.Detach();
}

TEST(CsrParameterTest, EveryOptimizerTrainsItLikeAMaskedDenseOneOnOneRank) {
  for (const auto kind : {OptimizerKind::kSgd, OptimizerKind::kAdagrad, OptimizerKind::kAdam,
                          OptimizerKind::kAdamW}) {
    const TrainOptions options{
        .optimizer = {.kind = kind, .learning_rate = 0.02, .weight_decay = 0.01, .clip_norm = 1},
        .batch_size = 16,
        .max_steps = 50,
        .show_progress = false};
    const Tensor weight = TrainedWeight(TestWorld(), /*as_csr=*/true, options);
    EXPECT_EQ(weight.storage(), Storage::kCsr);
    EXPECT_LT(LargestDifference(weight, TrainedWeight(LoneWorld(), /*as_csr=*/false, options)),
              1e-9);
    EXPECT_GT(LargestDifference(weight, Pruned(2)), 0.01);
  }
}

TEST(CsrParameterTest, IsSavedWithItsPatternAndLoadsOnlyOntoThat) {
  const ScratchFolder folder;
  const std::filesystem::path path = folder.path() / "weights";
  const Tensor pattern = ToCsr(Pruned(2));
  SaveTensors(path, {{"weight", 2 * pattern}});
  EXPECT_TRUE(SameBits(LoadTensors(path).at(0).tensor, 2 * pattern));

  const Module same({.device = TestDevice()});
  const Tensor weight = same.Parameter("weight", pattern);
  LoadWeights(path, same);
  EXPECT_TRUE(SameBits(weight, 2 * pattern));
  const Module other({.device = TestDevice()});
  other.Parameter("weight", TakeRows(pattern, Tensor::FromVector<int64_t>({5, 4, 3, 2, 1, 0})));
  EXPECT_THAT(ErrorOf([&] { LoadWeights(path, other); }),
              HasSubstr("differs from the model's CSR pattern"));
}

TEST(CsrParameterTest, RanksWithOtherPatternsAreRefused) {
  if (Ranks() == 1) GTEST_SKIP() << "needs several ranks";
  const Module model({.device = TestDevice()});
  const Tensor weight = model.Parameter(
      "weight", ToCsr(Rank() == 1 ? Floats({0, 1}, {1, 2}) : Floats({1, 0}, {1, 2})));
  EXPECT_THAT(ErrorOf([&] {
                Train(TestWorld(), model, TensorDataset(Floats({1}), {}),
                      [&](const Batch& /*batch*/) { return Sum(weight, 1); });
              }),
              testing::ContainsRegex("weight is .* in a CSR pattern .* on rank 1"));
}

TEST(CompressionTest, KeepsReplicasIdenticalAndTopKOfEverythingChangesNothing) {
  TrainOptions options{.optimizer = {.kind = OptimizerKind::kSgd, .learning_rate = 0.01},
                       .batch_size = 16,
                       .max_steps = 50,
                       .show_progress = false};
  const Tensor exact = TrainedWeight(TestWorld(), /*as_csr=*/false, options);
  // Top-k delays most of each gradient, so it is held to getting most of the way.
  const double half_of_the_way = LargestDifference(exact, Pruned(2)) / 2;
  for (const auto& [exchange, tolerance] :
       {std::pair(ExchangeOptions{.compression = Compression::kBfloat16}, 2e-3),
        {{.compression = Compression::kTopK, .topk_fraction = 0.2}, half_of_the_way},
        {{.compression = Compression::kTopK, .topk_fraction = 1}, 1e-12}}) {
    options.exchange = exchange;
    const Tensor weight = TrainedWeight(TestWorld(), /*as_csr=*/false, options);
    EXPECT_LT(LargestDifference(weight, exact), tolerance);
    EXPECT_EQ(LargestDifference(weight, exact) > 1e-12, Ranks() > 1 && exchange.topk_fraction < 1);
    const Tensor first_ranks = weight.Clone();
    TestWorld().communicator().Broadcast(first_ranks);
    EXPECT_TRUE(SameBits(weight, first_ranks));
  }
}

TEST(CompressionTest, AShortBatchDoesNotMagnifyWhatTopKOwes) {
  if (Ranks() == 1) GTEST_SKIP() << "needs several ranks";
  const Module model({.device = TestDevice()});
  const Tensor weights = model.Zeros("weights", {16});
  // Every weight's mean gradient is 1 at each of two steps, of 64 samples and of 1.
  Train(TestWorld(), model, TensorDataset(Tensor::Full({65}, 1), {}),
        [&](const Batch& batch) { return batch.inputs * Sum(weights); },
        {.optimizer = {.kind = OptimizerKind::kSgd, .learning_rate = 1},
         .batch_size = 64,
         .exchange = {.compression = Compression::kTopK, .topk_fraction = 0.5},
         .show_progress = false});
  EXPECT_NEAR(Min(weights, 0).item(), -2, 1e-5);
}

}  // namespace
}  // namespace lockstep
