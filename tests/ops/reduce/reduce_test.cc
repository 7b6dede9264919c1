#include <cmath>

#include "tests/support/operator_cases.h"

namespace lockstep {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

LOCKSTEP_OPERATOR_CASES(
    Reduce, {"Sum", kCapturable, [](const Inputs& in) { return Sum(in[0]); }},
    {"SumFirstAxis", kCapturable, [](const Inputs& in) { return Sum(in[0], 0); }},
    {"SumMiddleAxis", kCapturable, [](const Inputs& in) { return Sum(in[0], 1); }},
    {"SumLastAxis", kCapturable, [](const Inputs& in) { return Sum(in[0], -1); }},
    {"Mean", kCapturable, [](const Inputs& in) { return Mean(in[0]); }},
    {"MeanOfAxis", kCapturable, [](const Inputs& in) { return Mean(in[0], 1); }},
    {"Max", kCapturable, [](const Inputs& in) { return Max(in[0], 1); }},
    {"Min", kCapturable, [](const Inputs& in) { return Min(in[0], -1); }},
    {"LogSumExp", kCapturable, [](const Inputs& in) { return LogSumExp(in[0]); }},
    {"Softmax", kCapturable, [](const Inputs& in) { return Softmax(in[0], 1); }},
    {"LogSoftmax", kCapturable, [](const Inputs& in) { return LogSoftmax(in[0]); }});

TEST(ReduceTest, LongSumsAreAccurateAndHaveTheSameBitsEverywhere) {
  for (const Shape& shape : {Shape{1, 1'000'003, 1}, Shape{3, 5'001, 37}, Shape{7, 4'097, 1}}) {
    const Tensor x = RandomUniform(RandomKey(2), shape, 0, 1);
    const Tensor on_cpu = Sum(x, 1);
    EXPECT_LT(LargestDifference(on_cpu, Sum(Cast(x, DType::kFloat64), 1)),
              3e-7 * static_cast<double>(shape[1]));
    EXPECT_NEAR(Mean(on_cpu).item() / static_cast<double>(shape[1]), 0.5, 0.005);
    ForEachCpuSetting([&] { EXPECT_TRUE(SameBits(Sum(x.To(TestDevice()), 1), on_cpu)); });
  }
}

// Around each number of lanes that may share a row, and each length of a block.
TEST(ReduceTest, EveryElementCountsOnceWhateverTheLength) {
  for (const int64_t length : {1, 2, 3, 15, 17, 32, 33, 512, 513, 1025, 16'384, 16'385, 40'000}) {
    for (const int64_t inner : {1, 3}) {
      const Tensor noise = RandomUniform(RandomKey(length), {2, length, inner}, -100, 100);
      const Tensor whole_numbers = Cast(Cast(noise, DType::kInt32), DType::kFloat32);
      const std::vector<double> values = Values(whole_numbers);
      std::vector<double> sums(2 * inner);
      std::vector<double> largest(2 * inner, -HUGE_VAL);
      for (int64_t i = 0; i < std::ssize(values); ++i) {
        const int64_t place = i / (length * inner) * inner + i % inner;
        sums[place] += values[i];
        largest[place] = std::max(largest[place], values[i]);
      }
      const Tensor on_cpu = Sum(noise, 1);
      ForEachCpuSetting([&] {
        EXPECT_EQ(Values(Sum(whole_numbers.To(TestDevice()), 1)), sums) << length;
        EXPECT_EQ(Values(Max(whole_numbers.To(TestDevice()), 1)), largest) << length;
        EXPECT_TRUE(SameBits(Sum(noise.To(TestDevice()), 1), on_cpu)) << length;
      });
    }
  }
}

TEST(ReduceTest, AnEmptyAxisSumsToZeroAndHasNoMaximum) {
  EXPECT_THAT(Values(Sum(Floats({}, {0, 2}), 0)), ElementsAre(0, 0));
  EXPECT_EQ(Sum(Floats({}, {0, 2}), 1).shape(), Shape{0});
  EXPECT_EQ(Sum(Floats({})).item(), 0);
  EXPECT_THAT(ErrorOf([] { Max(Floats({}), 0); }), HasSubstr("Max: axis 0 of [0] is empty"));
  EXPECT_EQ(ErrorOf([] { Sum(Floats({1}), 1); }), "Sum: shape [1] has no axis 1");
}

TEST(ReduceTest, TiedMaximaShareTheGradientAndTheFirstIsTheArgMax) {
  const Tensor x = Floats({1, 5, 5, 7, 0, 2}, {2, 3}).RequireGradient();
  Tape tape;
  tape.Backward(Max(x, 1));
  EXPECT_THAT(Values(x.gradient()), ElementsAre(0, 0.5, 0.5, 1, 0, 0));
  EXPECT_THAT(Values(ArgMax(x, 1)), ElementsAre(1, 0));
  EXPECT_THAT(Values(ArgMax(x, 0)), ElementsAre(1, 0, 0));
}

TEST(ReduceTest, SoftmaxSurvivesHugeAndMaskedLogits) {
  EXPECT_THAT(Values(Softmax(Floats({1e30F, 1e30F, -INFINITY}))), ElementsAre(0.5, 0.5, 0));
  EXPECT_EQ(LogSumExp(Floats({-INFINITY, -INFINITY})).item(), -INFINITY);
}

}  // namespace
}  // namespace lockstep
