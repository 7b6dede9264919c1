#include <cmath>

#include "tests/support/operator_cases.h"

namespace lockstep {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsNan;

LOCKSTEP_OPERATOR_CASES(
    Elementwise, {"Negate", kCapturable, [](const Inputs& in) { return -in[0]; }},
    {"Abs", kCapturable, [](const Inputs& in) { return Abs(in[0]); }},
    {"Square", kCapturable, [](const Inputs& in) { return Square(in[0]); }},
    {"Sqrt", kCapturable, [](const Inputs& in) { return Sqrt(in[0]); }},
    {"Exp", kCapturable, [](const Inputs& in) { return Exp(in[0]); }},
    {"Log", kCapturable, [](const Inputs& in) { return Log(in[0]); }},
    {"Relu", kCapturable, [](const Inputs& in) { return Relu(in[0]); }},
    {"LeakyRelu", kCapturable, [](const Inputs& in) { return LeakyRelu(in[0], 0.125); }},
    {"Sigmoid", kCapturable, [](const Inputs& in) { return Sigmoid(in[0]); }},
    {"Tanh", kCapturable, [](const Inputs& in) { return Tanh(in[0]); }},
    {"Softplus", kCapturable, [](const Inputs& in) { return Softplus(in[0]); }},
    {"Silu", kCapturable, [](const Inputs& in) { return Silu(in[0]); }},
    {"ExactGelu", kCapturable, [](const Inputs& in) { return ExactGelu(in[0]); }},
    {"Gelu", kCapturable, [](const Inputs& in) { return Gelu(in[0]); }},
    {"Clamp", kCapturable, [](const Inputs& in) { return Clamp(in[0], -1, 0.5); }},
    {"ClampBelow", kCapturable, [](const Inputs& in) { return Clamp(in[0], -0.5); }},
    {"ClampAbove", kCapturable, [](const Inputs& in) { return Clamp(in[0], {}, 1); }},
    {"Where", kCapturable, [](const Inputs& in) { return Where(in[0], in[1], in[2]); }},
    {"WhereWithNumbers", kCapturable,
     [](const Inputs& in) { return Where(in[0] > 0, in[0], 2) * Where(in[0] < 1, -3, in[0]); }},
    {"Pow", kCapturable, [](const Inputs& in) { return Pow(in[0], in[1]); }},
    {"PowWithNumbers", kCapturable,
     [](const Inputs& in) {
       return Pow(in[0], 3) + Pow(in[0], 2) + Pow(in[0], 0) + Pow(Abs(in[0]), 1.5) +
              Pow(1.5, in[0]);
     }},
    {"FloorDivide", kCapturable,
     [](const Inputs& in) { return in[0] * FloorDivide(in[0], in[1]); }},
    {"Remainder", kCapturable, [](const Inputs& in) { return in[0] % in[1]; }},
    {"IntegerArithmetic", kCapturable,
     [](const Inputs& in) {
       const Tensor a = in[1] - 10;
       const Tensor b = 2 * in[2] - 7;
       return in[0] * Cast(a * b - FloorDivide(a, b) + 3 * (a % b) + Abs(a) + Pow(b, 3) +
                               Clamp(Maximum(a, b), {}, 4),
                           in[0].dtype());
     }},
    {"IntegerComparisons", kCapturable,
     [](const Inputs& in) {
       const Tensor a = Cast(in[1], DType::kInt32);
       const Tensor b = Cast(in[2], DType::kInt32);
       return in[0] * Cast(Equal(a, b) + 2 * NotEqual(a, b) + 4 * (a > b) + 8 * (a >= b) +
                               16 * (a < b) + 32 * (a <= b),
                           in[0].dtype());
     }},
    {"OtherComparisonsWithTies", kCapturable,
     [](const Inputs& in) {
       return in[0] * (NotEqual(in[1], in[2]) + 2 * (in[1] < in[2]) + 4 * (in[1] <= in[2]));
     }},
    {"Add", kCapturable, [](const Inputs& in) { return in[0] + in[1]; }},
    {"AddRow", kCapturable, [](const Inputs& in) { return in[0] + in[1]; }},
    {"SubtractColumn", kCapturable, [](const Inputs& in) { return in[0] - in[1]; }},
    {"MultiplyOuter", kCapturable, [](const Inputs& in) { return in[0] * in[1]; }},
    {"MultiplyScalar", kCapturable, [](const Inputs& in) { return in[0] * in[1]; }},
    {"Divide", kCapturable, [](const Inputs& in) { return in[0] / in[1]; }},
    {"Maximum", kCapturable, [](const Inputs& in) { return Maximum(in[0], in[1]); }},
    {"Hypot", kCapturable, [](const Inputs& in) { return Hypot(in[0], in[1]); }},
    {"Minimum", kCapturable, [](const Inputs& in) { return Minimum(in[0], in[1]); }},
    {"LogisticLoss", kCapturable, [](const Inputs& in) { return LogisticLoss(in[0], in[1]); }},
    {"Masked", kCapturable,
     [](const Inputs& in) { return in[0] * Greater(in[0], in[1]) + in[1] * Equal(in[0], in[1]); }},
    {"ComparisonsWithTies", kCapturable,
     [](const Inputs& in) {
       return in[0] * (Equal(in[1], in[2]) + 2 * (in[1] > in[2]) + 4 * (in[1] >= in[2]));
     }},
    {"WithNumbers", kCapturable,
     [](const Inputs& in) { return (2 - in[0]) * 3 + 1 / (in[0] + 0.5) - in[0] / 4; }});

TEST(ElementwiseTest, InfinitiesAndNanFollowIeee) {
  ForEachCpuSetting([] {
    const Tensor x = Floats({-INFINITY, -1e30F, 0, 1e30F, INFINITY, NAN});
    EXPECT_THAT(Values(Exp(x)), ElementsAre(0, 0, 1, INFINITY, INFINITY, IsNan()));
    EXPECT_THAT(Values(Sigmoid(x)), ElementsAre(0, 0, 0.5, 1, 1, IsNan()));
    EXPECT_THAT(Values(Tanh(x)), ElementsAre(-1, -1, 0, 1, 1, IsNan()));
    EXPECT_THAT(Values(Relu(x)), ElementsAre(0, 0, 0, 1e30F, INFINITY, IsNan()));
    EXPECT_THAT(Values(Softplus(Floats({-200, 200, NAN}))), ElementsAre(0, 200, IsNan()));
    EXPECT_THAT(Values(Log(Floats({-1, 0, 1, INFINITY, NAN}))),
                ElementsAre(IsNan(), -INFINITY, 0, INFINITY, IsNan()));
    EXPECT_THAT(Values(Maximum(Floats({NAN, 1}), Floats({1, NAN}))), ElementsAre(IsNan(), IsNan()));
  });
}

TEST(ElementwiseTest, Float32FunctionsAreAccurateOverTheirRange) {
  const Tensor x = RandomUniform(RandomKey(1), {100'003}, -87, 88, {.device = TestDevice()});
  const auto relative_error = [](Tensor (*function)(const Tensor&), const Tensor& input) {
    const Tensor exact = function(Cast(input, DType::kFloat64));
    return Max(Abs((Cast(function(input), DType::kFloat64) - exact) / exact), 0).item();
  };
  ForEachCpuSetting([&] {
    for (const auto function : {Exp, Sigmoid, Tanh, Softplus})
      EXPECT_LT(relative_error(function, x), 1e-6);
    EXPECT_LT(relative_error(Log, Exp(x)), 1e-6);
  });
}

TEST(ElementwiseTest, ATieSharesTheGradient) {
  const Tensor a = Floats({1, 2}).RequireGradient();
  Tape tape;
  tape.Backward(Maximum(a, Floats({1, 1})));
  EXPECT_THAT(Values(a.gradient()), ElementsAre(0.5, 1));
}

TEST(ElementwiseTest, OnlyNotEqualHoldsForNan) {
  ForEachCpuSetting([] {
    const Tensor x = Floats({NAN, NAN});
    EXPECT_THAT(Values(Equal(x, x) + (x < 1) + (x <= 1) + (x > 1) + (x >= 1)), ElementsAre(0, 0));
    EXPECT_THAT(Values(NotEqual(x, x)), ElementsAre(1, 1));
  });
}

TEST(ClampTest, TheGradientStopsAtTheBounds) {
  const Tensor x = Floats({-1, 0, 1, 2, NAN}).RequireGradient();
  Tape tape;
  const Tensor y = Clamp(x, -1, 1);
  EXPECT_THAT(Values(y), ElementsAre(-1, 0, 1, 1, IsNan()));
  tape.Backward(y);
  EXPECT_THAT(Values(x.gradient()), ElementsAre(0, 1, 0, 0, 0));
  EXPECT_THAT(ErrorOf([&] { Clamp(x, {}, {}); }), HasSubstr("Clamp: needs a lower bound"));
}

TEST(WhereTest, WhatIsNotChosenLeavesNoTrace) {
  ForEachCpuSetting([] {
    const Tensor x = Floats({NAN, 2}).RequireGradient();
    Tape tape;
    const Tensor y = Where(Ids({0, -7}), x, -1);
    EXPECT_THAT(Values(y), ElementsAre(-1, 2));
    tape.Backward(y * Floats({INFINITY, 3}));
    EXPECT_THAT(Values(x.gradient()), ElementsAre(0, 3));
  });
}

TEST(WhereTest, MovesIntegersExactlyUnderAConditionOfAnyType) {
  const Tensor tiny = Tensor::FromVector<double>({1e-300, 0}).To(TestDevice());
  // As floating numbers, these bits are a NaN and a denormal.
  const Tensor narrow = Tensor::FromVector<int32_t>({0x7F800001, 5}).To(TestDevice());
  ForEachCpuSetting(
      [&] { EXPECT_THAT(Where(tiny, narrow, 1).ToVector<int32_t>(), ElementsAre(0x7F800001, 1)); });
  EXPECT_THAT(Where(Floats({0, 1}), INT64_MAX, Ids({3, 4})).ToVector<int64_t>(),
              ElementsAre(3, INT64_MAX));
  EXPECT_EQ(ErrorOf([] { Where(Ids({1, 0, 1}), Floats({1, 2}), 0); }),
            "Where: shapes [3] and [2] do not broadcast");
}

TEST(PowTest, ABaseOfZeroHasPyTorchsGradients) {
  const Tensor base = Floats({0, 0, 0, 0}).RequireGradient();
  const Tensor exponent = Floats({0, 0.5, 1, 3}).RequireGradient();
  Tape tape;
  const Tensor y = Pow(base, exponent);
  EXPECT_THAT(Values(y), ElementsAre(1, 0, 0, 0));
  tape.Backward(y);
  EXPECT_THAT(Values(base.gradient()), ElementsAre(0, INFINITY, 1, 0));
  EXPECT_THAT(Values(exponent.gradient()), ElementsAre(0, 0, 0, 0));
}

TEST(FloorDivideTest, FloatingEdgeCasesAreAsInPyTorch) {
  const Tensor a = Floats({1, 1, -1, INFINITY});
  const Tensor b = Floats({0.1F, 0, INFINITY, 2});
  EXPECT_THAT(Values(FloorDivide(a, b)), ElementsAre(9, INFINITY, -1, IsNan()));
  EXPECT_THAT(Values(a % b),
              ElementsAre(testing::DoubleNear(0.1, 1e-6), IsNan(), INFINITY, IsNan()));
}

std::vector<int64_t> Integers(const Tensor& x) { return x.ToVector<int64_t>(); }

TEST(IntegerTest, ArithmeticIsExactBeyondADoublesDigits) {
  constexpr int64_t kOdd = (int64_t{1} << 60) + 1;
  const Tensor x = Ids({kOdd, -kOdd});
  EXPECT_THAT(Integers(x + kOdd), ElementsAre(2 * kOdd, 0));
  EXPECT_THAT(Integers(-x * 3), ElementsAre(-3 * kOdd, 3 * kOdd));
  EXPECT_THAT(Integers(FloorDivide(x, 2)), ElementsAre(kOdd / 2, -(kOdd / 2) - 1));
  EXPECT_THAT(Integers(x % 16), ElementsAre(1, 15));
  EXPECT_THAT(Integers(Equal(x, kOdd - 1) + 2 * (x > kOdd - 1)), ElementsAre(2, 0));
  EXPECT_THAT(Integers(Clamp(x, 2 - kOdd, kOdd - 2)), ElementsAre(kOdd - 2, 2 - kOdd));
  EXPECT_THAT(Integers(Pow(Ids({3, -3}), 39)),
              ElementsAre(4052555153018976267, -4052555153018976267));
  EXPECT_THAT(Integers(Pow(Ids({1, -1, -1, 2}), Ids({-1, -1, -2, -1}))), ElementsAre(1, -1, 1, 0));
}

TEST(IntegerTest, AnOverflowWrapsAround) {
  EXPECT_THAT(Integers(Ids({INT64_MAX}) + 1), ElementsAre(INT64_MIN));
  EXPECT_THAT(Integers(FloorDivide(Ids({INT64_MIN}), -1)), ElementsAre(INT64_MIN));
  EXPECT_THAT(Integers(Ids({INT64_MIN}) % -1), ElementsAre(0));
  EXPECT_THAT(FloorDivide(Cast(Ids({INT32_MIN}), DType::kInt32), -1).ToVector<int32_t>(),
              ElementsAre(INT32_MIN));
}

TEST(IntegerTest, ErrorsSayWhatToDo) {
  const Tensor x = Ids({4, 0});
  EXPECT_EQ(ErrorOf([&] { Integers(FloorDivide(1, x)); }),
            "FloorDivide: an integer was divided by zero");
  EXPECT_EQ(ErrorOf([&] { Integers(x % 0); }), "Remainder: an integer was divided by zero");
  EXPECT_THAT(Integers(x % 3), ElementsAre(1, 0));
  EXPECT_THAT(ErrorOf([&] { x / 2; }), HasSubstr("see FloorDivide and Cast"));
  EXPECT_THAT(ErrorOf([&] { x * 0.5; }), HasSubstr("Multiply: int64 cannot hold the number 0.5"));
  EXPECT_THAT(ErrorOf([&] { x + UINT64_MAX; }), HasSubstr("Add: int64 cannot hold"));
  EXPECT_THAT(ErrorOf([&] { Pow(x, -1); }), HasSubstr("to the negative power -1"));
  EXPECT_THAT(ErrorOf([&] { x + Floats({1}); }), HasSubstr("differ in type"));
  EXPECT_THAT(ErrorOf([&] { Hypot(x, x); }), HasSubstr("Hypot: needs float32 or float64"));
}

TEST(ElementwiseTest, AnEmptyOperandGivesAZeroGradientToTheOther) {
  const Tensor row = Floats({1, 2}).RequireGradient();
  Tape tape;
  const Tensor product = Floats({}, {0, 2}) * row;
  EXPECT_EQ(product.shape(), (Shape{0, 2}));
  tape.Backward(product);
  EXPECT_THAT(Values(row.gradient()), ElementsAre(0, 0));
}

TEST(ElementwiseTest, ErrorsNameTheOperatorAndOperands) {
  EXPECT_EQ(ErrorOf([] { Floats({1, 2}) + Floats({1, 2, 3}); }),
            "Add: shapes [2] and [3] do not broadcast");
  EXPECT_THAT(ErrorOf([] { Floats({1}) * Cast(Floats({1}), DType::kFloat64); }),
              HasSubstr("differ in type"));
  EXPECT_THAT(ErrorOf([] { Exp(Ids({1})); }), HasSubstr("Exp: needs float32 or float64"));
  EXPECT_THAT(ErrorOf([] { Sigmoid(ToCsr(Floats({1}, {1, 1}))); }),
              HasSubstr("Sigmoid: needs a dense tensor"));
}

TEST(ElementwiseTest, SigmoidAndTanhKeepTheirRelativeAccuracyFromTinyToHuge) {
  std::vector<float> values;
  for (int i = -4000; i < 435; ++i) {
    const float size = std::exp(static_cast<float>(i) / 100);
    values.insert(values.end(), {size, -size});
  }
  const Tensor x = Floats(values);
  for (const auto function : {Sigmoid, Tanh}) {
    const Tensor exact = function(Cast(x, DType::kFloat64));
    ForEachCpuSetting([&] {
      EXPECT_LT(Max(Abs(Cast(function(x), DType::kFloat64) / exact - 1), 0).item(), 4e-7);
    });
  }
}

}  // namespace
}  // namespace lockstep
