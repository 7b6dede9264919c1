#include "tests/support/operator_cases.h"

namespace lockstep {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

LOCKSTEP_OPERATOR_CASES(
    Shape, {"Reshape", kCapturable, [](const Inputs& in) { return Reshape(in[0], {6, 10}); }},
    {"ReshapeInferred", kCapturable, [](const Inputs& in) { return Reshape(in[0], {2, -1, 5}); }},
    {"Arange", kCapturable,
     [](const Inputs& in) {
       return in[0] * Cast(Arange(19, {DType::kInt64, in[0].device()}), in[0].dtype()) +
              Arange(3, -1.6, -0.25, in[0].options());
     }},
    {"Split", kCapturable,
     [](const Inputs& in) {
       const std::vector<Tensor> parts = Split(in[0], 2, -1);
       return parts[0] * parts[2];
     }},
    {"SplitBySizes", kCapturable,
     [](const Inputs& in) {
       const std::vector<Tensor> parts = Split(in[0], {1, 0, 3}, 1);
       return parts[0] * parts[2];
     }},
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

TEST(ArangeTest, CountsExactlyInEitherDirection) {
  const TensorOptions int64{DType::kInt64, TestDevice()};
  EXPECT_THAT(Arange(3).ToVector<int64_t>(), ElementsAre(0, 1, 2));
  EXPECT_THAT(Arange(-1, 2).ToVector<int64_t>(), ElementsAre(-1, 0, 1));
  EXPECT_EQ(Arange(0, int64).shape(), Shape{0});
  EXPECT_THAT(Arange(5, -2, -3, {DType::kInt32, TestDevice()}).ToVector<int32_t>(),
              ElementsAre(5, 2, -1));
  EXPECT_THAT(Arange(INT64_MIN, INT64_MAX, INT64_MAX, int64).ToVector<int64_t>(),
              ElementsAre(INT64_MIN, -1, INT64_MAX - 1));
}

TEST(ArangeTest, RefusesARangeThatItCannotMake) {
  EXPECT_THAT(ErrorOf([] { Arange(-1); }), HasSubstr("steps of 1 do not lead from 0 to -1"));
  EXPECT_THAT(ErrorOf([] { Arange(0, 1, 0); }), HasSubstr("Arange: steps of 0"));
  EXPECT_THAT(ErrorOf([] { Arange(0, 1, 0, {DType::kFloat32}); }), HasSubstr("Arange: steps of 0"));
  EXPECT_THAT(ErrorOf([] { Arange(0, 5, 1.5); }), HasSubstr("int64 cannot hold the number 1.5"));
  EXPECT_THAT(ErrorOf([] { Arange(int64_t{1} << 32, {DType::kInt32}); }),
              HasSubstr("Arange: int32 cannot hold the number 4294967296"));
}

TEST(ShapeOperatorsTest, EmptyTensorsReshapeAndSplit) {
  EXPECT_EQ(Reshape(Floats({}), {-1, 3}).shape(), (Shape{0, 3}));
  EXPECT_THAT(ErrorOf([] { Reshape(Floats({}), {-1, 0}); }), HasSubstr("-1 is ambiguous"));
  EXPECT_EQ(Split(Floats({}), 2).size(), 1);
}

TEST(ShapeOperatorsTest, ErrorsNameTheOperatorAndShapes) {
  const Tensor x = Floats({1, 2, 3, 4, 5, 6}, {2, 3});
  EXPECT_THAT(ErrorOf([&] { Reshape(x, {4}); }), HasSubstr("Reshape: shapes [2, 3] and [4]"));
  EXPECT_THAT(ErrorOf([&] { Reshape(x, {4, -1}); }), HasSubstr("give [2, 3] the shape [4, -1]"));
  EXPECT_THAT(ErrorOf([&] { Reshape(x, {-1, -1}); }), HasSubstr("only one size may be negative"));
  EXPECT_THAT(ErrorOf([&] { Split(x, 0); }), HasSubstr("Split: cannot cut axis 0 of [2, 3]"));
  EXPECT_THAT(ErrorOf([&] { Split(x, {1, 1}, 1); }), HasSubstr("into parts of sizes [1, 1]"));
  EXPECT_THAT(ErrorOf([&] { Split(x, {4, -1}, 1); }), HasSubstr("into parts of sizes [4, -1]"));
  EXPECT_THAT(ErrorOf([&] { Permute(x, {0, 0}); }), HasSubstr("each axis of [2, 3] once"));
  EXPECT_THAT(ErrorOf([&] { Slice(x, 1, 2, 4); }), HasSubstr("[2, 4) is outside axis 1"));
  EXPECT_THAT(ErrorOf([&] { BroadcastTo(x, {3}); }), HasSubstr("larger than [3]"));
  EXPECT_THAT(ErrorOf([&] { Concatenate({x, Transpose(x)}); }), HasSubstr("differ outside axis 0"));
}

}  // namespace
}  // namespace lockstep
