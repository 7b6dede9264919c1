#include <cmath>

#include "comm/gradients/top_k.h"
#include "comm/sparse/slices.h"
#include "comm/sparse/wire.h"
#include "tests/support/support.h"

namespace lockstep {
namespace {

using testing::ElementsAre;

TEST(TopKTest, SendsTheLargestAndOwesTheRest) {
  const Tensor residual = Floats({0, 0, 0, 0});
  EXPECT_THAT(Values(TakeLargest(Floats({3, -5, 1, 4}), residual, 0.5)), ElementsAre(0, -5, 0, 4));
  EXPECT_THAT(Values(TakeLargest(Floats({1, 2, 1, 0}), residual, 0.01)), ElementsAre(4, 0, 0, 0));
  EXPECT_THAT(Values(residual), ElementsAre(0, 2, 2, 0));
}

TEST(TopKTest, AValueThatIsNotFiniteIsSentAndSpoilsNoLaterStep) {
  const Tensor residual = Floats({0, 0, 0, 0});
  EXPECT_TRUE(std::isnan(
      Sum(ToDense(TakeLargest(Floats({NAN, 9, INFINITY, NAN}), residual, 0.25))).item()));
  EXPECT_THAT(Values(residual), ElementsAre(0, 9, 0, 0));
}

TEST(Bfloat16Test, RoundsToNearestEvenAndKeepsNan) {
  const Wire wire(TestWorld().communicator(), TestDevice(), /*bfloat16=*/true);
  EXPECT_THAT(Values(wire.AsReceived(Floats({257, 259, -257.5, INFINITY, NAN}))),
              ElementsAre(256, 260, -258, INFINITY, testing::IsNan()));
}

TEST(Bfloat16Test, ADenseAllReduceMovesHalfOfTheBytes) {
  Communicator& communicator = TestWorld().communicator();
  Wire wire(communicator, TestDevice(), /*bfloat16=*/true);
  const Tensor sum = Tensor::Full({4801}, Rank() + 1, {.device = TestDevice()});
  const int64_t before = communicator.bytes_received();
  AllReduceOver(wire, sum);
  EXPECT_THAT(Values(sum), testing::Each(Ranks() * (Ranks() + 1) / 2));
  EXPECT_NEAR(static_cast<double>(communicator.bytes_received() - before),
              2.0 * 4801 * 2 * (Ranks() - 1) / Ranks(), 8 * Ranks());
}

}  // namespace
}  // namespace lockstep
