#include "comm/gradients/gradient_reducer.h"

#include <chrono>
#include <thread>

#include "comm/gradients/gradient_accumulator.h"
#include "comm/group/overlap_queue.h"
#include "ops/device/timeline.h"
#include "tests/support/support.h"

namespace lockstep {
namespace {

using testing::Each;
using testing::ElementsAre;
using Member = BucketPlan::Member;

TEST(BucketPlanTest, FillsBucketsFromTheLastParameterAndLeavesTablesOut) {
  const std::vector<BucketPlan> plan = PlanBuckets({5, -1, 100, 20, 3}, 40);
  ASSERT_EQ(plan.size(), 3);
  EXPECT_THAT(plan[0].members, ElementsAre(Member{4, 0}, Member{3, 16}));
  EXPECT_EQ(plan[0].elements, 48);
  EXPECT_THAT(plan[1].members, ElementsAre(Member{2, 0}));
  EXPECT_THAT(plan[2].members, ElementsAre(Member{0, 0}));
  EXPECT_EQ(PlanBuckets({-1}, 40).size(), 1);
}

Tensor Ones(const Shape& shape, Storage storage = Storage::kDense) {
  return Tensor::Full(shape, 1, {.device = TestDevice()}).RequireGradient(storage);
}

class StepReducer {
 public:
  StepReducer(const std::vector<Tensor>& leaves, ReducerOptions options)
      : reducer_(TestWorld().communicator(), AsParameters(leaves), options) {}

  void Accumulate(Tape& tape, const Tensor& losses) { accumulator_.Accumulate(tape, losses); }
  ReducedGradients Reduce(Tape& tape, const Tensor& losses) {
    accumulator_.AccumulateLast(tape, losses);
    return reducer_.Exchange(accumulator_.Finish());
  }
  void SumOverRanks(const Tensor& tensor) {
    reducer_.RunBetweenBuckets([&] { TestWorld().communicator().AllReduce(tensor); });
  }

 private:
  GradientReducer reducer_;
  GradientAccumulator accumulator_{reducer_};
};

// With one bucket, and with one for each parameter, in turn and overlapped.
class GradientReducerTest : public testing::TestWithParam<ReducerOptions> {
 protected:
  static StepReducer Reducer(const std::vector<Tensor>& parameters) {
    return {parameters, GetParam()};
  }
  Tape tape_;
};

INSTANTIATE_TEST_SUITE_P(Buckets, GradientReducerTest,
                         testing::Values(ReducerOptions{}, ReducerOptions{.bucket_bytes = 1},
                                         ReducerOptions{.bucket_bytes = 1, .overlap = true}));

Tensor OnTheWayBack(const Tensor& x, const std::function<void()>& action) {
  return Record(x.Detach().Clone(), {{x, [action](const Tensor& gradient) {
                                        action();
                                        return gradient;
                                      }}});
}

TEST(OverlapTest, APassesOwnSumsKeepTheirPlaceAmongBucketsWhicheverRanksOverlap) {
  const std::vector<Tensor> p = {Ones({1}), Ones({1}), Ones({1})};
  StepReducer reducer(p, {.bucket_bytes = 1, .overlap = Rank() % 2 == 0});
  const Tensor count = Floats({1, 1, 1});
  const auto sum = [&] { reducer.SumOverRanks(count); };
  Tape tape;
  sum();
  const ReducedGradients reduced = reducer.Reduce(tape, OnTheWayBack(p[0] * p[1], sum) * p[2]);
  EXPECT_THAT(Values(count), Each(Ranks() * Ranks()));
  EXPECT_THAT(Values(Concatenate(reduced.sums)), Each(Ranks()));
}

TEST(OverlapTest, TheTimelineShowsABucketDuringBackward) {
  if (Ranks() == 1) GTEST_SKIP() << "one rank sends nothing";
  Timeline timeline(TestDevice());
  timeline.set_detailed(true);
  const std::vector<Tensor> p = {Ones({1}), Ones({1})};
  StepReducer reducer(p, {.bucket_bytes = 1, .overlap = true});
  std::vector<Span> spans;
  const auto wait_for_a_bucket = [&] {
    while (std::ranges::count(spans, Task::kBucket, &Span::task) == 0)
      std::ranges::copy(timeline.Take(), std::back_inserter(spans));
  };
  Tape tape;
  reducer.Reduce(tape, OnTheWayBack(p[0], wait_for_a_bucket) * p[1]);
  const Span bucket = *std::ranges::find(spans, Task::kBucket, &Span::task);
  const Span backward = timeline.Take().front();
  EXPECT_EQ(backward.task, Task::kBackward);
  EXPECT_NE(bucket.lane, backward.lane);
  EXPECT_LT(backward.begin, bucket.end);
  EXPECT_LT(bucket.begin, backward.end);
}

TEST_P(GradientReducerTest, SumsOverRanksAndStartsEachStepAfresh) {
  const std::vector<Tensor> p = {Ones({2}), Ones({2}), Ones({2})};
  StepReducer reducer = Reducer(p);
  for (int step = 1; step <= 3; ++step) {
    // Ranks finish the parameters in different orders.
    Tensor losses = Floats({1, 1}) * step;
    for (int i = 0; i < 3; ++i) losses = losses * (p[(i + Rank()) % 3] * (i + 1));
    const ReducedGradients reduced = reducer.Reduce(tape_, losses);
    for (const Tensor& sum : reduced.sums) EXPECT_THAT(Values(sum), Each(6 * step * Ranks()));
    EXPECT_EQ(reduced.loss_sum.item(), 12 * step * Ranks());
    EXPECT_EQ(reduced.loss_count.item(), 2 * Ranks());
  }
}

TEST_P(GradientReducerTest, RanksMayLoopThroughALayerDifferentNumbersOfTimes) {
  const Tensor looped = Ones({1});
  const Tensor always = Ones({1});
  StepReducer reducer = Reducer({always, looped});
  for (int step = 0; step < 2; ++step) {
    // Each rank's turn to loop 0 times comes after a step that left a gradient in the bucket.
    Tensor x = always * 1;
    for (int i = 0; i < (Rank() == step % Ranks() ? 0 : 3); ++i) x = x * looped;
    const ReducedGradients reduced = reducer.Reduce(tape_, x);
    EXPECT_EQ(reduced.sums[1].item(), 3 * (Ranks() - 1));
    EXPECT_THAT(Values(reduced.reached), ElementsAre(Ranks(), Ranks() - 1));
  }
}

TEST_P(GradientReducerTest, TablesThatOneRankOrNoRankUsedAndEmptyGradientsAreValid) {
  const std::vector<Tensor> tables = {Ones({4, 1}, Storage::kRowSparse),
                                      Ones({4, 1}, Storage::kRowSparse),
                                      Ones({4, 1}, Storage::kRowSparse)};
  StepReducer reducer = Reducer(tables);
  Tensor losses = Lookup(tables[2], Ids({}));
  if (Rank() == Ranks() - 1) losses = Concatenate({losses, Lookup(tables[0], Ids({2}))});
  const ReducedGradients reduced = reducer.Reduce(tape_, losses);
  EXPECT_THAT(Values(reduced.sums[0]), ElementsAre(0, 0, 1, 0));
  EXPECT_EQ(PartsOfRowSparse(reduced.sums[1]).ids.size(0), 0);
  EXPECT_EQ(PartsOfRowSparse(reduced.sums[2]).ids.size(0), 0);
  EXPECT_THAT(Values(reduced.reached), ElementsAre(1, 0, Ranks()));
}

TEST_P(GradientReducerTest, ATableUsedWholeOnOneRankGetsTheDenseSumWhateverItDeclared) {
  for (const Storage declared : {Storage::kDense, Storage::kRowSparse}) {
    const Tensor table = Ones({3, 1}, declared);
    StepReducer reducer = Reducer({table});
    Tensor losses = Lookup(table, Ids({1}));
    if (Rank() == 0) losses = losses + Sum(table) * 10;
    const Tensor sum = reducer.Reduce(tape_, losses).sums[0];
    EXPECT_EQ(sum.storage(), declared);
    EXPECT_THAT(Values(sum), ElementsAre(10, 10 + Ranks(), 10));
  }
}

TEST_P(GradientReducerTest, CountsTokensOverRanksAndAccumulatedBatches) {
  const Tensor weight = Ones({1});
  StepReducer reducer = Reducer({weight});
  const auto tokens_on = [&](int rank, int64_t count) {
    return Rank() == rank ? Tensor::Full({count}, 2, weight.options()) * weight : Tensor();
  };
  reducer.Accumulate(tape_, tokens_on(0, 1));
  const ReducedGradients reduced = reducer.Reduce(tape_, tokens_on(Ranks() - 1, 99));
  EXPECT_EQ(reduced.loss_count.item(), 100);
  EXPECT_EQ(reduced.sums[0].item(), 200);
}

TEST(OverlapTest, ABucketArrivesWhileBackwardIsStillRunning) {
  const Tensor early_layer = Ones({1});
  const Tensor late_layer = Ones({1});
  StepReducer reducer({early_layer, late_layer}, {.bucket_bytes = 1, .overlap = true});
  // The early layer's backward goes on only once the late layer's sum has come in.
  const auto wait_for_late_layer = [&](const Tensor& dy) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60);
    while (late_layer.gradient().item() != Ranks() && std::chrono::steady_clock::now() < deadline)
      std::this_thread::yield();
    EXPECT_EQ(late_layer.gradient().item(), Ranks());
    return dy;
  };
  Tape tape;
  reducer.Reduce(tape,
                 Record(early_layer.Clone(), {{early_layer, wait_for_late_layer}}) * late_layer);
}

TEST(OverlapTest, AFailedTaskDropsThoseAfterItAndIsRethrown) {
  OverlapQueue queue(TestDevice());
  std::vector<int> done;
  queue.Submit([&] { done.push_back(1); });
  queue.Submit([] { throw Failure("lost"); });
  queue.Submit([&] { done.push_back(3); });
  EXPECT_EQ(ErrorOf([&] { queue.Join(); }), "lost");
  EXPECT_THAT(done, ElementsAre(1));
}

}  // namespace
}  // namespace lockstep
