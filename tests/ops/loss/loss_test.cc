#include <cmath>

#include "tests/support/operator_cases.h"

namespace lockstep {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;

LOCKSTEP_OPERATOR_CASES(
    Loss,
    {"BinaryCrossEntropy", kCapturable,
     [](const Inputs& in) { return BinaryCrossEntropyWithLogits(in[0], in[1]); }},
    {"CrossEntropy", kCapturable, [](const Inputs& in) { return CrossEntropy(in[0], in[1]); }},
    {"SquaredError", kCapturable, [](const Inputs& in) { return SquaredError(in[0], in[1]); }},
    {"AbsoluteError", kCapturable, [](const Inputs& in) { return AbsoluteError(in[0], in[1]); }},
    {"HuberLoss", kCapturable, [](const Inputs& in) { return HuberLoss(in[0], in[1], 1.5); }});

TEST(LossTest, ConfidentLogitsKeepTheirDigits) {
  EXPECT_THAT(Values(BinaryCrossEntropyWithLogits(Floats({20, 1e4, -1e4}), Floats({1, 0, 0}))),
              ElementsAre(DoubleNear(std::exp(-20), 1e-14), 1e4, 0));
  EXPECT_THAT(Values(CrossEntropy(Floats({1e4, 0, 1e4, 0}, {2, 2}), Ids({0, 1}))),
              ElementsAre(0, 1e4));
}

TEST(LossTest, AColumnOfPredictionsDoesNotBroadcastAgainstTargets) {
  EXPECT_THAT(ErrorOf([] { SquaredError(Floats({1, 2}, {2, 1}), Floats({1, 2})); }),
              HasSubstr("predictions [2, 1] and targets [2] differ"));
}

TEST(LossTest, ALabelOutsideTheClassesIsNamed) {
  EXPECT_EQ(ErrorOf([] { CrossEntropy(Floats({1, 2}, {1, 2}), Ids({2})).item(); }),
            "CrossEntropy: label 2 is outside [0, 2)");
}

}  // namespace
}  // namespace lockstep
