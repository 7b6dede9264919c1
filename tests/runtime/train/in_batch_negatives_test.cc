#include <cmath>

#include "runtime/data/sampling.h"
#include "tests/support/support.h"

namespace lockstep {
namespace {

TEST(InBatchNegativesTest, AnyNumberOfRanksTrainsWhatTheWholeBatchDoes) {
  const FeatureDataset data(
      {{"user", RandomNormal(RandomKey(1), {34, 3}, 0, 1)}, {"item", NumbersIn({0, 34})}});
  const auto train = [&](const World& world, bool gathers, int64_t steps) {
    const Module model({.device = world.device()});
    const Linear users(model.Child("users"), 3, 4);
    const Embedding items(model.Child("items"), 34, 4);
    const auto loss = [&](const Batch& batch) {
      const Tensor mine = items(batch.features["item"]);
      const auto [all, own] =
          gathers ? batch.AllGather(mine)
                  : GatheredRows{mine, Arange(mine.size(0), {DType::kInt64, mine.device()})};
      return CrossEntropy(MatMul(users(batch.features["user"]), Transpose(all)), own);
    };
    const TrainResult result =
        Train(world, model, data, loss,
              {.optimizer = {.kind = OptimizerKind::kSgd, .learning_rate = 0.1},
               .batch_size = 16,
               .max_steps = steps,
               .show_progress = false,
               .replay = true});
    return std::pair(result.train_loss.value_or(NAN),
                     Concatenate({Transpose(users.weight), items.weight}));
  };
  const auto [loss, weights] = train(TestWorld(), /*gathers=*/true, 60);
  const auto [expected_loss, expected] = train(LoneWorld(), /*gathers=*/false, 60);
  EXPECT_NEAR(loss, expected_loss, 1e-5);
  EXPECT_LT(LargestDifference(weights, expected), 1e-5);
  EXPECT_GT(LargestDifference(weights, train(LoneWorld(), /*gathers=*/false, 0).second), 0.01);
}

}  // namespace
}  // namespace lockstep
