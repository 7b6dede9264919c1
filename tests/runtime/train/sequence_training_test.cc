#include <numeric>

#include "tests/support/support.h"

namespace lockstep {
namespace {

TEST(SequenceTrainingTest, RanksGetEqualTokensAndLossesAreMeansOverTokens) {
  std::vector<int64_t> lengths(23, 2);
  lengths[0] = 11;
  const Ragged ids(Tensor::Zeros({55}, {DType::kInt64}), Tensor::FromVector(lengths));
  const Module model({.device = TestDevice()});
  const Embedding table(model, 1, 1, /*deviation=*/0);
  int64_t tokens = 0;
  const auto losses = [&](const Batch& batch) {
    tokens = batch.inputs.size(0);
    return table(batch.inputs);
  };
  Train(TestWorld(), model, SequenceDataset(ids, ids), losses,
        {.optimizer = {.kind = OptimizerKind::kSgd, .learning_rate = 1},
         .show_progress = false,
         .replay = true});
  EXPECT_NEAR(static_cast<double>(tokens), 55.0 / Ranks(), 2);
  EXPECT_NEAR(table.weight.item(), -1, 1e-6);
}

TEST(SequenceTrainingTest, RanksThatLoopDifferentNumbersOfTimesTrainTheModelOfOneRank) {
  const auto train = [](const World& world) {
    const Module model({.device = world.device()});
    const Linear layer(model.Child("layer"), 1, 1);
    const Tensor offset = model.Zeros("offset", {1});
    // A sample loops as often as its value. Unshuffled, rank 0's samples never do.
    const auto losses = [&](const Batch& batch) {
      const auto body = [&](const LoopState& s) {
        const Tensor running = s[0] < batch.inputs;
        return LoopStep{{s[0] + 1, s[1] + running * Tanh(layer(s[1]))}};
      };
      const LoopResult loop =
          WhileLoop([&](const LoopState& s) { return s[0] < Max(batch.inputs, 0); }, body,
                    {ScalarLike(offset, 0), batch.inputs + offset}, 10);
      return Square(loop.state[1] - 1);
    };
    Train(world, model, TensorDataset(Tensor::FromVector<float>({0, 0, 3, 1}, {4, 1}), {}), losses,
          {.optimizer = {.kind = OptimizerKind::kSgd, .learning_rate = 0.02},
           .max_steps = 50,
           .shuffle = false,
           .show_progress = false,
           .replay = true});
    return Concatenate({layer.weight.View({1}), layer.bias, offset});
  };
  const Tensor alone = train(LoneWorld());
  EXPECT_LT(LargestDifference(train(TestWorld()), alone), 1e-5);
  EXPECT_GT(std::abs(Values(alone).back()), 0.01);
}

}  // namespace
}  // namespace lockstep
