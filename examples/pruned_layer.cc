// Trains a network whose wide layer is pruned to a twentieth, and stores and sends only the rest:
//
//   tools/with-env bazel build //examples:pruned_layer
//   tools/lockstep run -n 3 -- bazel-bin/examples/pruned_layer

#include "runtime/lockstep.h"

namespace ls = lockstep;

// The label says whether a point's coordinates sum to more than zero.
ls::TensorDataset DrawPoints(uint64_t seed, int64_t count) {
  const ls::Tensor points = RandomNormal(ls::RandomKey(seed), {count, 100}, 0, 1);
  return {points, Sum(points, 1) > 0};
}

int main() {
  return ls::Main([](const ls::World& world) {
    const ls::TensorDataset train = DrawPoints(1, 20'000);
    const ls::TensorDataset test = DrawPoints(2, 2'000);

    const ls::Tensor unpruned = RandomNormal(ls::RandomKey(3), {256, 100}, 0, 0.1);
    const ls::Module model({.device = world.device()});
    const ls::Tensor weight =
        model.Parameter("pruned.weight", ToCsr(unpruned * (Abs(unpruned) > 0.196)));
    const ls::Tensor bias = model.Zeros("pruned.bias", {256});
    const ls::Linear head(model.Child("head"), 256, 1);
    const auto logits = [&](const ls::Batch& batch) {
      return Reshape(head(AffineRelu(batch.inputs, weight, bias)), batch.labels.shape());
    };
    const auto losses = [&](const ls::Batch& batch) {
      return BinaryCrossEntropyWithLogits(logits(batch), batch.labels);
    };

    Train(world, model, train, losses,
          {.optimizer = {.learning_rate = 0.01},
           .batch_size = 250,
           .epochs = 3,
           .output = "runs/pruned"});
    world.Print(BinaryMetrics(Predict(world, test, logits), test.labels()).ToJson());
  });
}
