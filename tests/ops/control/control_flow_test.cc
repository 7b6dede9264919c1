#include <cmath>

#include "ops/device/allocator.h"
#include "tests/support/operator_cases.h"

namespace lockstep {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Tensor Number(float value) { return Floats({value}, {}); }
bool Always(const LoopState& /*state*/) { return true; }

LOCKSTEP_OPERATOR_CASES(Control,
                        {"Unstack", kCapturable,
                         [](const Inputs& in) {
                           const Inputs rows = Unstack(in[0]);
                           return rows[0] * rows[2];
                         }},
                        {"Scan", kCapturable, [](const Inputs& in) {
                           const auto multiply = [](const LoopState& state, const Inputs& rows) {
                             const Tensor product = state[0] * rows[0];
                             return LoopStep{{product}, {product}};
                           };
                           return Scan(multiply, {in[1]}, {in[0]}, {{in[1].shape()}}).outputs[0];
                         }});

// i += 1, s += old i, from (1, 0).
LoopResult CountUp(const std::function<Predicate(const LoopState&)>& condition, int64_t bound) {
  return WhileLoop(
      condition, [](const LoopState& s) { return LoopStep{{s[0] + 1, s[1] + s[0]}}; },
      {Number(1), Number(0)}, bound);
}

TEST(WhileLoopTest, RunsWhileTheConditionHolds) {
  for (const int64_t bound : {5, 10}) {
    const LoopResult loop = CountUp([](const LoopState& s) { return s[0] <= 5; }, bound);
    EXPECT_THAT(Values(Stack(loop.state)), ElementsAre(6, 15));
    EXPECT_EQ(loop.steps, 5);
    EXPECT_FALSE(loop.hit_bound);
  }
}

TEST(WhileLoopTest, SaysWhenTheBoundEndedIt) {
  const LoopResult loop = CountUp(Always, 1000);
  EXPECT_THAT(Values(Stack(loop.state)), ElementsAre(1001, 500500));
  EXPECT_TRUE(loop.hit_bound);
}

TEST(WhileLoopTest, NoStepsKeepTheDeclaredShapesAndGiveZeroGradients) {
  const Tensor captured = Floats({1, 2}).RequireGradient();
  const Tensor table = Floats({1, 2}, {2, 1}).RequireGradient(Storage::kRowSparse);
  Tape tape;
  const auto body = [&](const LoopState& s) {
    return LoopStep{{s[0] + Sum(Lookup(table, Ids({0}))), s[1]}, {captured, Ids({1})}};
  };
  const LoopResult loop = WhileLoop([](const LoopState& s) { return s[0] < 0; }, body,
                                    {Number(1), Number(0)}, 10, {{{2}}, {{1}, DType::kInt64}});
  EXPECT_THAT(Values(Stack(loop.state)), ElementsAre(1, 0));
  EXPECT_EQ(loop.steps, 0);
  EXPECT_EQ(loop.outputs[0].shape(), Shape({0, 2}));
  EXPECT_EQ(loop.outputs[1].dtype(), DType::kInt64);
  tape.Backward(loop.state[0] + Sum(loop.outputs[0]));
  EXPECT_THAT(Values(captured.gradient()), ElementsAre(0, 0));
  EXPECT_EQ(PartsOfRowSparse(table.gradient()).ids.elements(), 0);
}

TEST(WhileLoopTest, TheGradientFollowsTheStepsTaken) {
  const Tensor x = Number(1).RequireGradient();
  Tape tape;
  const LoopResult loop =
      WhileLoop([](const LoopState& s) { return s[0] < 100; },
                [](const LoopState& s) { return LoopStep{{2 * s[0]}}; }, {x}, 50);
  tape.Backward(loop.state[0]);
  EXPECT_EQ(loop.state[0].item(), 128);
  EXPECT_EQ(x.gradient().item(), 128);
}

TEST(WhileLoopTest, AStateThatIsAlsoEmittedGetsBothGradients) {
  const Tensor s = Number(1).RequireGradient();
  Tape tape;
  const LoopResult loop =
      WhileLoop(Always, [](const LoopState& state) { return LoopStep{state, state}; }, {s}, 5,
                {LoopOutput{}});
  tape.Backward(2 * Sum(loop.outputs[0]) + 3 * loop.state[0]);
  EXPECT_EQ(s.gradient().item(), 13);
}

TEST(WhileLoopTest, MemoryFollowsTheStepsAndNotTheBound) {
  const auto held_with = [](int64_t bound) {
    Tape tape;
    const auto body = [](const LoopState& s) {
      return LoopStep{{s[0] + 1}, {BroadcastTo(s[0], {1000})}};
    };
    const LoopResult loop = WhileLoop([](const LoopState& s) { return s[0] < 3; }, body,
                                      {Number(0).RequireGradient()}, bound, {{{1000}}});
    EXPECT_EQ(loop.outputs[0].shape(), Shape({3, 1000}));
    const PoolStatistics pool = StatisticsOfPool(TestDevice());
    return pool.bytes_in_use + pool.bytes_cached;
  };
  held_with(3);
  const size_t with_tight_bound = held_with(3);
  EXPECT_EQ(held_with(1'000'000), with_tight_bound);
}

TEST(WhileLoopTest, AHundredThousandStepsGoBackwardWithNoRecursion) {
  const Tensor step = Number(0.5).RequireGradient();
  Tape tape;
  const LoopResult loop =
      WhileLoop(Always, [&](const LoopState& s) { return LoopStep{{s[0] + step}, s}; }, {Number(0)},
                100'000, {LoopOutput{}});
  tape.Backward(loop.state[0] + 0 * Sum(loop.outputs[0]));
  EXPECT_EQ(step.gradient().item(), 100'000);
}

TEST(WhileLoopTest, LoopsNestAndKeepACapturedTablesGradientSparse) {
  const Tensor table = Floats({1, 10, 100, 1000}, {4, 1}).RequireGradient(Storage::kRowSparse);
  Tape tape;
  // Row i is added i + 1 times.
  const auto outer = [&](const LoopState& s) {
    const Tensor row = Cast(s[0], DType::kInt64);
    const auto inner = [&](const LoopState& sum) {
      return LoopStep{{sum[0] + Sum(Lookup(table, row))}};
    };
    return LoopStep{
        {s[0] + 1,
         WhileLoop(Always, inner, {s[1]}, static_cast<int64_t>(row.item()) + 1).state[0]}};
  };
  const Tensor sum = WhileLoop(Always, outer, {Number(0), Number(0)}, 3).state[1];
  tape.Backward(sum);
  EXPECT_EQ(sum.item(), 321);
  EXPECT_THAT(Values(PartsOfRowSparse(table.gradient()).values), ElementsAre(1, 2, 3));
}

TEST(WhileLoopTest, MistakesInTheBodyNameTheStep) {
  const auto error_if_third_step_gives = [](const LoopStep& wrong) {
    int step = 0;
    return ErrorOf([&] {
      WhileLoop(Always, [&](const LoopState& s) { return ++step == 3 ? wrong : LoopStep{s, s}; },
                {Number(1)}, 9, {LoopOutput{}});
    });
  };
  EXPECT_THAT(error_if_third_step_gives({{Floats({1, 2})}, {Number(1)}}),
              HasSubstr("step 3 made state 0 float32 [2]"));
  EXPECT_THAT(error_if_third_step_gives({{Cast(Number(1), DType::kFloat64)}, {Number(1)}}),
              HasSubstr("step 3 made state 0 float64 []"));
  EXPECT_THAT(error_if_third_step_gives({{Tensor()}, {Number(1)}}), HasSubstr("state 0 undefined"));
  EXPECT_THAT(error_if_third_step_gives({{Number(1)}, {}}),
              HasSubstr("step 3 gave 0 output tensors, and 1 were declared"));
  EXPECT_THAT(error_if_third_step_gives({{Number(1)}, {Floats({1})}}),
              HasSubstr("step 3 made output 0 float32 [1]"));
  EXPECT_THAT(ErrorOf([] { CountUp([](const LoopState& s) { return Stack(s); }, 1); }),
              HasSubstr("single element"));
  EXPECT_THAT(ErrorOf([] { CountUp(Always, -1); }), HasSubstr("the bound is negative"));
}

TEST(ScanTest, TakesNoRowsAndRefusesUnequalOnes) {
  const auto add = [](const LoopState& /*state*/, const Inputs& rows) {
    return LoopStep{{}, {rows[0] + rows[1]}};
  };
  EXPECT_THAT(Values(Scan(add, {}, {Floats({1, 2}), Floats({10, 20})}, {LoopOutput{}}).outputs[0]),
              ElementsAre(11, 22));
  EXPECT_EQ(Scan(add, {}, {Floats({}), Floats({})}, {LoopOutput{}}).outputs[0].shape(), Shape{0});
  EXPECT_THAT(ErrorOf([&] { Scan(add, {}, {Floats({1, 2}), Floats({1})}); }),
              HasSubstr("differ in their number of rows"));
}

TEST(CondTest, TheBranchNotTakenReachesNoGradient) {
  for (const auto& [value, slope] : {std::pair(-4.0F, -1.0), {4.0F, 0.25}}) {
    const Tensor x = Number(value).RequireGradient();
    Tape tape;
    tape.Backward(Cond(x >= 0, [&] { return Sqrt(x); }, [&] { return -x; }));
    EXPECT_EQ(x.gradient().item(), slope);
  }
  EXPECT_THAT(ErrorOf([] { Cond(Number(NAN), [] {}, [] {}); }), HasSubstr("NaN"));
}

}  // namespace
}  // namespace lockstep
