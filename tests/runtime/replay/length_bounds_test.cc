#include <cmath>
#include <iostream>
#include <numeric>
#include <random>
#include <set>

#include "runtime/train/static_inputs.h"
#include "tests/support/support.h"

namespace lockstep {
namespace {

using internal::LengthBounds;

TEST(LengthBoundsTest, HoldAtEveryStepAndNeverRise) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 300; ++trial) {
    std::vector<int64_t> lengths(random() % 200);
    const uint64_t shortest = trial % 3 == 0 ? random() % 50 : 0;
    const uint64_t spread = 1 + random() % 100;
    for (int64_t& length : lengths)
      length = static_cast<int64_t>(shortest + random() % (1 + random() % spread));
    if (trial % 50 == 0) lengths.push_back(2000);

    const LengthBounds bounds = LengthBounds::Of(lengths);
    const auto longer_than = [&](int64_t step) {
      return std::ranges::count_if(lengths, [&](int64_t length) { return length > step; });
    };
    ASSERT_EQ(longer_than(bounds.steps), 0);
    int64_t before = std::ssize(lengths);
    for (int64_t step = 0; step < bounds.steps; ++step) {
      const int64_t rows = bounds.MostRunningAt(step, std::ssize(lengths));
      ASSERT_GE(rows, longer_than(step)) << "trial " << trial << ", step " << step;
      ASSERT_LE(rows, std::exchange(before, rows)) << "trial " << trial << ", step " << step;
    }
  }
}

FlatBatch BatchOf(const std::vector<int64_t>& lengths) {
  const int64_t tokens = std::reduce(lengths.begin(), lengths.end());
  return FlatBatch::Of(
      {.inputs = Tensor::Zeros({tokens}, {DType::kInt32}), .lengths = Tensor::FromVector(lengths)},
      /*for_gpu=*/true);
}

TEST(LengthBoundsTest, BatchesWhoseStepsTakeOtherRowsShareNoSlots) {
  std::vector<int64_t> few_long(64, 8);
  std::fill_n(few_long.begin(), 8, 32);
  std::vector<int64_t> many_long(64, 0);
  std::fill_n(many_long.begin(), 22, 32);
  ASSERT_EQ(BatchOf(few_long).features[0].items, BatchOf(many_long).features[0].items);
  EXPECT_NE(StaticInputs::Describe(BatchOf(few_long), /*padded=*/true),
            StaticInputs::Describe(BatchOf(many_long), /*padded=*/true));
}

// Batches of 256 with the text benchmark's lengths, which are log-normal up to 128.
TEST(LengthBoundsTest, MostRowsThatACapturedLstmMultipliesAreLiveAndGraphsAreFew) {
  std::mt19937 random(1);
  std::lognormal_distribution<double> draw(std::log(32), 0.7);
  std::set<std::vector<int64_t>> graphs;
  int64_t live = 0;
  int64_t multiplied = 0;
  int64_t all = 0;
  for (int i = 0; i < 1000; ++i) {
    std::vector<int64_t> lengths(256);
    for (int64_t& length : lengths)
      length = std::clamp<int64_t>(static_cast<int64_t>(draw(random)), 1, 128);
    const FlatBatch batch = BatchOf(lengths);
    graphs.insert(StaticInputs::Describe(batch, /*padded=*/true));
    const LengthBounds bounds =
        StaticInputs(batch, /*padded=*/true).StandIn().sequences().on_device().bounds;
    for (int64_t step = 0; step < bounds.steps; ++step)
      multiplied += bounds.MostRunningAt(step, 256);
    live += batch.features[0].items;
    all += 256 * bounds.steps;
  }
  std::cout << "Of " << all << " rows, " << multiplied << " are multiplied and " << live
            << " live, in " << graphs.size() << " graphs.\n";
  EXPECT_GT(100 * live, 75 * multiplied);
  EXPECT_LE(graphs.size(), 6);
}

}  // namespace
}  // namespace lockstep
