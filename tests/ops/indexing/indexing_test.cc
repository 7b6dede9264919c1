#include <algorithm>
#include <cmath>
#include <numeric>

#include "tests/support/operator_cases.h"

namespace lockstep {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Tensor WeighedByIndex(const TopKResult& top) {
  return top.values * Cast(top.indices + 1, top.values.dtype());
}

LOCKSTEP_OPERATOR_CASES(
    Indexing, {"Gather", kCapturable, [](const Inputs& in) { return Gather(in[0], 1, in[1]); }},
    {"GatherLastAxis", kCapturable,
     [](const Inputs& in) { return Gather(in[0], -1, Cast(in[1], DType::kInt32)); }},
    {"ScatterAdd", kCapturable,
     [](const Inputs& in) { return ScatterAdd(in[0], 1, in[1], in[2]); }},
    {"ScatterAddPartOfSource", kCapturable,
     [](const Inputs& in) { return ScatterAdd(in[0], 0, in[1], in[2]); }},
    {"TopK", kCapturable, [](const Inputs& in) { return WeighedByIndex(TopK(in[0], 5)); }},
    {"TopKSmallest", kCapturable,
     [](const Inputs& in) { return WeighedByIndex(TopK(in[0], 2, 0, /*largest=*/false)); }},
    {"CumSum", kCapturable, [](const Inputs& in) { return CumSum(in[0], -1); }},
    {"CumSumLongAxis", kCapturable, [](const Inputs& in) { return CumSum(in[0], 1); }});

// On the CPU, from 0 to `limit` - 1.
Tensor RandomIntegers(int64_t seed, const Shape& shape, double limit) {
  return Cast(RandomUniform(RandomKey(seed), shape, 0, limit - 0.01), DType::kInt64);
}

TEST(IndexingTest, ABadIndexThrowsAtTheNextRead) {
  const Tensor x = Floats({1, 2, 3}).RequireGradient();
  for (const int64_t bad : {int64_t{-1}, int64_t{3}, INT64_MAX}) {
    const auto gradient_of = [&](const Tensor& index, bool scatters) {
      Tape tape;
      tape.Backward(scatters ? ScatterAdd(x, 0, index, x) : Gather(x, 0, index));
      Values(x.gradient());
    };
    EXPECT_EQ(ErrorOf([&] { gradient_of(Ids({0, bad}), false); }),
              absl::StrCat("Gather: index ", bad, " is outside [0, 3)"));
    EXPECT_EQ(ErrorOf([&] { gradient_of(Ids({0, bad}), true); }),
              absl::StrCat("ScatterAdd: index ", bad, " is outside [0, 3)"));
  }
  EXPECT_THAT(ErrorOf([] { Values(Gather(Floats({}), 0, Ids({0}))); }),
              HasSubstr("outside [0, 0)"));
}

TEST(IndexingTest, ErrorsNameTheOperatorAndShapes) {
  const Tensor x = Floats({1, 2, 3, 4, 5, 6}, {2, 3});
  const Tensor column = Reshape(Ids({0, 0, 0}), {3, 1});
  EXPECT_THAT(ErrorOf([&] { Gather(x, 0, Ids({0})); }),
              HasSubstr("Gather: the index [1] must have as many axes as [2, 3]"));
  EXPECT_THAT(ErrorOf([&] { Gather(x, 1, column); }), HasSubstr("no larger outside axis 1"));
  EXPECT_THAT(ErrorOf([&] { Gather(x, 1, x); }), HasSubstr("Gather: needs int32 or int64 indices"));
  EXPECT_THAT(
      ErrorOf([&] { ScatterAdd(x, 0, column, x); }),
      HasSubstr("ScatterAdd: the index [3, 1] must have as many axes as the source [2, 3]"));
  EXPECT_EQ(ErrorOf([&] { TopK(x, 4); }), "TopK: cannot take 4 elements from axis 1 of [2, 3]");
  EXPECT_EQ(ErrorOf([&] { CumSum(x, 2); }), "CumSum: shape [2, 3] has no axis 2");
}

TEST(IndexingTest, EmptyOperandsGiveEmptyResultsAndZeroGradients) {
  const Tensor x = Floats({1, 2}).RequireGradient();
  Tape tape;
  tape.Backward(Concatenate({Gather(x, 0, Ids({})), TopK(x, 0).values}));
  EXPECT_THAT(Values(x.gradient()), ElementsAre(0, 0));
  EXPECT_THAT(Values(ScatterAdd(x, 0, Ids({}), Floats({}))), ElementsAre(1, 2));
  EXPECT_EQ(TopK(Floats({}, {0, 3}), 2).indices.shape(), (Shape{0, 2}));
  EXPECT_EQ(CumSum(Floats({}, {2, 0}), 1).shape(), (Shape{2, 0}));
}

TEST(IndexingTest, IntegersStayExact) {
  constexpr int64_t kOdd = (int64_t{1} << 60) + 1;
  const Tensor x = Ids({kOdd - 1, kOdd, -3});
  EXPECT_THAT(Gather(x, 0, Ids({1, 2})).ToVector<int64_t>(), ElementsAre(kOdd, -3));
  EXPECT_THAT(ScatterAdd(x, 0, Ids({2, 2, 0}), x).ToVector<int64_t>(),
              ElementsAre(kOdd - 4, kOdd, 2 * kOdd - 4));
  EXPECT_THAT(TopK(x, 1).values.ToVector<int64_t>(), ElementsAre(kOdd));
  EXPECT_THAT(CumSum(x, 0).ToVector<int64_t>(), ElementsAre(kOdd - 1, 2 * kOdd - 1, 2 * kOdd - 4));
  const Tensor narrow = Cast(Ids({INT32_MAX, 1}), DType::kInt32);
  EXPECT_THAT(CumSum(narrow, 0).ToVector<int64_t>(), ElementsAre(INT32_MAX, int64_t{1} << 31));
  EXPECT_THAT(ScatterAdd(narrow, 0, Ids({1}), -narrow).ToVector<int32_t>(),
              ElementsAre(INT32_MAX, 1 - INT32_MAX));
}

TEST(ScatterAddTest, LongSumsHaveTheSameBitsEverywhere) {
  const Tensor index = RandomIntegers(1, {50'000}, 7);
  const Tensor source = RandomNormal(RandomKey(2), {50'000}, 0, 1);
  std::vector<double> sums(7);
  for (int64_t i = 0; i < index.size(0); ++i)
    sums[index.data<int64_t>()[i]] += source.data<float>()[i];
  const Tensor on_cpu = ScatterAdd(Tensor::Zeros({7}), 0, index, source);
  EXPECT_LT(LargestDifference(on_cpu, Tensor::FromVector(sums)), 1e-3);
  ForEachCpuSetting([&] {
    const Tensor zeros = Tensor::Zeros({7}, {.device = TestDevice()});
    EXPECT_TRUE(
        SameBits(ScatterAdd(zeros, 0, index.To(TestDevice()), source.To(TestDevice())), on_cpu));
  });
}

TEST(TopKTest, NanIsLargestAndTiesKeepTheirOrder) {
  const Tensor x = Floats({-0.0F, NAN, INFINITY, 0, -NAN, -INFINITY});
  EXPECT_THAT(Values(TopK(x, 6).indices), ElementsAre(1, 4, 2, 0, 3, 5));
  EXPECT_THAT(Values(TopK(x, 6, 0, /*largest=*/false).indices), ElementsAre(5, 0, 3, 2, 1, 4));
}

// Around the length at which rows are cut, and with an odd number of pieces.
TEST(TopKTest, EqualsAStableSortWhateverTheLengthAndK) {
  for (const int64_t length : {1, 1023, 1024, 1025, 5000}) {
    const Tensor x = RandomIntegers(length, {2, length}, 300);
    for (const int64_t k : {int64_t{1}, length / 100, length / 3, length}) {
      for (const bool largest : {true, false}) {
        std::vector<int64_t> expected;
        for (const Tensor& row : Unstack(largest ? -x : x)) {
          std::vector<int64_t> order(length);
          std::iota(order.begin(), order.end(), 0);
          std::ranges::stable_sort(order, {},
                                   [keys = row.data<int64_t>()](int64_t i) { return keys[i]; });
          expected.insert(expected.end(), order.begin(), order.begin() + k);
        }
        const Tensor values = Cast(x, DType::kFloat32).To(TestDevice());
        EXPECT_EQ(TopK(values, k, 1, largest).indices.ToVector<int64_t>(), expected)
            << length << " " << k;
      }
    }
  }
}

// Around the length of a block, and of a block of blocks.
TEST(CumSumTest, EveryElementCountsOnceInBothDirections) {
  for (const int64_t length : {1, 63, 64, 65, 4096, 4097, 20'000}) {
    const Tensor x = Cast(RandomIntegers(length, {length}, 200) - 100, DType::kFloat32);
    std::vector<double> forward = Values(x);
    std::vector<double> backward = forward;
    std::partial_sum(forward.begin(), forward.end(), forward.begin());
    std::partial_sum(backward.rbegin(), backward.rend(), backward.rbegin());
    ForEachCpuSetting([&] {
      const Tensor leaf = x.To(TestDevice()).RequireGradient();
      Tape tape;
      const Tensor sums = CumSum(leaf, 0);
      EXPECT_EQ(Values(sums), forward) << length;
      tape.Backward(sums * leaf.Detach());
      EXPECT_EQ(Values(leaf.gradient()), backward) << length;
    });
  }
}

TEST(CumSumTest, Float32KeepsSmallTermsBesideALargeSum) {
  EXPECT_THAT(Values(CumSum(Floats({0x1p30F, 1, -0x1p30F}), 0)), ElementsAre(0x1p30, 0x1p30, 1));
}

}  // namespace
}  // namespace lockstep
