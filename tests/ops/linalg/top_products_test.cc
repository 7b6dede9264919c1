#include <cmath>

#include "tests/support/support.h"

namespace lockstep {
namespace {

using testing::ElementsAre;

// Small whole numbers make every product exact, and many of them equal.
Tensor WholeNumbers(int seed, const Shape& shape) {
  return FloorDivide(RandomUniform(RandomKey(seed), shape, -3, 4, {.device = TestDevice()}), 1);
}

TEST(TopProductsTest, EqualsAStableSortOfAllProductsAcrossBlocks) {
  const Tensor queries = WholeNumbers(1, {259, 3});
  const Tensor items = WholeNumbers(2, {TestDevice() == Device::kCpu ? 1100 : 70, 3});
  const Tensor products = MatMul(queries, Transpose(items));
  const Tensor is_excluded = WholeNumbers(3, products.shape()) > 1;
  for (const int64_t k : {1, 7, 33}) {
    const TopKResult all = TopK(products, k);
    const TopKResult allowed = TopK(Where(is_excluded, -HUGE_VAL, products), k);
    ForEachCpuSetting([&] {
      EXPECT_EQ(Values(TopProducts(queries, items, k).indices), Values(all.indices));
      const TopKResult found = TopProducts(queries, items, k, ToCsr(is_excluded));
      EXPECT_EQ(Values(found.indices), Values(allowed.indices));
      EXPECT_EQ(Values(found.values), Values(allowed.values));
    });
  }
}

TEST(TopProductsTest, FindsTheBestOfMoreItemsThanAGpuTakesAtOnce) {
  const Tensor items = RandomNormal(RandomKey(1), {9000, 2}, 0, 1, {.device = TestDevice()});
  const Tensor queries = Floats({1, 0, 0, -1}, {2, 2});
  EXPECT_EQ(Values(TopProducts(queries, items, 50).indices),
            Values(TopK(MatMul(queries, Transpose(items)), 50).indices));
}

TEST(TopProductsTest, PlacesThatNoItemIsLeftForAreMarked) {
  const auto [values, indices] = TopProducts(Floats({2}, {1, 1}), Floats({1, NAN, 5, -3}, {4, 1}),
                                             4, ToCsr(Floats({0, 0, 1, 0}, {1, 4})));
  EXPECT_THAT(Values(indices), ElementsAre(0, 3, -1, -1));
  EXPECT_THAT(Values(values), ElementsAre(2, -6, -HUGE_VAL, -HUGE_VAL));
  EXPECT_EQ(TopProducts(Floats({}, {0, 1}), Floats({1}, {1, 1}), 2).indices.shape(), Shape({0, 2}));
}

TEST(TopProductsTest, ItCutsNoGradientSilently) {
  const Tensor x = Floats({1}, {1, 1}).RequireGradient();
  const Tape tape;
  EXPECT_THAT(ErrorOf([&] { TopProducts(x, x, 1); }), testing::HasSubstr("has no gradient"));
}

}  // namespace
}  // namespace lockstep
