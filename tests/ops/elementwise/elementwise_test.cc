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
    {"Gelu", kCapturable, [](const Inputs& in) { return Gelu(in[0]); }},
    {"Clamp", kCapturable, [](const Inputs& in) { return Clamp(in[0], -1, 0.5); }},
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
