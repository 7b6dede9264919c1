#include <cmath>

#include "tests/support/operator_cases.h"

namespace lockstep {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

LOCKSTEP_OPERATOR_CASES(Ragged,
                        {"SumOverTime",
                         kCapturable,
                         [](const Inputs& in) { return SumOverTime({in[0], in[1]}); },
                         {InputForm::kDense, InputForm::kLengths}},
                        {"MeanOverTime",
                         kCapturable,
                         [](const Inputs& in) { return MeanOverTime({in[0], in[1]}); },
                         {InputForm::kDense, InputForm::kLengths}},
                        {"MaxOverTime",
                         kCapturable,
                         [](const Inputs& in) { return MaxOverTime({in[0], in[1]}); },
                         {InputForm::kDense, InputForm::kLengths}},
                        {"FirstOverTime",
                         kCapturable,
                         [](const Inputs& in) { return FirstOverTime({in[0], in[1]}); },
                         {InputForm::kDense, InputForm::kLengths}},
                        {"MapTokens",
                         kCapturable,
                         [](const Inputs& in) {
                           return MapTokens({in[0], in[2]},
                                            [&](const Ragged& x) {
                                              return Sigmoid(MatMul(x.values(), in[1]));
                                            })
                               .values();
                         },
                         {InputForm::kDense, InputForm::kDense, InputForm::kLengths}},
                        {"Pad",
                         RefusesCapture("Pad"),
                         [](const Inputs& in) { return Pad({in[0], in[1]}, 4); },
                         {InputForm::kDense, InputForm::kLengths}},
                        {"Unpad", RefusesCapture("Unpad"),
                         [](const Inputs& in) { return Unpad(in[0], in[1]).values(); }});

TEST(RaggedTest, UnpadAndPadUndoEachOtherAndZeroThePadding) {
  const Ragged x = Unpad(Floats({1, 2, NAN, NAN, NAN, NAN, 3, 4, 5}, {3, 3}), Ids({2, 0, 3}));
  EXPECT_THAT(Values(x.values()), ElementsAre(1, 2, 3, 4, 5));
  EXPECT_THAT(Values(Pad(x, 4)), ElementsAre(1, 2, 0, 0, 0, 0, 0, 0, 3, 4, 5, 0));
}

TEST(RaggedTest, TakesWholeSequences) {
  const Ragged taken = TakeRows(Ragged(Ids({1, 2, 3, 4, 5}), Ids({2, 0, 3})), Ids({2, 1, 0, 0}));
  EXPECT_THAT(Values(taken.lengths()), ElementsAre(3, 0, 2, 2));
  EXPECT_THAT(Values(taken.values()), ElementsAre(3, 4, 5, 1, 2, 1, 2));
}

TEST(RaggedTest, TiedTokensShareTheGradientOfTheirMaximum) {
  const Tensor x = Floats({-1, -3, -1}).RequireGradient();
  Tape tape;
  tape.Backward(MaxOverTime({x, Ids({3})}));
  EXPECT_THAT(Values(x.gradient()), ElementsAre(0.5, 0, 0.5));
}

TEST(RaggedTest, ASequenceKeepsItsDropoutMaskInAnyBatchAndItsTokensDiffer) {
  const auto masks = [](const std::vector<int64_t>& lengths, const std::vector<int64_t>& positions,
                        int64_t tokens) {
    const Ragged ones(Tensor::Full({tokens, 50}, 1, {.device = TestDevice()}), Ids(lengths));
    return Dropout(ones, 0.5, {RandomKey(3), Ids(positions)}).values();
  };
  const Tensor alone = masks({2}, {9}, 2);
  const Tensor among_others = masks({3, 0, 2}, {4, 5, 9}, 5);
  EXPECT_TRUE(SameBits(alone, Slice(among_others, 0, 3, 5)));
  EXPECT_FALSE(SameBits(alone, Slice(among_others, 0, 0, 2)));
  EXPECT_FALSE(SameBits(Slice(alone, 0, 0, 1), Slice(alone, 0, 1, 2)));
}

TEST(RaggedTest, BadLengthsAreNamed) {
  const Tensor padded = Floats({1, 2, 3, 4}, {2, 2});
  EXPECT_THAT(ErrorOf([&] { Unpad(padded, Ids({1, 3})); }),
              HasSubstr("sequence 1 has length 3, beyond the 2 steps"));
  EXPECT_THAT(ErrorOf([&] { Unpad(padded, Ids({-1, 2})); }),
              HasSubstr("sequence 0 has the negative length -1"));
  EXPECT_THAT(ErrorOf([&] { Unpad(padded, Ids({1})); }), HasSubstr("for 1 lengths"));
  EXPECT_THAT(ErrorOf([&] { Unpad(padded, Floats({1, 1})); }), HasSubstr("int32 or int64 vector"));
  EXPECT_THAT(ErrorOf([&] { Ragged(padded, Ids({1, 2})); }), HasSubstr("the lengths sum to 3"));
  EXPECT_THAT(ErrorOf([&] { Pad({padded, Ids({2})}, 1); }), HasSubstr("beyond the 1 steps"));
  EXPECT_THAT(ErrorOf([&] { TakeRows(Ragged(padded, Ids({2})), Ids({1})); }),
              HasSubstr("1 is outside [0, 1)"));
}

}  // namespace
}  // namespace lockstep
