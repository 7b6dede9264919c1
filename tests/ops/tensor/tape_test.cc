#include "ops/device/allocator.h"
#include "ops/tensor/tensor_state.h"
#include "tests/support/support.h"

namespace lockstep {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(TapeTest, RecordsOnlyWhileOpen) {
  const Tensor x = Floats({3}).RequireGradient();
  EXPECT_FALSE(Square(x).requires_gradient());
  const Tape tape;
  EXPECT_TRUE(Square(x).requires_gradient());
  EXPECT_FALSE(Square(x.Detach()).requires_gradient());
}

TEST(TapeTest, GradientsAddUpAcrossPassesUntilCleared) {
  const Tensor x = Floats({3}).RequireGradient();
  Tape tape;
  tape.Backward(x * x);
  tape.Backward(x * 4);
  EXPECT_EQ(x.gradient().item(), 10);
  x.ClearGradient();
  EXPECT_FALSE(x.has_gradient());
  EXPECT_EQ(x.gradient().item(), 0);
}

TEST(TapeTest, AGradientSharedByTwoInputsIsNotWrittenThrough) {
  const Tensor a = Floats({1}).RequireGradient();
  const Tensor b = Floats({1}).RequireGradient();
  Tape tape;
  const Tensor tripled = a * 3;
  tape.Backward(tripled + (a + b));
  EXPECT_EQ(a.gradient().item(), 4);
  EXPECT_EQ(b.gradient().item(), 1);
}

TEST(TapeTest, ABranchThatTheOutputIgnoresGivesNoGradient) {
  const Tensor used = Floats({1}).RequireGradient();
  const Tensor ignored = Floats({1}).RequireGradient();
  Tape tape;
  Exp(ignored);
  tape.Backward(Exp(used));
  EXPECT_TRUE(used.has_gradient());
  EXPECT_FALSE(ignored.has_gradient());
}

TEST(TapeTest, WalksAHundredThousandOperatorsAndFreesThem) {
  const Tensor x = Floats({1}).RequireGradient();
  const size_t before = StatisticsOfPool(TestDevice()).bytes_in_use;
  Tape tape;
  Tensor y = x;
  for (int i = 0; i < 100'000; ++i) y = -y;
  tape.Backward(y);
  EXPECT_LT(StatisticsOfPool(TestDevice()).bytes_in_use, before + 4096);
  EXPECT_EQ(x.gradient().item(), 1);
}

TEST(TapeTest, ReportsEachLeafOnceItsLastUseIsDone) {
  const Tensor first = Floats({2}).RequireGradient();
  const Tensor second = Floats({5}).RequireGradient();
  std::vector<double> finished;
  Tape tape;
  const Tensor inner = Square(first) * second;
  tape.Backward(inner * first, [&](const internal::GradientSlot& leaf) {
    finished.push_back((&leaf == first.state().slot.get() ? first : second).gradient().item());
  });
  EXPECT_THAT(finished, ElementsAre(8, 60));
}

TEST(TapeTest, AnOperatorOfOnesOwnGetsItsGradientChecked) {
  const Tensor x = Floats({1, 2}).RequireGradient();
  Tape tape;
  tape.Backward(Record(x.Clone(), {{x, [](const Tensor& dy) { return dy * 7; }}}));
  EXPECT_THAT(Values(x.gradient()), ElementsAre(7, 7));
  const Tensor wrong = Record(x.Clone(), {{x, [](const Tensor& dy) { return Sum(dy); }}});
  EXPECT_THAT(ErrorOf([&] { tape.Backward(wrong); }), HasSubstr("as the gradient of float32 [2]"));
}

}  // namespace
}  // namespace lockstep
