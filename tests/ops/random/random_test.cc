#include <set>

#include "ops/random/philox.h"
#include "tests/support/operator_cases.h"

namespace lockstep {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// The values that the generator's authors publish for a zero key and counter, and for all ones.
TEST(RandomTest, PhiloxGivesItsKnownAnswers) {
  EXPECT_THAT(Philox(0, 0, 0).word, ElementsAre(0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8));
  EXPECT_THAT(Philox(~0ULL, ~0ULL, ~0ULL).word,
              ElementsAre(0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd));
}

TEST(RandomTest, DrawsHaveTheirMomentsAndTheSameBitsEverywhere) {
  const auto normal = [] {
    return RandomNormal(RandomKey(5), {200'001}, 1, 2, {.device = TestDevice()});
  };
  const Tensor x = normal();
  EXPECT_NEAR(Mean(x).item(), 1, 0.02);
  EXPECT_NEAR(Mean(Square(x - 1)).item(), 4, 0.05);
  EXPECT_NEAR(Mean(Square(Square(x - 1))).item(), 48, 1.5);
  ForEachCpuSetting([&] { EXPECT_TRUE(SameBits(normal(), x)); });

  const Tensor uniform = RandomUniform(RandomKey(5), {200'001}, -1, 3, {.device = TestDevice()});
  EXPECT_NEAR(Mean(uniform).item(), 1, 0.02);
  EXPECT_NEAR(Min(uniform, 0).item(), -1, 1e-3);
  EXPECT_NEAR(Max(uniform, 0).item(), 3, 1e-3);
}

TEST(RandomTest, ForksDiffer) {
  const RandomKey key(1);
  const std::set<uint64_t> forks = {key.bits(),
                                    key.Fork("").bits(),
                                    key.Fork("a").bits(),
                                    key.Fork("ab").bits(),
                                    key.Fork("a").Fork("b").bits(),
                                    key.Fork(0).bits(),
                                    key.Fork(97).bits(),
                                    RandomKey(2).Fork("a").bits()};
  EXPECT_EQ(forks.size(), 8);
}

TEST(DropoutTest, ASampleGetsTheSameMaskInAnyShard) {
  const auto masks = [](const std::vector<int64_t>& positions) {
    return Dropout(Tensor::Full({std::ssize(positions), 10'001}, 1, {.device = TestDevice()}), 0.25,
                   {RandomKey(3), Ids(positions)});
  };
  const Tensor whole = masks({10, 11, 12});
  EXPECT_TRUE(SameBits(whole, Concatenate({masks({10}), masks({11, 12})})));
  EXPECT_FALSE(SameBits(masks({10}), masks({11})));
  EXPECT_NEAR(Mean(Equal(whole, ScalarLike(whole, 0))).item(), 0.25, 0.01);
  EXPECT_NEAR(Mean(whole).item(), 1, 0.015);
}

TEST(DropoutTest, PassesFiniteDifferences) {
  const TensorOptions options{DType::kFloat64, TestDevice()};
  const auto drop = [](const Inputs& in) {
    return Dropout(in[0], 0.5, {RandomKey(3), Ids({4, 9})});
  };
  EXPECT_LT(FiniteDifferenceGap(
                drop, {RandomNormal(RandomKey(1), {2, 3, 5}, 0, 1, options).RequireGradient()},
                RandomNormal(RandomKey(2), {2, 3, 5}, 0, 1, options)),
            1e-6);
}

TEST(DropoutTest, IsOffOutsideTrainingAndChecksItsArguments) {
  EXPECT_THAT(Values(Dropout(Floats({1, 2}), 0.9, Noise())), ElementsAre(1, 2));
  EXPECT_THAT(ErrorOf([] { Dropout(Floats({1}), 1, Noise()); }), HasSubstr("[0, 1)"));
  EXPECT_THAT(ErrorOf([] { Dropout(Floats({1}), 0.5, {RandomKey(), Ids({1, 2})}); }),
              HasSubstr("a row for each"));
}

}  // namespace
}  // namespace lockstep
