#include <cmath>
#include <random>

#include "tests/support/operator_cases.h"

namespace lockstep {
namespace {

using testing::DoubleNear;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsNan;

BatchNormWeights NewStatistics(const Tensor& weight, const Tensor& bias) {
  return {weight, bias, Tensor::Zeros(weight.shape(), weight.options()),
          Tensor::Full(weight.shape(), 1, weight.options()),
          Tensor::Zeros({}, {DType::kInt64, weight.device()})};
}

Tensor ByTheBatch(const Inputs& in) {
  return BatchNormalize(in[0], NewStatistics(in[1], in[2]), {.training = true});
}

LOCKSTEP_OPERATOR_CASES(
    Conv,
    {"Convolve", kCapturable,
     [](const Inputs& in) { return Convolve(in[0], in[1], {.padding = 1}); }},
    {"ConvolveStrided", kCapturable,
     [](const Inputs& in) { return Convolve(in[0], in[1], {2, 1}); }},
    {"ConvolvePointwise", kCapturable,
     [](const Inputs& in) { return Convolve(in[0], in[1], {.stride = 2}); }},
    {"MaxPool", kCapturable, [](const Inputs& in) { return MaxPool(in[0], 3, {2, 1}); }},
    {"AveragePool", kCapturable, [](const Inputs& in) { return AveragePool(in[0], 3, {2, 1}); }},
    {"BatchNormalize", kCapturable, ByTheBatch},
    {"BatchNormalizeManyRows", kCapturable, ByTheBatch},
    {"BatchNormalizeThenAddAndRelu", kCapturable,
     [](const Inputs& in) {
       return BatchNormalize(in[0], NewStatistics(in[1], in[2]),
                             {.training = true, .residual = in[3], .relu = true});
     }},
    {"BatchNormalizeByRunningStatistics", kCapturable,
     [](const Inputs& in) { return BatchNormalize(in[0], {in[1], in[2], in[3], in[4]}); }});

// The output, and both gradients of its sum of squares.
Inputs Convolved(const Tensor& x, const Tensor& weight, Sliding sliding, DType dtype) {
  const Inputs leaves = {Cast(x, dtype).Clone().RequireGradient(),
                         Cast(weight, dtype).Clone().RequireGradient()};
  Tape tape;
  const Tensor y = Convolve(leaves[0], leaves[1], sliding);
  tape.Backward(Square(y));
  return {y, leaves[0].gradient(), leaves[1].gradient()};
}

void ExpectPlainLoopsAndTheSameBitsTwice(const Shape& images, const Shape& filters,
                                         Sliding sliding) {
  SCOPED_TRACE(absl::StrCat(images, filters, " ", sliding.stride, " ", sliding.padding));
  const Tensor x = RandomNormal(RandomKey(1), images, 0, 1, {.device = TestDevice()});
  const Tensor weight = RandomNormal(RandomKey(2), filters, 0, 0.1, x.options());
  const Inputs exact = Convolved(x, weight, sliding, DType::kFloat64);
  const Inputs first = Convolved(x, weight, sliding, DType::kFloat32);
  const Inputs again = Convolved(x, weight, sliding, DType::kFloat32);
  for (size_t i = 0; i < exact.size(); ++i) {
    EXPECT_LT(LargestDifference(first[i], exact[i]),
              1e-5 * (1 + LargestDifference(exact[i], exact[i] * 0)));
    EXPECT_TRUE(SameBits(first[i], again[i]));
  }
}

TEST(ConvolveTest, TheLibraryAgreesWithPlainLoopsAndRepeatsItsBits) {
  std::mt19937 random(5);
  const auto from = [&](int64_t least, int64_t most) {
    return least + static_cast<int64_t>(random() % (most - least + 1));
  };
  for (int trial = 0; trial < 24; ++trial) {
    const Shape images{from(1, 5), from(5, 9), from(5, 9), from(1, 20)};
    const Shape filters{from(1, 20), images[3], from(1, 5), from(1, 5)};
    ExpectPlainLoopsAndTheSameBitsTwice(images, filters, {from(1, 3), from(0, 3)});
  }
}

// A ResNet's shortcuts. Libraries have kernels of their own for them, which random sizes miss.
TEST(ConvolveTest, StridedPointwiseFiltersAreRightOnAnyNumberOfChannels) {
  for (int64_t channels = 1; channels <= 17; ++channels) {
    for (const int64_t stride : {2, 3})
      ExpectPlainLoopsAndTheSameBitsTwice({6, 24, 24, channels}, {5, channels, 1, 1}, {stride, 0});
  }
}

TEST(ConvolveTest, NoImagesGiveAWeightGradientOfZero) {
  const TensorOptions like{.device = TestDevice()};
  const Inputs results = Convolved(Tensor::Zeros({0, 4, 4, 2}, like),
                                   Tensor::Full({3, 2, 3, 3}, 1, like), {}, DType::kFloat32);
  EXPECT_EQ(results[0].shape(), Shape({0, 2, 2, 3}));
  EXPECT_THAT(Values(results[2]), Each(0));
}

TEST(ConvolveTest, WrongSizesAreNamed) {
  const Tensor x = Tensor::Zeros({1, 3, 8, 8});
  EXPECT_THAT(ErrorOf([&] { Convolve(x, Tensor::Zeros({4, 3, 3, 3})); }),
              HasSubstr("are not [batch, height, width, in]"));
  EXPECT_THAT(ErrorOf([&] { Convolve(x, Tensor::Zeros({4, 8, 5, 5})); }),
              HasSubstr("a window of 5 x 5 does not fit"));
  EXPECT_THAT(ErrorOf([&] { MaxPool(x, 2, {.stride = 0}); }),
              HasSubstr("the stride must be from 1"));
  EXPECT_THAT(ErrorOf([&] { AveragePool(x, 2, {.padding = 2}); }), HasSubstr("twice the padding"));
}

TEST(MaxPoolTest, TheFirstOfATieGetsTheGradientAndNanWins) {
  const Tensor x = Floats({1, 3, 3, 2}, {1, 2, 2, 1}).RequireGradient();
  Tape tape;
  tape.Backward(MaxPool(x, 2, {}));
  EXPECT_THAT(Values(x.gradient()), ElementsAre(0, 1, 0, 0));
  EXPECT_THAT(Values(MaxPool(Floats({1, NAN, 3, 2}, x.shape()), 2, {})), ElementsAre(IsNan()));
}

TEST(BatchNormTest, ALargeMeanCostsTheVarianceNoDigits) {
  const BatchNormWeights weights = NewStatistics(Floats({1}), Floats({0}));
  const Tensor x = Floats({99'999, 100'001, 99'999, 100'001}, {4, 1});
  EXPECT_THAT(Values(Abs(BatchNormalize(x, weights, {.training = true}))),
              Each(DoubleNear(1, 1e-5)));
  EXPECT_EQ(weights.running_mean.item(), 10'000);
  EXPECT_NEAR(weights.running_var.item(), 0.9 + 0.1 * 4 / 3, 1e-6);
  EXPECT_EQ(weights.num_batches_tracked.item(), 1);
}

TEST(BatchNormTest, ABatchThatIsNotFiniteLeavesTheRunningStatistics) {
  const BatchNormWeights weights = NewStatistics(Floats({1, 1}), Floats({0, 0}));
  BatchNormalize(Floats({1, NAN, INFINITY, 2}, {2, 2}), weights, {.training = true});
  EXPECT_THAT(Values(weights.running_mean), Each(0));
  EXPECT_THAT(Values(weights.running_var), Each(1));
}

}  // namespace
}  // namespace lockstep
