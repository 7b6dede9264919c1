// A gradient either reaches its parameters, or the user is told.

#include <cmath>

#include "tests/support/support.h"

namespace lockstep {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TrainOptions PlainSgd(int64_t batch_size, int64_t epochs = 1) {
  return {.optimizer = {.kind = OptimizerKind::kSgd, .learning_rate = 1},
          .batch_size = batch_size,
          .epochs = epochs,
          .shuffle = false,
          .show_progress = false,
          .replay = true};
}

TEST(GradientFlowTest, ViewCloneAndToCarryIt) {
  const Tensor x = Floats({1, 2, 3, 4}).RequireGradient();
  const Tensor csr = ToCsr(Floats({0, 5}, {1, 2})).RequireGradient();
  Tape tape;
  const Tensor there_and_back = x.Clone().To(Device::kCpu).To(TestDevice());
  tape.Backward(Sum(Square(there_and_back.View({2}, 1))) + Sum(x.View({2, 2})) + Sum(x.Detach()) +
                3 * Sum(csr.Clone().To(Device::kCpu).To(TestDevice())));
  EXPECT_THAT(Values(x.gradient()), ElementsAre(1, 5, 7, 1));
  EXPECT_THAT(Values(csr.gradient()), ElementsAre(0, 3));
}

TEST(GradientFlowTest, ALookupInACopyOfATableReachesItsRows) {
  const Tensor table = Floats({1, 2, 3}, {3, 1}).RequireGradient(Storage::kRowSparse);
  Tape tape;
  tape.Backward(Lookup(table.Clone(), Ids({2})) + Lookup(table.View({2, 1}, 1), Ids({0})));
  EXPECT_THAT(Values(table.gradient()), ElementsAre(0, 1, 1));
}

TEST(GradientFlowTest, CallsThatCannotCarryItThrowUnlessItIsDetached) {
  Communicator& ranks = TestWorld().communicator();
  const Tensor x = Floats({1, 2}, {1, 2}).RequireGradient();
  const Tape tape;
  for (const auto& call : std::vector<std::function<void(const Tensor&)>>{
           [&](const Tensor& y) { ranks.AllGather(y); },
           [&](const Tensor& y) { ranks.AllReduce(y); },
           [&](const Tensor& y) { ranks.Broadcast(y); },
           [&](const Tensor& y) { AllReduceSparse(ranks, ToCsr(y)); },
           [&](const Tensor& y) { FromDLPack(ToDLPack(y)); },
           [&](const Tensor& y) { Floats({0, 0}, {1, 2}).CopyFrom(y); },
           [&](const Tensor& y) { y.CopyFrom(Floats({0, 0}, {1, 2})); }}) {
    EXPECT_THAT(ErrorOf([&] { call(2 * x); }), HasSubstr("pass its Detach()"));
    EXPECT_EQ(ErrorOf([&] { call((2 * x).Detach()); }), "no error");
  }
}

TEST(GradientFlowTest, AParameterThatTheFirstEpochNeverReachedIsNamedOnce) {
  const Module model({.device = TestDevice()});
  const Linear below(model.Child("below"), 1, 1);
  const Linear above(model.Child("above"), 1, 1);
  const auto log_of = [&](bool detaches) {
    testing::internal::CaptureStderr();
    Train(
        TestWorld(), model, TensorDataset(Tensor::Zeros({8, 1}), {}),
        [&](const Batch& batch) {
          const Tensor hidden = below(batch.inputs);
          return Tanh(above(detaches ? hidden.Detach() : hidden.Clone()));
        },
        PlainSgd(4, 3));
    return testing::internal::GetCapturedStderr();
  };
  EXPECT_EQ(log_of(/*detaches=*/false), "");
  EXPECT_THAT(
      log_of(/*detaches=*/true),
      testing::MatchesRegex(
          Rank() > 0 ? "" : "warning: no gradient reached below.weight, below.bias in[^\n]*\n"));
}

TEST(GradientFlowTest, HugeFiniteGradientsAreClippedToTheirNorm) {
  for (const double size : {1e19, 1e30}) {
    const Module model({.device = TestDevice()});
    const Tensor weights = model.Zeros("weights", {4});
    TrainOptions options = PlainSgd(8);
    options.optimizer.clip_norm = 1;
    const TrainResult result = Train(
        TestWorld(), model, TensorDataset(Tensor::Full({8, 4}, size), {}),
        [&](const Batch& batch) { return Sum(batch.inputs * weights, 1); }, options);
    EXPECT_EQ(result.skipped_steps, 0);
    EXPECT_THAT(Values(weights), testing::Each(testing::DoubleNear(-0.5, 1e-6)));
  }
}

// Most ranks get only ignored labels, or no sample at all.
TEST(GradientFlowTest, TheMeanLeavesIgnoredLabelsOutOnAllRanks) {
  const auto trained = [](const World& world, std::vector<int64_t> labels, int64_t accumulate,
                          const CrossEntropyOptions& options) {
    const Module model({.device = TestDevice()});
    const Tensor bias = model.Zeros("bias", {2});
    const int64_t count = std::ssize(labels);
    const TensorDataset data(Tensor::Zeros({count, 2}), Tensor::FromVector(std::move(labels)));
    const auto logits = [&](const Batch& batch) { return batch.inputs + bias; };
    TrainOptions plan = PlainSgd(count / accumulate, 4);
    plan.accumulate = accumulate;
    const TrainResult result = Train(
        world, model, data,
        [&](const Batch& batch) {
          return 0.5 * CrossEntropy(logits(batch), batch.labels, options);
        },
        plan);
    const Metrics metrics = ClassMetrics(world, data, logits, options);
    return std::vector{Values(bias)[0], result.train_loss.value_or(NAN), metrics.values.at("loss"),
                       metrics.values.at("accuracy")};
  };
  const std::vector<double> expected = trained(LoneWorld(), {0, 0, 1}, 1, {});
  for (const int64_t accumulate : {1, 2}) {
    EXPECT_THAT(
        trained(TestWorld(), {0, 0, -100, -100, -100, 1}, accumulate, {.ignored_label = -100}),
        testing::Pointwise(testing::DoubleNear(1e-6), expected));
  }
}

}  // namespace
}  // namespace lockstep
