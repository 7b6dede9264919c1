// Losses, softmaxes and norms of float32 values far from zero, against plain float64 formulas.

#include <algorithm>
#include <cmath>
#include <optional>

#include "tests/support/support.h"

namespace lockstep {
namespace {

using Numbers = std::vector<double>;

constexpr double kOffsets[] = {0, 1e3, -1e6, 1e8, 1e15, 1e30, -1e30};

// Noise that is a few steps of float32 wide at the least, so that large offsets leave some of it.
Tensor NoiseAbout(double offset, const Shape& shape) {
  const double deviation = std::max(1.0, std::abs(offset) * 2e-7);
  return Cast(RandomNormal(RandomKey(7), shape, offset, deviation, {DType::kFloat64}),
              DType::kFloat32)
      .To(TestDevice());
}

void ExpectNear(const Tensor& actual, const Numbers& expected, double tolerance = 5e-6) {
  const Numbers got = Values(actual);
  ASSERT_EQ(got.size(), expected.size());
  for (size_t i = 0; i < got.size(); ++i) {
    if (got[i] == expected[i]) continue;
    ASSERT_NEAR(got[i], expected[i], tolerance * (1 + std::abs(expected[i]))) << "element " << i;
  }
}

// The result of `apply`, and the gradient by x of its sum, or of its element `only`.
std::pair<Tensor, Tensor> WithGradient(const Tensor& x,
                                       const std::function<Tensor(const Tensor&)>& apply,
                                       std::optional<int64_t> only = std::nullopt) {
  const Tensor leaf = x.Detach().RequireGradient();
  Tape tape;
  const Tensor y = apply(leaf);
  tape.Backward(only.has_value() ? y.View({}, *only) : y);
  return {y, leaf.gradient()};
}

void ExpectSoftmaxesOf(const Tensor& logits) {
  constexpr int64_t kLabel = 1;
  const Numbers x = Values(logits);
  const double largest = std::ranges::max(x);
  double sum = 0;
  for (const double value : x) sum += std::exp(value - largest);
  Numbers logs, softmax, by_label, of_softmax;
  for (const double value : x) {
    logs.push_back(value - largest - std::log(sum));
    softmax.push_back(std::exp(logs.back()));
    by_label.push_back(softmax.back() - (logs.size() == kLabel + 1 ? 1 : 0));
  }
  for (const double slope : by_label) of_softmax.push_back(-softmax[kLabel] * slope);

  const auto cross_entropy =
      WithGradient(logits, [](const Tensor& in) { return CrossEntropy(in, Ids({kLabel})); });
  ExpectNear(cross_entropy.first, {-logs[kLabel]});
  ExpectNear(cross_entropy.second, by_label);
  const auto log_softmax =
      WithGradient(logits, [](const Tensor& in) { return LogSoftmax(in); }, kLabel);
  ExpectNear(log_softmax.first, logs);
  ExpectNear(-log_softmax.second, by_label);
  const auto plain = WithGradient(logits, [](const Tensor& in) { return Softmax(in); }, kLabel);
  ExpectNear(plain.first, softmax);
  ExpectNear(plain.second, of_softmax);
  const auto log_sum = WithGradient(logits, [](const Tensor& in) { return LogSumExp(in); });
  ExpectNear(log_sum.first, {largest + std::log(sum)});
  ExpectNear(log_sum.second, softmax);
}

TEST(ExtremesTest, SoftmaxesAndCrossEntropyAtAnyOffsetAndUnderMasks) {
  for (const int64_t classes : {2, 37, 700}) {
    for (const double offset : kOffsets) {
      SCOPED_TRACE(absl::StrCat(classes, " classes about ", offset));
      ForEachCpuSetting([&] {
        ExpectSoftmaxesOf(NoiseAbout(offset, {1, classes}));
        ExpectSoftmaxesOf(Tensor::Full({1, classes}, offset, {.device = TestDevice()}));
        for (const float mask : {-1e9F, -INFINITY}) {
          std::vector<float> masks(classes);
          for (int64_t i = 0; i < classes; i += 2) masks[i] = mask;
          ExpectSoftmaxesOf(NoiseAbout(offset, {1, classes}) + Floats(masks));
        }
      });
    }
    ExpectSoftmaxesOf(NoiseAbout(0, {1, classes}) - 1e9);
  }
}

TEST(ExtremesTest, BinaryCrossEntropyAtAnyLogit) {
  for (const float size : {0.5F, 30.0F, 1e9F, 1e30F, INFINITY}) {
    for (const float logit : {size, -size}) {
      for (const float target : {0.0F, 0.25F, 1.0F}) {
        SCOPED_TRACE(absl::StrCat("logit ", logit, ", target ", target));
        const double wrong = logit > 0 ? 1 - target : target;
        const double loss = (wrong == 0 ? 0 : wrong * size) + std::log1p(std::exp(-double{size}));
        ForEachCpuSetting([&] {
          const auto [value, slope] = WithGradient(Floats({logit, logit}), [&](const Tensor& in) {
            return BinaryCrossEntropyWithLogits(in, Floats({target, target}));
          });
          ExpectNear(value, Numbers(2, loss));
          ExpectNear(slope, Numbers(2, 1 / (1 + std::exp(-double{logit})) - target));
        });
      }
    }
  }
}

TEST(ExtremesTest, RegressionLossesAtAnyOffset) {
  for (const double offset : kOffsets) {
    const Tensor both = NoiseAbout(offset, {2, 9});
    const Tensor guesses = both.View({9});
    const Tensor targets = both.View({9}, 9);
    Numbers squared, absolute, huber, huber_slopes;
    for (int i = 0; i < 9; ++i) {
      const double error = Values(guesses)[i] - Values(targets)[i];
      squared.push_back(static_cast<float>(error * error));
      absolute.push_back(std::abs(error));
      huber.push_back(std::abs(error) <= 1 ? error * error / 2 : std::abs(error) - 0.5);
      huber_slopes.push_back(std::clamp(error, -1.0, 1.0));
    }
    SCOPED_TRACE(offset);
    ExpectNear(SquaredError(guesses, targets), squared);
    ExpectNear(AbsoluteError(guesses, targets), absolute);
    const auto [value, slope] =
        WithGradient(guesses, [&](const Tensor& in) { return HuberLoss(in, targets); });
    ExpectNear(value, huber);
    ExpectNear(slope, huber_slopes);
  }
}

void ExpectBatchNormOf(const Tensor& column) {
  const Numbers x = Values(column);
  const auto count = static_cast<double>(x.size());
  // Differences of neighbouring values are exact.
  double shift = 0;
  for (const double value : x) shift += (value - x[0]) / count;
  double variance = 0;
  for (const double value : x) variance += std::pow(value - x[0] - shift, 2) / count;
  const double deviation = std::sqrt(variance + 1e-5);
  Numbers y, slopes;
  for (const double value : x) y.push_back((value - x[0] - shift) / deviation);
  for (const double value : y)
    slopes.push_back((slopes.empty() ? 1 : 0) - (1 + value * y[0]) / count);

  const auto full = [&](double value) { return Tensor::Full({1}, value, column.options()); };
  const BatchNormWeights weights{full(1), full(0), full(0), full(1)};
  const auto [normalized, gradient] = WithGradient(
      column, [&](const Tensor& in) { return BatchNormalize(in, weights, {.training = true}); }, 0);
  ExpectNear(normalized, y, 2e-5);
  ExpectNear(Cast(gradient, DType::kFloat64) * deviation, slopes, 2e-5);
  EXPECT_TRUE(std::isfinite(weights.running_var.item()));
}

TEST(ExtremesTest, BatchNormAtAnyOffset) {
  for (const double offset : kOffsets) {
    SCOPED_TRACE(offset);
    ExpectBatchNormOf(NoiseAbout(offset, {1001, 1}));
    ExpectBatchNormOf(Tensor::Full({1001, 1}, offset, {.device = TestDevice()}));
  }
  ExpectBatchNormOf(
      RandomNormal(RandomKey(1), {1001, 1}, 1e10, 1, {DType::kFloat64}).To(TestDevice()));
}

TEST(ExtremesTest, AnIgnoredLabelHasNoLossAndNoGradientEvenIfItsRowIsMasked) {
  const Tensor logits = Floats({0, 0, -INFINITY, -INFINITY, 1, 2}, {3, 2});
  for (const int64_t ignored : {-100, 0}) {
    const auto [losses, gradient] = WithGradient(logits, [&](const Tensor& in) {
      return CrossEntropy(in, Ids({1, ignored, ignored}), {.ignored_label = ignored});
    });
    ExpectNear(losses, {std::log(2), 0, 0});
    ExpectNear(gradient, {0.5, -0.5, 0, 0, 0, 0});
  }
  EXPECT_EQ(
      ErrorOf([&] { Values(CrossEntropy(logits, Ids({1, -1, 0}), {.ignored_label = -100})); }),
      "CrossEntropy: label -1 is outside [0, 2)");
}

}  // namespace
}  // namespace lockstep
