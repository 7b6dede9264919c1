#include "runtime/optim/optimizer.h"

#include <cmath>

#include "comm/gradients/gradient_accumulator.h"
#include "ops/tensor/in_place.h"
#include "ops/tensor/tensor_state.h"
#include "tests/support/support.h"

namespace lockstep {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using enum OptimizerKind;

// Steps an optimizer on all ranks.
class Stepper {
 public:
  Stepper(const std::vector<Tensor>& parameters, const OptimizerOptions& options)
      : reducer_(TestWorld().communicator(), AsParameters(parameters)),
        optimizer_(AsParameters(parameters), {options}),
        rate_(ScheduledRate(options, 0, 1)) {}

  void Step(const std::function<Tensor()>& losses) {
    Tape tape;
    optimizer_.SetRate(0, rate_);
    GradientAccumulator accumulator(reducer_);
    accumulator.AccumulateLast(tape, losses());
    optimizer_.Step(reducer_.Exchange(accumulator.Finish()));
  }
  StepStats Tally() const { return optimizer_.ReadStats(); }

 private:
  GradientReducer reducer_;
  Optimizer optimizer_;
  double rate_;
};

Tensor Table(const std::vector<float>& column, Storage storage = Storage::kRowSparse) {
  return Floats(column, {std::ssize(column), 1}).RequireGradient(storage);
}

const std::vector<OptimizerOptions>& EveryRule() {
  static const std::vector<OptimizerOptions> rules = {
      {.kind = kSgd, .learning_rate = 0.1, .momentum = 0.9, .weight_decay = 0.1, .clip_norm = 0.5},
      {.kind = kAdagrad, .learning_rate = 0.1, .weight_decay = 0.1, .clip_norm = 0.5},
      {.kind = kAdam, .learning_rate = 0.1, .weight_decay = 0.1, .epsilon = 1e-12},
      {.kind = kAdamW, .learning_rate = 0.1, .weight_decay = 0.1, .epsilon = 1e-12}};
  return rules;
}

TEST(OptimizerTest, LazyEqualsDenseWhenEveryRowIsTouchedWithDuplicatesAndClipping) {
  for (const OptimizerOptions& options : EveryRule()) {
    const auto train = [&](Storage storage) {
      const Tensor table = Table({1, -2, 3}, storage);
      Stepper stepper({table}, options);
      for (int step = 0; step < 20; ++step)
        stepper.Step([&] { return Square(Lookup(table, Ids({0, 0, 0, 1, 2, Rank() % 3})) - 5); });
      return table;
    };
    const Tensor lazy = train(Storage::kRowSparse);
    EXPECT_LT(LargestDifference(lazy, train(Storage::kDense)), 1e-6);
    EXPECT_GT(LargestDifference(lazy, Table({1, -2, 3})), 0.1);
  }
}

TEST(OptimizerTest, AClippedStepHasTheGivenNormHoweverManyIdsRepeat) {
  const TensorOptions on_device{.device = TestDevice()};
  for (const double distinct : {1, 100, 9000, 20'000}) {
    const Tensor table =
        Tensor::Zeros({20'000, 19}, on_device).RequireGradient(Storage::kRowSparse);
    const Tensor ids =
        Cast(RandomUniform(RandomKey(1), {20'000}, 0, distinct, on_device), DType::kInt32);
    Stepper stepper({table}, {.kind = kSgd, .learning_rate = 1, .clip_norm = 2});
    stepper.Step([&] { return Lookup(table, ids) * 1e6; });
    EXPECT_NEAR(Sum(Square(table)).item(), 4, 1e-4) << distinct;
  }
}

TEST(OptimizerTest, RowwiseAdagradAccumulatesTheMeanOfARowsSquares) {
  const Tensor table = Floats({0, 0, 0, 0}, {2, 2}).RequireGradient(Storage::kRowSparse);
  const Tensor dense = Floats({0, 0}).RequireGradient();
  Stepper stepper({table, dense}, {.kind = kRowwiseAdagrad, .learning_rate = 1});
  for (int step = 0; step < 2; ++step)
    stepper.Step([&] { return Sum((Lookup(table, Ids({1})) + dense) * Floats({1, 7}), 1); });
  // The accumulator of row 1 is 25, and then 50.
  const double rate = 1 / std::sqrt(25) + 1 / std::sqrt(50);
  const auto near = testing::DoubleNear(1e-6);
  EXPECT_THAT(Values(table), testing::Pointwise(near, {0.0, 0.0, -rate, -7 * rate}));
  EXPECT_THAT(Values(dense), testing::Pointwise(near, {-5 * rate, -5 * rate}));
}

TEST(OptimizerTest, ARowDecaysOnlyOnTheStepsThatTouchIt) {
  for (const OptimizerKind kind : {kSgd, kAdamW}) {
    const Tensor table = Table({1, 1, 1});
    Stepper stepper({table}, {.kind = kind, .learning_rate = 0.5, .weight_decay = 1});
    for (int step = 1; step <= 5; ++step) {
      stepper.Step(
          [&] { return Lookup(table, step == 1 || step == 5 ? Ids({0, 1}) : Ids({1})) * 0; });
    }
    EXPECT_THAT(Values(table), ElementsAre(0.25, 0.03125, 1));
  }
}

TEST(OptimizerTest, WhatNoRankReachedOrTouchedIsLeftAlone) {
  for (const OptimizerOptions& options : EveryRule()) {
    const std::vector<Tensor> p = {Table({1}, Storage::kDense), Table({2}, Storage::kDense),
                                   Table({3}), Table({4})};
    Stepper stepper(p, options);
    stepper.Step([&] { return p[0] + Sum(Lookup(p[3], Ids({}))); });
    EXPECT_LT(p[0].item(), 1);
    EXPECT_THAT(Values(Concatenate({p[1], p[2], p[3]})), ElementsAre(2, 3, 4));

    // Adam's first step has the size of the rate, however late it comes.
    stepper.Step([&] { return p[1] * 1; });
    if (options.kind == kAdam) {
      EXPECT_THAT(p[1].item(), DoubleNear(1.9, 1e-6));
    }
  }
}

TEST(OptimizerTest, EveryRankSkipsAStepWhenOneHasANonFiniteGradient) {
  for (const Storage poisoned : {Storage::kDense, Storage::kRowSparse}) {
    const std::vector<Tensor> p = {Table({1}, poisoned), Table({1}, Storage::kDense)};
    Stepper stepper(p, {.kind = kAdam, .learning_rate = 0.25});
    const auto losses = [&](double factor) {
      return Lookup(p[0], Ids({0})) * (Rank() == Ranks() - 1 ? factor : 1) + p[1];
    };
    stepper.Step([&] { return losses(NAN); });
    stepper.Step([&] { return losses(INFINITY); });
    EXPECT_THAT(Values(Concatenate(p)), ElementsAre(1, 1));
    EXPECT_EQ(stepper.Tally().skipped_in_a_row, 2);

    stepper.Step([&] { return losses(1); });
    EXPECT_THAT(Values(Concatenate(p)), testing::Each(DoubleNear(0.75, 1e-6)));
    EXPECT_EQ(stepper.Tally().skipped, 2);
    EXPECT_EQ(stepper.Tally().skipped_in_a_row, 0);
  }
}

TEST(OptimizerTest, ABadIndexBlocksTheUpdate) {
  const Tensor table = Table({1, 2}, Storage::kDense);
  Stepper stepper({table}, {.kind = kSgd});
  stepper.Step([&] { return Lookup(table, Ids({0, 2})); });
  EXPECT_THAT(ErrorOf([&] { stepper.Tally(); }), HasSubstr("id 2 is outside"));
  EXPECT_THAT(Values(table), ElementsAre(1, 2));
}

TEST(OptimizerTest, ClippingAndUpdatesHaveTheSameBitsOnEveryInstructionSetAndThreadCount) {
  if (Ranks() > 1) GTEST_SKIP() << "runs threads of its own";
  const TensorOptions on_device{.device = TestDevice()};
  const Tensor ids = Cast(RandomUniform(RandomKey(1), {4000}, 0, 3000, on_device), DType::kInt32);
  for (const OptimizerOptions& options : EveryRule()) {
    const auto train = [&] {
      const Tensor table = RandomUniform(RandomKey(2), {3000, 19}, -9, 9, on_device)
                               .RequireGradient(Storage::kRowSparse);
      const Tensor dense =
          RandomUniform(RandomKey(3), {4000, 19}, -9, 9, on_device).RequireGradient();
      Stepper stepper({table, dense}, options);
      for (int step = 0; step < 3; ++step)
        stepper.Step([&] { return Sum(Square(Lookup(table, ids) * dense), 1); });
      return Concatenate({table, dense});
    };
    const Tensor first = train();
    ForEachCpuSetting([&] { EXPECT_TRUE(SameBits(train(), first)); });
  }
}

TEST(OptimizerTest, RefusesOptionsThatMakeNoSense) {
  const auto error_for = [](const OptimizerOptions& options) {
    return ErrorOf([&] { const Optimizer optimizer(AsParameters({Table({1})}), {options}); });
  };
  EXPECT_THAT(error_for({.learning_rate = -1}), HasSubstr("learning_rate"));
  EXPECT_THAT(error_for({.clip_norm = NAN}), HasSubstr("clip_norm"));
  EXPECT_THAT(error_for({.kind = kAdam, .momentum = 0.9}), HasSubstr("momentum is for SGD"));
}

// More parameters than one launch carries, some of them longer than a block, among tables.
TEST(OptimizerTest, OneNormAndOneUpdateReachEveryElementOfManyParameters) {
  const auto norm_with_spare_rows = [](int64_t spare) {
    std::vector<Tensor> weights;
    ReducedGradients gradients{.loss_sum = Floats({1}, {}), .loss_count = Floats({1}, {})};
    double squares = 0;
    for (int64_t i = 0; i < 150; ++i) {
      const int64_t rows = i % 50 == 7 ? 3000 : i % 9;
      const Tensor values = RandomNormal(RandomKey(i), {rows + spare, 3}, 0, 1).To(TestDevice());
      weights.push_back(Tensor::Zeros({rows, 3}, values.options()));
      gradients.sums.push_back(values.View({rows, 3}));
      for (const double value : Values(gradients.sums.back())) squares += value * value;
      if (i % 25 != 7) continue;
      const auto stored = std::make_shared<internal::RowSet>(Iota(rows + spare, TestDevice()),
                                                             Ids({rows}).View({}));
      gradients.sums.back() = internal::MakeRowSparse({rows, 3}, stored, values);
    }
    gradients.reached = Tensor::Full({150}, 1, {.device = TestDevice()});
    Optimizer optimizer(AsParameters(weights), {{.kind = OptimizerKind::kSgd}});
    optimizer.SetRate(0, 1);
    optimizer.Step(gradients);
    for (size_t i = 0; i < weights.size(); ++i)
      EXPECT_EQ(Values(-weights[i]), Values(gradients.sums[i])) << i;
    EXPECT_NEAR(optimizer.ReadStats().last_gradient_norm, std::sqrt(squares), 1e-4);
    return optimizer.ReadStats().last_gradient_norm;
  };
  const double norm = norm_with_spare_rows(0);
  ForEachCpuSetting([&] { EXPECT_EQ(norm_with_spare_rows(5000), norm); });
}

}  // namespace
}  // namespace lockstep
