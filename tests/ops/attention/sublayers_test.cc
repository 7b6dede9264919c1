// The operators that a transformer has around its attention.

#include "ops/linalg/sublayers.h"

#include "ops/device/allocator.h"
#include "ops/norm/residual_branch.h"
#include "tests/support/operator_cases.h"

namespace lockstep {
namespace {

using testing::HasSubstr;

LOCKSTEP_OPERATOR_CASES(
    Sublayers,
    {"LayerNormalize", kCapturable,
     [](const Inputs& in) { return LayerNormalize(in[0], in[1], in[2]); }},
    {"LayerNormalizeWithNoBias", kCapturable,
     [](const Inputs& in) { return LayerNormalize(in[0], in[1], {}, 0.1); }},
    {"RmsNormalize", kCapturable, [](const Inputs& in) { return RmsNormalize(in[0], in[1]); }},
    {"LinearCrossEntropy", kCapturable,
     [](const Inputs& in) { return LinearCrossEntropy(in[0], in[1], {}, in[2]); }},
    {"LinearCrossEntropyWithBiasAndIgnoredLabel", kCapturable,
     [](const Inputs& in) {
       return LinearCrossEntropy(in[0], in[1], in[3], in[2], {.ignored_label = 1});
     }},
    {"Project", kCapturable,
     [](const Inputs& in) { return internal::Project({in[0]}, {in[1], in[2], true}, in[3]); }},
    {"FeedForward", kCapturable,
     [](const Inputs& in) {
       return internal::FeedForward({in[0]}, {in[1], in[2]}, {in[3], in[4]}, true);
     }},
    {"FeedForwardInABranch", kCapturable,
     [](const Inputs& in) {
       const auto [normalized, residual] = internal::NormalizeBranch(in[0], in[1], in[2], 1e-5);
       return FeedForward(normalized, {in[3], in[4], true}, {in[5], in[6], true}, false, residual);
     }},
    {"Recompute", kCapturable, [](const Inputs& in) {
       const auto layer = [weight = in[1]](const Tensor& x) { return MatMul(Tanh(x), weight); };
       return Recompute([=](const Tensor& x) { return Recompute(layer, layer(x)) + x; }, in[0]);
     }});

Tensor RandomLeaf(uint64_t seed, const Shape& shape) {
  return RandomNormal(RandomKey(seed), shape, 0, 1, {DType::kFloat64, TestDevice()})
      .RequireGradient();
}

// The result of `apply`, and the gradients of its sum, as one vector.
Tensor WithGradients(const Inputs& leaves, const std::function<Tensor()>& apply) {
  Tape tape;
  const Tensor result = apply();
  tape.Backward(result);
  std::vector<Tensor> parts = {Reshape(result.Detach(), {-1})};
  for (const Tensor& leaf : leaves) {
    parts.push_back(Reshape(leaf.gradient(), {-1}));
    leaf.ClearGradient();
  }
  return Concatenate(parts);
}

TEST(SublayersTest, ManyBlocksOfRowsGiveWhatThePlainOperatorsDo) {
  if (TestDevice() != Device::kCpu) GTEST_SKIP() << "a GPU's blocks are too large for a test";
  const Inputs in = {RandomLeaf(1, {1100, 3}), RandomLeaf(2, {4000, 3}), RandomLeaf(3, {4000}),
                     RandomLeaf(4, {3, 4000}), RandomLeaf(5, {3})};
  const auto gap = [&](const std::function<Tensor()>& fused, const std::function<Tensor()>& plain) {
    return LargestDifference(WithGradients(in, fused), WithGradients(in, plain));
  };
  EXPECT_LT(
      gap(
          [&] {
            return internal::FeedForward({in[0]}, {in[1], in[2]}, {in[3], in[4]}, true, in[0]);
          },
          [&] { return Affine(ExactGelu(Affine(in[0], in[1], in[2])), in[3], in[4]) + in[0]; }),
      1e-9);
  const Tensor labels = Arange(1100) % 7;
  // A factor of 1 is the gradient that the forward pass assumes.
  for (const double factor : {1, 2}) {
    EXPECT_LT(gap([&] { return factor * LinearCrossEntropy(in[0], in[1], in[2], labels, {3}); },
                  [&] { return factor * CrossEntropy(Affine(in[0], in[1], in[2]), labels, {3}); }),
              1e-9);
  }
}

TEST(SublayersTest, ANormIsRightFarFromZeroAndOnAConstantRow) {
  const Tensor ones = Floats({1, 1});
  EXPECT_THAT(Values(LayerNormalize(Floats({1e6, 1e6 + 2, 5, 5}, {2, 2}), ones, {}, 1e-12)),
              testing::ElementsAre(-1, 1, 0, 0));
  EXPECT_THAT(ErrorOf([&] { RmsNormalize(Floats({1, 2, 3}), ones); }),
              HasSubstr("RmsNormalize: input [3], weight [2]"));
}

TEST(SublayersTest, ABadLabelIsNamed) {
  const Tensor x = Floats({1, 2}, {2, 1});
  EXPECT_THAT(ErrorOf([&] { Values(LinearCrossEntropy(x, x, {}, Ids({0, -1}))); }),
              HasSubstr("LinearCrossEntropy: label -1"));
  EXPECT_THAT(ErrorOf([&] { LinearCrossEntropy(x, x, {}, Ids({0})); }),
              HasSubstr("labels [1] are not"));
}

TEST(RecomputeTest, KeepsNoActivationAndGivesTheSameBitsWithDropout) {
  const Inputs in = {RandomLeaf(1, {64, 32}), RandomLeaf(2, {32, 32})};
  const Noise noise{RandomKey(1), Arange(64, {DType::kInt64, TestDevice()})};
  const auto deep = [weight = in[1], noise](Tensor x) {
    for (int i = 0; i < 8; ++i) x = Dropout(Tanh(MatMul(x, weight)), 0.2, noise.Fork(i));
    return x;
  };
  EXPECT_TRUE(SameBits(WithGradients(in, [&] { return deep(in[0]); }),
                       WithGradients(in, [&] { return Recompute(deep, in[0]); })));
  Tape tape;
  const size_t before = StatisticsOfPool(TestDevice()).bytes_in_use;
  const Tensor result = Recompute(deep, in[0]);
  EXPECT_LT(StatisticsOfPool(TestDevice()).bytes_in_use - before, 2 * result.byte_size());
}

// The reducer sends a gradient as soon as it is told of it.
TEST(RecomputeTest, ALeafIsReportedOnceAndOnlyWhenItsGradientIsWhole) {
  const Tensor weight = Floats({2}).RequireGradient();
  const auto scale = [weight](const Tensor& x) { return x * weight; };
  Tape tape;
  std::vector<double> reported;
  tape.Backward(scale(Recompute(scale, Recompute(scale, Floats({1})))),
                [&](const auto& /*slot*/) { reported.push_back(weight.gradient().item()); });
  EXPECT_THAT(reported, testing::ElementsAre(12));
}

}  // namespace
}  // namespace lockstep
