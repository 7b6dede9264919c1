// Trains a small network to tell the inside of a ring from its outside, on any number of ranks:
//
//   tools/with-env bazel build //examples:own_model
//   tools/lockstep run -n 3 -- bazel-bin/examples/own_model

#include "runtime/lockstep.h"

namespace ls = lockstep;

ls::TensorDataset DrawPoints(uint64_t seed, int64_t count) {
  const ls::Tensor points = RandomNormal(ls::RandomKey(seed), {count, 2}, 0, 1);
  const ls::Tensor radii = Sqrt(Sum(Square(points), 1));
  return {points, Greater(ScalarLike(radii, 0.4), Abs(radii - 1))};
}

int main() {
  return ls::Main([](const ls::World& world) {
    const ls::TensorDataset train = DrawPoints(1, 20'000);
    const ls::TensorDataset test = DrawPoints(2, 2'000);

    const ls::Module model({.device = world.device()});
    const ls::Mlp body(model.Child("body"), {2, 32, 32});
    const ls::Linear head(model.Child("head"), 32, 1);
    const auto logits = [&](const ls::Batch& batch) {
      const ls::Tensor hidden = Dropout(Tanh(body(batch.inputs)), 0.1, batch.noise);
      return Reshape(head(hidden), batch.labels.shape());
    };
    const auto losses = [&](const ls::Batch& batch) {
      return BinaryCrossEntropyWithLogits(logits(batch), batch.labels);
    };

    Train(world, model, train, losses,
          {.optimizer = {.kind = ls::OptimizerKind::kAdam, .learning_rate = 0.01},
           .batch_size = 250,
           .epochs = 3,
           .output = "runs/ring"});
    world.Print(BinaryMetrics(Predict(world, test, logits), test.labels()).ToJson());
  });
}
