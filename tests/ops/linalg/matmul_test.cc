#include "ops/device/precision_scope.h"
#include "tests/support/operator_cases.h"

namespace lockstep {
namespace {

using testing::Each;
using testing::HasSubstr;

LOCKSTEP_OPERATOR_CASES(
    Linalg, {"MatMul", kCapturable, [](const Inputs& in) { return MatMul(in[0], in[1]); }},
    {"MatMulStacked", kCapturable, [](const Inputs& in) { return MatMul(in[0], in[1]); }},
    {"MatMulShared", kCapturable, [](const Inputs& in) { return MatMul(in[0], in[1]); }},
    {"MatMulBroadcast", kCapturable, [](const Inputs& in) { return MatMul(in[0], in[1]); }},
    {"MatMulMatrixByStack", kCapturable, [](const Inputs& in) { return MatMul(in[0], in[1]); }},
    {"MatMulVectorByStack", kCapturable, [](const Inputs& in) { return MatMul(in[0], in[1]); }},
    {"MatMulStackByVector", kCapturable, [](const Inputs& in) { return MatMul(in[0], in[1]); }},
    {"MatMulVectors", kCapturable, [](const Inputs& in) { return MatMul(in[0], in[1]); }},
    {"AffineWithoutBias", kCapturable, [](const Inputs& in) { return Affine(in[0], in[1]); }},
    {"AffineReluWithoutBias", kCapturable,
     [](const Inputs& in) { return AffineRelu(in[0], in[1]); }},
    {"Affine", kCapturable, [](const Inputs& in) { return Affine(in[0], in[1], in[2]); }},
    {"AffineRelu", kCapturable, [](const Inputs& in) { return AffineRelu(in[0], in[1], in[2]); }},
    {"AffineStacked", kCapturable, [](const Inputs& in) { return Affine(in[0], in[1], in[2]); }});

TEST(AffineTest, EqualsItsUnfusedComposition) {
  const auto draw = [](int seed, const Shape& shape) {
    return RandomNormal(RandomKey(seed), shape, 0, 1, {.device = TestDevice()});
  };
  const Inputs in = {draw(1, {300, 70}), draw(2, {33, 70}), draw(3, {33})};
  const auto output_and_gradients = [&](bool fused) {
    for (const Tensor& input : in) input.RequireGradient();
    Tape tape;
    const Tensor sums =
        fused ? Affine(in[0], in[1], in[2]) : MatMul(in[0], Transpose(in[1])) + in[2];
    const Tensor y = sums + (fused ? AffineRelu(in[0], in[1], in[2]) : Relu(sums));
    tape.Backward(y * draw(4, y.shape()));
    return Inputs{y, in[0].gradient(), in[1].gradient(), in[2].gradient()};
  };
  const Inputs fused = output_and_gradients(true);
  const Inputs unfused = output_and_gradients(false);
  for (size_t i = 0; i < fused.size(); ++i)
    EXPECT_LT(LargestDifference(fused[i], unfused[i]), 1e-4) << i;
}

TEST(AffineTest, ACsrWeightNeedsNoBias) {
  EXPECT_THAT(Values(Affine(Floats({1, 2}), ToCsr(Floats({0, 3, -4, 0}, {2, 2})))),
              testing::ElementsAre(6, -4));
}

TEST(MatMulTest, ACsrMatrixTakesAVectorOnEitherSide) {
  const Tensor csr = ToCsr(Floats({1, 0, 2, 0, 0, -3}, {2, 3}));
  const Tensor vector = Floats({4, 5, 6}).RequireGradient();
  Tape tape;
  const Tensor product = MatMul(csr, vector);
  tape.Backward(product);
  EXPECT_EQ(product.shape(), Shape{2});
  EXPECT_THAT(Values(product), testing::ElementsAre(16, -18));
  EXPECT_THAT(Values(vector.gradient()), testing::ElementsAre(1, 0, -1));
  EXPECT_THAT(Values(MatMul(Floats({1, 2}), csr)), testing::ElementsAre(1, 0, -4));
  EXPECT_EQ(ErrorOf([&] { MatMul(csr, Floats({1, 2})); }),
            "MatMul: cannot multiply shapes [2, 3] and [2]");
}

TEST(MatMulTest, NoRowsGiveAZeroGradient) {
  const Tensor weight = Floats({1, 2, 3, 4}, {2, 2}).RequireGradient();
  Tape tape;
  tape.Backward(MatMul(Floats({}, {0, 2}), weight));
  EXPECT_THAT(Values(weight.gradient()), Each(0));
}

TEST(MatMulTest, ErrorsNameTheShapes) {
  const Tensor x = Floats({1, 2, 3, 4, 5, 6}, {2, 3});
  EXPECT_EQ(ErrorOf([&] { MatMul(x, x); }), "MatMul: cannot multiply shapes [2, 3] and [2, 3]");
  EXPECT_THAT(ErrorOf([&] { Affine(x, x, Floats({1})); }), HasSubstr("weight [2, 3] and bias [1]"));
  EXPECT_THAT(ErrorOf([&] { Affine(x, Transpose(x)); }),
              HasSubstr("weight [3, 2] and bias (none)"));
  EXPECT_EQ(ErrorOf([&] { MatMul(Reshape(x, {2, 3, 1}), Reshape(x, {3, 1, 2})); }),
            "MatMul: cannot multiply shapes [2, 3, 1] and [3, 1, 2]");
}

TEST(MatMulTest, ACpuRoundsItsOperandsToThePrecisionAndSumsInFloat32) {
  const Tensor row = Tensor::FromVector<float>({1 + 0x1p-10F + 0x1p-12F, 0x1p-20F}, {1, 2});
  const auto product = [&](Precision precision) {
    const internal::PrecisionScope scope(precision);
    return MatMul(row, Tensor::Full({2, 1}, 1)).item() - 1 - 0x1p-20;
  };
  EXPECT_EQ(product(Precision::kFloat32), 0x1p-10 + 0x1p-12);
  EXPECT_EQ(product(Precision::kTf32), 0x1p-10);
  EXPECT_EQ(product(Precision::kBfloat16), 0);
}

// Small whole numbers make every sum exact. Backward's products take the two other transpositions.
TEST(MatMulTest, LargeProductsAreExactAtTheEdgesOfTheirBlocks) {
  for (const Shape& sizes : {Shape{193, 263, 197}, {290, 192, 531}}) {
    const auto results = [&](DType dtype) {
      const auto draw = [&](uint64_t seed, const Shape& shape) {
        return Cast(Cast(RandomUniform(RandomKey(seed), shape, -9, 9), DType::kInt32), dtype)
            .To(TestDevice());
      };
      const Tensor x = draw(1, {sizes[0], sizes[1]}).RequireGradient();
      const Tensor weight = draw(2, {sizes[2], sizes[1]}).RequireGradient();
      Tape tape;
      const Tensor y = Affine(x, weight);
      tape.Backward(y * draw(3, y.shape()));
      return Values(Concatenate({Reshape(y.Detach(), {-1}), Reshape(x.gradient(), {-1}),
                                 Reshape(weight.gradient(), {-1})}));
    };
    const std::vector<double> exact = results(DType::kFloat64);
    ForEachCpuSetting([&] { EXPECT_TRUE(results(DType::kFloat32) == exact) << sizes.ToString(); });
  }
}

}  // namespace
}  // namespace lockstep
