#include "tests/support/operator_cases.h"

namespace lockstep {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

LOCKSTEP_OPERATOR_CASES(
    Shape, {"Reshape", kCapturable, [](const Inputs& in) { return Reshape(in[0], {6, 10}); }},
    {"Unsqueeze", kCapturable, [](const Inputs& in) { return Unsqueeze(in[0], -1); }},
    {"Permute", kCapturable, [](const Inputs& in) { return Permute(in[0], {2, 0, 1}); }},
    {"Transpose", kCapturable, [](const Inputs& in) { return Transpose(in[0]); }},
    {"BroadcastTo", kCapturable, [](const Inputs& in) { return BroadcastTo(in[0], {2, 3, 19}); }},
    {"Slice", kCapturable, [](const Inputs& in) { return Slice(in[0], 1, 1, 3); }},
    {"Concatenate", kCapturable,
     [](const Inputs& in) { return Concatenate({in[0], in[1], in[0]}, -1); }},
    {"Stack", kCapturable, [](const Inputs& in) { return Stack({in[0], in[1]}, 1); }},
    {"Cast", kCapturable,
     [](const Inputs& in) { return Cast(Square(Cast(in[0], DType::kFloat64)), in[0].dtype()); }});

TEST(ShapeOperatorsTest, MoveIntegersExactly) {
  // As floating numbers, these bits are NaNs and denormals.
  const Tensor narrow =
      Tensor::FromVector<int32_t>({-1, 1, 0x7F800001, 4}, {2, 2}).To(TestDevice());
  EXPECT_THAT(Transpose(narrow).ToVector<int32_t>(), ElementsAre(-1, 0x7F800001, 1, 4));
  const int64_t large = 0x7FF0000000000001;
  EXPECT_THAT(Concatenate({Ids({large}), Ids({}), Ids({-1})}).ToVector<int64_t>(),
              ElementsAre(large, -1));
  EXPECT_THAT(Cast(Floats({-1.5, 2.9F}), DType::kInt32).ToVector<int32_t>(), ElementsAre(-1, 2));
}

TEST(ShapeOperatorsTest, ErrorsNameTheOperatorAndShapes) {
  const Tensor x = Floats({1, 2, 3, 4, 5, 6}, {2, 3});
  EXPECT_THAT(ErrorOf([&] { Reshape(x, {4}); }), HasSubstr("Reshape: shapes [2, 3] and [4]"));
  EXPECT_THAT(ErrorOf([&] { Permute(x, {0, 0}); }), HasSubstr("each axis of [2, 3] once"));
  EXPECT_THAT(ErrorOf([&] { Slice(x, 1, 2, 4); }), HasSubstr("[2, 4) is outside axis 1"));
  EXPECT_THAT(ErrorOf([&] { BroadcastTo(x, {3}); }), HasSubstr("larger than [3]"));
  EXPECT_THAT(ErrorOf([&] { Concatenate({x, Transpose(x)}); }), HasSubstr("differ outside axis 0"));
}

}  // namespace
}  // namespace lockstep
