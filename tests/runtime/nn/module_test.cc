#include "tests/support/support.h"

namespace lockstep {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::vector<std::string> NamesAndShapes(const Module& module) {
  std::vector<std::string> names;
  for (const auto& [name, tensor] : module.parameters())
    names.push_back(absl::StrCat(name, tensor.shape()));
  return names;
}

TEST(ModuleTest, NamesParametersAsPyTorchDoes) {
  const Module model({.device = TestDevice()});
  const Embedding embedding(model.Child("embedding"), 10, 4);
  const Mlp tower(model.Child("tower"), {4, 3, 1});
  EXPECT_THAT(NamesAndShapes(model),
              ElementsAre("embedding.weight[10, 4]", "tower.0.weight[3, 4]", "tower.0.bias[3]",
                          "tower.2.weight[1, 3]", "tower.2.bias[1]"));
  EXPECT_THAT(NamesAndShapes(model.Child("tower").Child("2")),
              ElementsAre("weight[1, 3]", "bias[1]"));
  EXPECT_EQ(tower(embedding(Ids({1, 9}))).shape(), (Shape{2, 1}));
  EXPECT_THAT(ErrorOf([&] { model.Zeros("tower.0.bias", {1}); }),
              HasSubstr("already has a parameter"));
}

TEST(ModuleTest, ALinearLayerMayHaveNoBias) {
  const Module model({.device = TestDevice()});
  const Linear linear(model, 2, 3, {.bias = false});
  EXPECT_THAT(NamesAndShapes(model), ElementsAre("weight[3, 2]"));
  linear.weight.Detach().CopyFrom(Floats({1, 2, 3, 4, 5, 6}, {3, 2}));
  Tape tape;
  const Tensor y = linear(Floats({1, -2}, {1, 2}));
  tape.Backward(y);
  EXPECT_THAT(Values(y), ElementsAre(-3, -5, -7));
  EXPECT_THAT(Values(linear.weight.gradient()), ElementsAre(1, -2, 1, -2, 1, -2));
}

TEST(ModuleTest, InitialValuesDependOnTheSeedAndNameAlone) {
  const Module first({.seed = 4});
  const Module second({.seed = 4});
  const Tensor other = second.Normal("other", {50}, 1);
  const Tensor weight = first.Normal("weight", {50}, 1);
  EXPECT_TRUE(SameBits(weight, second.Normal("weight", {50}, 1)));
  EXPECT_FALSE(SameBits(weight, other));
  EXPECT_FALSE(SameBits(weight, Module({.seed = 5}).Normal("weight", {50}, 1)));
}

TEST(ModuleTest, AGivenValueIsCopiedInTheModulesType) {
  const Tensor parameter =
      Module({TestDevice(), DType::kFloat64}).Parameter("p", Tensor::FromVector<float>({1, 2}));
  EXPECT_THAT(parameter.ToVector<double>(), ElementsAre(1, 2));
  EXPECT_TRUE(parameter.requires_gradient());
}

}  // namespace
}  // namespace lockstep
