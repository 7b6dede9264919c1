#include "tests/support/operator_cases.h"

namespace lockstep {
namespace {

Tensor CrossWith(const Inputs& in) {
  std::vector<CrossWeights> layers;
  for (size_t i = 1; i < in.size(); i += 3) layers.push_back({in[i], in[i + 1], in[i + 2]});
  return Cross(in[0], layers);
}

LOCKSTEP_OPERATOR_CASES(Cross, {"CrossOnce", kCapturable, CrossWith},
                        {"CrossThrice", kCapturable, CrossWith});

TEST(CrossTest, WeightsThatDoNotFitAreNamed) {
  const auto zeros = [](const Shape& shape) {
    return Tensor::Zeros(shape, {.device = TestDevice()});
  };
  EXPECT_THAT(
      ErrorOf([&] { CrossWith({zeros({2, 4}), zeros({3, 4}), zeros({3, 4}), zeros({4})}); }),
      testing::HasSubstr("Cross: input [2, 4], v [3, 4], w [3, 4]"));
}

}  // namespace
}  // namespace lockstep
