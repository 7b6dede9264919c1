#include "runtime/models/resnet.h"
#include "tests/support/support.h"

namespace lockstep {
namespace {

// With 25 images in batches of 8, only one rank has a sample of an epoch's last batch. Float64
// keeps rounding from tipping a ReLU.
Tensor TrainedResNet(const World& world, int64_t steps, int64_t depth, int64_t size) {
  const Tensor images = RandomUniform(RandomKey(1), {25, size, size, 2}, 0, 1, {DType::kFloat64});
  const Tensor labels = ArgMax(RandomUniform(RandomKey(2), {25, 3}, 0, 1), 1);
  const Module model({.device = world.device(), .dtype = DType::kFloat64});
  const ResNet network(model, {depth, /*width=*/2, /*channels=*/2}, /*classes=*/3);
  Train(world, model, TensorDataset(images, labels),
        [&](const Batch& batch) { return CrossEntropy(network(batch), batch.labels); },
        {.optimizer = {.kind = OptimizerKind::kSgd, .learning_rate = 0.01},
         .batch_size = 8,
         .max_steps = steps,
         .show_progress = false,
         .replay = true});
  std::vector<Tensor> parts;
  for (const auto& [name, tensor] : model.state())
    parts.push_back(Cast(tensor.View({tensor.elements()}), DType::kFloat64));
  return Concatenate(parts);
}

TEST(SameWeightsTest, WithBatchStatisticsAndEmptyShards) {
  const Tensor weights = TrainedResNet(TestWorld(), 52, 8, 6);
  EXPECT_LT(LargestDifference(weights, TrainedResNet(LoneWorld(), 52, 8, 6)), 1e-9);
  const Tensor stem = weights.View({36});
  EXPECT_GT(LargestDifference(stem, TrainedResNet(LoneWorld(), 0, 8, 6).View({36})), 0.01);
}

TEST(SameWeightsTest, WithAStemThatPools) {
  EXPECT_LT(LargestDifference(TrainedResNet(TestWorld(), 4, 18, 40),
                              TrainedResNet(LoneWorld(), 4, 18, 40)),
            1e-9);
}

TEST(ResNetTest, HasAsManyParametersAsTorchvisions) {
  for (const auto& [depth, expected] : {std::pair(18, 11'689'512), {50, 25'557'032}}) {
    const Module model({.shapes_only = true});
    const ResNet network(model, {.depth = depth}, /*classes=*/1000);
    int64_t count = 0;
    for (const auto& [name, tensor] : model.parameters()) count += tensor.elements();
    EXPECT_EQ(count, expected);
  }
}

}  // namespace
}  // namespace lockstep
