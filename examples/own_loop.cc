// A training loop of your own: two towers that learn which items a user likes, on any number of
// ranks.
//
//   tools/with-env bazel build //examples:own_loop
//   tools/lockstep run -n 3 -- bazel-bin/examples/own_loop

#include <cmath>

#include "runtime/lockstep.h"

namespace ls = lockstep;

// Each of 200 items has a fixed profile, and a user's own is near that of the item that they chose.
ls::FeatureDataset DrawPairs(uint64_t seed, int64_t count) {
  const ls::RandomKey key(seed);
  const ls::Tensor items = Cast(RandomUniform(key, {count}, 0, 199.9), ls::DType::kInt64);
  const ls::Tensor profiles = TakeRows(RandomNormal(ls::RandomKey(0), {200, 8}, 0, 1), items);
  return ls::FeatureDataset(
      {{"user", profiles + RandomNormal(key.Fork(1), {count, 8}, 0, 0.5)}, {"item", items}});
}

struct TwoTowers {
  explicit TwoTowers(const ls::Module& model)
      : projection(model.Child("projection"), 8, 32),
        users(model.Child("users"), 32, 16),
        items(model.Child("items"), 200, 16, /*deviation=*/1) {}

  // A user's own item is the right answer, and all other items of the batch are the wrong ones.
  ls::Tensor operator()(const ls::Batch& batch) const {
    const ls::Tensor queries = Normalize(users(Tanh(projection(batch.features["user"]))));
    const auto [candidates, own] = batch.AllGather(Normalize(items(batch.features["item"])));
    return CrossEntropy(MatMul(queries, Transpose(candidates)) * 10, own);
  }

  ls::Linear projection, users;
  ls::Embedding items;
};

int main() {
  return ls::Main([](const ls::World& world) {
    const ls::FeatureDataset train = DrawPairs(1, 1282);
    const ls::FeatureDataset valid = DrawPairs(2, 500);
    const ls::Module model({.device = world.device()});
    const ls::Module average({.device = world.device()});
    const TwoTowers towers(model);
    const TwoTowers averaged(average);
    const auto validate = [&] {
      return ls::Metrics{valid.size(), {{"loss", Mean(Predict(world, valid, averaged)).item()}}};
    };

    ls::Trainer trainer(
        world, model,
        {.optimizer = {.kind = ls::OptimizerKind::kSgd, .learning_rate = 0.1},
         .groups = {{"items.*",
                     {.kind = ls::OptimizerKind::kAdagrad, .learning_rate = 0.3, .epsilon = 1e-3}}},
         .freeze = {"projection.*"},
         .batch_size = 64,
         .epochs = 200,
         .output = "runs/towers",
         .checkpoint_every = 50,
         .replay = true});
    double best = INFINITY;
    trainer.AddState("best", &best);
    trainer.AddState("average", average);
    for (const ls::Batch& batch : trainer.Batches(train)) {
      const ls::StepResult step = trainer.Step(batch, towers);
      AverageInto(average, model, 0.9);
      if (!step.ends_epoch) continue;
      const double loss = trainer.Validate(validate).values.at("loss");
      if (loss < best) trainer.SaveModel(average);
      if (loss > best - 0.005) trainer.Stop();
      best = std::min(best, loss);
    }
    world.Print(absl::StrCat(R"({"loss":)", best, "}"));
  });
}
