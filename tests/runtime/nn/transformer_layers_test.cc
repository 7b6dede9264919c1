#include "tests/support/support.h"

namespace lockstep {
namespace {

using testing::HasSubstr;

TEST(TransformerLayersTest, TakePyTorchsWeightsByNameAndGiveItsOutputs) {
  const Module model({.device = TestDevice(), .dtype = DType::kFloat64});
  const TransformerEncoderLayer post(model.Child("post"),
                                     {.width = 8, .heads = 2, .feed_forward = 12});
  const TransformerEncoderLayer pre(
      model.Child("pre"),
      {.width = 8, .heads = 4, .causal = true, .norm_first = true, .activation = ExactGelu});
  const MultiheadAttention cross(model.Child("cross"), {.width = 8, .heads = 2});
  const RmsNorm rms(model.Child("rms"), 8);
  const auto golden = [](const std::string& name) {
    return Golden("attention").at("layers/" + name).To(TestDevice());
  };
  for (const auto& [name, weight] : model.state()) weight.CopyFrom(golden(name));

  const Ragged x(golden("x"), Ids({2, 0, 1, 3}));
  const Ragged memory(golden("memory"), Ids({2, 0, 4, 1}));
  for (const auto& [name, output] :
       {std::pair("post", post(x)), {"pre", pre(x)}, {"cross", cross(x, memory)}, {"rms", rms(x)}})
    EXPECT_LT(LargestDifference(output.values(), golden(name)), 1e-12) << name;
}

TEST(TransformerLayersTest, PositionsStartAgainInEachSequenceAndTooManyAreRefused) {
  const PositionEmbedding positions(Module({.device = TestDevice()}), 3, 1);
  positions.weight.CopyFrom(Floats({10, 20, 30}, {3, 1}));
  const Tensor x = Floats({1, 2, 3, 4}, {4, 1});
  EXPECT_THAT(Values(positions({x, Ids({1, 0, 3})}).values()),
              testing::ElementsAre(11, 12, 23, 34));
  EXPECT_THAT(ErrorOf([&] { positions({x, Ids({4})}); }),
              HasSubstr("a sequence has 4 tokens, and the model has 3 positions"));
}

TEST(TransformerLayersTest, AGptsCacheDrawsWhatWholePassesDoAlsoPastItsPositions) {
  const Module model({.device = TestDevice()});
  const Gpt gpt(model, {.vocabulary = 30, .positions = 8, .layers = 2, .width = 8, .heads = 2});
  for (const auto& [name, weight] : model.state())
    weight.CopyFrom(RandomNormal(RandomKey(1).Fork(name), weight.shape(), 0, 1));
  const TokenSampling sampling{.length = 15, .temperature = 3};
  std::vector<int64_t> seen = {3, 1, 4};
  std::vector<int64_t> expected;
  for (int64_t step = 0; step < sampling.length; ++step) {
    if (seen.size() > 8) seen.erase(seen.begin(), seen.end() - 4);
    const int64_t count = std::ssize(seen);
    const Tensor last = Slice(gpt({Ids(seen), Ids({count})}).values(), 0, count - 1, count);
    seen.push_back(expected.emplace_back(DrawToken(gpt.Logits(last), sampling, step).item()));
  }
  EXPECT_EQ(gpt.Generate({3, 1, 4}, sampling), expected);
  expected.erase(std::ranges::find(expected, expected[5]), expected.end());
  EXPECT_EQ(gpt.Generate({3, 1, 4}, sampling, gpt.Generate({3, 1, 4}, sampling)[5]), expected);
}

}  // namespace
}  // namespace lockstep
