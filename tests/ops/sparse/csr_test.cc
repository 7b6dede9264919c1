#include <cmath>
#include <map>
#include <random>

#include "ops/device/allocator.h"
#include "tests/support/operator_cases.h"

namespace lockstep {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Binary = Tensor (*)(const Tensor&, const Tensor&);

void ExpectSameCsr(const Tensor& actual, const Tensor& expected) {
  ASSERT_EQ(actual.storage(), expected.storage());
  EXPECT_LT(LargestDifference(actual, expected), 1e-12);
  if (actual.storage() != Storage::kCsr) return;
  EXPECT_EQ(Values(PartsOfCsr(actual).offsets), Values(PartsOfCsr(expected).offsets));
  EXPECT_EQ(Values(PartsOfCsr(actual).columns), Values(PartsOfCsr(expected).columns));
}

TEST(CsrTest, AgreesWithSciPyOnValuesAndPatterns) {
  const auto golden = [](const std::string& name) {
    return Golden("sparse").at(name).To(TestDevice());
  };
  const Tensor a = golden("a");
  const Tensor b = golden("b");
  const Tensor dense = golden("dense");
  for (const auto& [name, result] : std::map<std::string, Tensor>{
           {"a", CsrFromTriplets({7, 9}, golden("rows"), golden("columns"), golden("values"))},
           {"b", ToCsr(ToDense(b))},
           {"a+b", a + b},
           {"a-b", a - b},
           {"a*b", a * b},
           {"max(a,b)", ToDense(Maximum(a, b))},
           {"min(a,b)", ToDense(Minimum(a, b))},
           {"a+dense", a + dense},
           {"dense-a", dense - a},
           {"a*dense", a * dense},
           {"max(a,dense)", Maximum(a, dense)},
           {"a'", Transpose(a)},
           {"a[2:5]", Slice(a, 0, 2, 5)},
           {"sum(a,0)", Sum(a, 0)},
           {"sum(a,1)", Sum(a, 1)},
           {"a@dense'", MatMul(a, Transpose(dense))},
           {"a'@dense", MatMul(Transpose(a), dense)},
           {"dense'@a", MatMul(Transpose(dense), a)}}) {
    SCOPED_TRACE(name);
    ExpectSameCsr(result, golden(name));
  }
}

TEST(CsrTest, ImplicitZerosCount) {
  const Tensor a = Floats({-1, 2, 3, -4}, {2, 2});
  const Tensor s = ToCsr(Floats({0, 5, 0, 0}, {2, 2}));
  EXPECT_THAT(Values(Maximum(a, s)), ElementsAre(0, 5, 3, 0));
  EXPECT_THAT(Values(Minimum(a, s)), ElementsAre(-1, 2, 0, -4));
  EXPECT_THAT(Values(Hypot(a, s)), ElementsAre(1, testing::DoubleNear(std::sqrt(29), 1e-6), 3, 4));
  EXPECT_THAT(Values(s - a), ElementsAre(1, 3, -3, 4));
}

TEST(CsrTest, HypotsGradientIsZeroAtTheOriginAndCsrOnTheOperandsPattern) {
  const Tensor a = Floats({1, 0, 0}, {1, 3}).RequireGradient();
  const Tensor s = CsrMatrix({1, 3}, {Ids({0, 2}), Ids({0, 2}), Floats({1, 0})}).RequireGradient();
  Tape tape;
  tape.Backward(Hypot(a, s));
  const auto half_root = testing::DoubleNear(0.70710678, 1e-7);
  EXPECT_THAT(Values(a.gradient()), ElementsAre(half_root, 0, 0));
  EXPECT_THAT(Values(PartsOfCsr(s.gradient()).columns), ElementsAre(0, 2));
  EXPECT_THAT(Values(PartsOfCsr(s.gradient()).values), ElementsAre(half_root, 0));
  EXPECT_THAT(
      Values(Hypot(Floats({3e30, 3e-30, INFINITY}), Floats({4e30, 4e-30, INFINITY}))),
      ElementsAre(testing::DoubleNear(5e30, 1e24), testing::DoubleNear(5e-30, 1e-36), INFINITY));
}

TEST(CsrTest, NanWinsExceptAgainstAnImplicitZeroInAProduct) {
  const Tensor nans = Floats({NAN, NAN}, {1, 2});
  const Tensor s = ToCsr(Floats({0, 5}, {1, 2}));
  for (const Binary op : {Add, Subtract, Maximum, Minimum, Hypot}) {
    for (const Tensor& other : {nans, ToCsr(nans)})
      EXPECT_THAT(Values(op(s, other)), testing::Each(testing::IsNan()));
  }
  for (const Tensor& other : {nans, ToCsr(nans)})
    EXPECT_THAT(Values(other * s), ElementsAre(0, testing::IsNan()));
}

// Draws matrices with empty rows, no entries at all, stored zeros, ties, and either index width.
class CsrPropertyTest : public testing::Test {
 protected:
  int64_t Below(int limit) { return static_cast<int64_t>(random_() % limit); }

  Tensor DrawDense(const Shape& shape) {
    std::vector<double> values(shape.elements());
    for (double& value : values) value = static_cast<double>(Below(9) - 4) / 2;
    return Tensor::FromVector(values, shape).To(TestDevice()).RequireGradient();
  }

  Tensor DrawCsr(const Shape& shape) {
    const int64_t quarters = Below(5);
    std::vector<int64_t> offsets = {0};
    std::vector<int64_t> columns;
    for (int64_t row = 0; row < shape[0]; ++row) {
      for (int64_t column = 0; column < shape[1]; ++column) {
        if (Below(4) < quarters) columns.push_back(column);
      }
      offsets.push_back(std::ssize(columns));
    }
    const DType index = Below(2) == 0 ? DType::kInt32 : DType::kInt64;
    return CsrMatrix(shape, {Cast(Ids(offsets), index), Cast(Ids(columns), index),
                             DrawDense({std::ssize(columns)})})
        .RequireGradient();
  }

  // Compares `apply` on `inputs` with `counterpart` on their dense copies: the result, its storage
  // and all gradients.
  void ExpectLikeDense(const std::function<Tensor(const Inputs&)>& apply, const Inputs& inputs,
                       Storage storage,
                       const std::function<Tensor(const Inputs&)>& counterpart = {}) {
    Inputs copies;
    for (const Tensor& input : inputs) {
      input.ClearGradient();
      copies.push_back(ToDense(input.Detach()).RequireGradient());
    }
    Tape tape;
    const Tensor result = apply(inputs);
    const Tensor expected = (counterpart ? counterpart : apply)(copies);
    const Tensor weights = DrawDense(expected.shape());
    tape.Backward(ToDense(result) * weights + expected * weights);
    ASSERT_EQ(result.storage(), storage);
    if (storage == Storage::kCsr) CsrMatrix(result.shape(), PartsOfCsr(result));
    EXPECT_LT(LargestDifference(result, expected), 1e-12);
    for (size_t i = 0; i < inputs.size(); ++i) {
      ASSERT_EQ(inputs[i].gradient().storage(), inputs[i].storage());
      EXPECT_LT(LargestDifference(inputs[i].gradient(), copies[i].gradient() * Mask(inputs[i])),
                1e-12)
          << "gradient " << i;
    }
  }

  static Tensor Mask(const Tensor& x) {
    if (x.storage() != Storage::kCsr) return ScalarLike(x, 1);
    CsrParts parts = PartsOfCsr(x);
    parts.values = Tensor::Full(parts.values.shape(), 1, x.options());
    return ToDense(CsrMatrix(x.shape(), parts));
  }

  void ForEachShape(const std::function<void(const Shape&)>& check) {
    for (int trial = 0; trial < 40; ++trial) {
      SCOPED_TRACE(absl::StrCat("trial ", trial));
      check({Below(6), Below(20)});
    }
  }

  std::mt19937 random_{1};
};

TEST_F(CsrPropertyTest, BinaryOperatorsMatchTheirDenseCounterparts) {
  ForEachShape([&](const Shape& shape) {
    const Tensor a = DrawCsr(shape);
    for (const Binary op : {Add, Subtract, Multiply, Maximum, Minimum, Hypot}) {
      const auto apply = [&](const Inputs& in) { return op(in.front(), in.back()); };
      ExpectLikeDense(apply, {a, DrawCsr(shape)}, Storage::kCsr);
      ExpectLikeDense(apply, {a}, Storage::kCsr);
      for (const Shape& other : {shape, shape.With(1, 1), shape.Without(0), Shape{}}) {
        const Storage storage = op == Multiply ? Storage::kCsr : Storage::kDense;
        ExpectLikeDense(apply, {a, DrawDense(other)}, storage);
        ExpectLikeDense(apply, {DrawDense(other), a}, storage);
      }
    }
    ExpectLikeDense([](const Inputs& in) { return Tanh(-in[0] / 4); }, {a}, Storage::kCsr);
  });
}

TEST_F(CsrPropertyTest, TheToolkitMatchesItsDenseCounterparts) {
  ForEachShape([&](const Shape& shape) {
    const Tensor a = DrawCsr(shape);
    ExpectLikeDense([](const Inputs& in) { return Transpose(in[0]); }, {a}, Storage::kCsr);
    ExpectLikeDense(
        [&](const Inputs& in) { return Slice(in[0], 0, shape[0] / 3, shape[0] - shape[0] / 4); },
        {a}, Storage::kCsr);
    ExpectLikeDense([](const Inputs& in) { return Sum(in[0]); }, {a}, Storage::kDense);
    for (const int axis : {0, -1})
      ExpectLikeDense([&](const Inputs& in) { return Sum(in[0], axis); }, {a}, Storage::kDense);
    if (shape[0] > 0) {
      const Tensor rows = Ids({shape[0] - 1, 0, shape[0] - 1});
      ExpectLikeDense([&](const Inputs& in) { return TakeRows(in[0], rows); }, {a}, Storage::kCsr);
    }
    ExpectLikeDense([](const Inputs& in) { return ToCsr(Square(in[0])); }, {DrawDense(shape)},
                    Storage::kCsr, [](const Inputs& in) { return Square(in[0]); });
    for (const Tensor& converted : {ToRowSparse(a), ToRowSparse(ToDense(a)), ToCsr(ToRowSparse(a))})
      EXPECT_EQ(Values(converted), Values(a));
    ExpectSameCsr(ToCsr(ToRowSparse(a)), ToCsr(ToDense(a)));
  });
}

TEST_F(CsrPropertyTest, ProductsMatchTheirDenseCounterparts) {
  ForEachShape([&](const Shape& shape) {
    const Tensor a = DrawCsr(shape);
    const int64_t width = Below(40);
    const auto multiply = [](const Inputs& in) { return MatMul(in[0], in[1]); };
    ExpectLikeDense(multiply, {a, DrawDense({shape[1], width})}, Storage::kDense);
    ExpectLikeDense(multiply, {DrawDense({2, width, shape[0]}), a}, Storage::kDense);
    ExpectLikeDense([](const Inputs& in) { return MatMul(Transpose(in[0]), in[1]); },
                    {a, DrawDense({shape[0], width})}, Storage::kDense);
    ExpectLikeDense([](const Inputs& in) { return AffineRelu(in[0], in[1], in[2]); },
                    {DrawDense({width, shape[1]}), a, DrawDense({shape[0]})}, Storage::kDense);
    ExpectLikeDense([&](const Inputs& in) { return SampledProduct(a, in[0], in[1]); },
                    {DrawDense({shape[0], width}), DrawDense({shape[1], width})}, Storage::kCsr,
                    [&](const Inputs& in) { return MatMul(in[0], Transpose(in[1])) * Mask(a); });
  });
}

TEST(CsrTest, TripletsAreSortedAndSummedAndPassGradientsBack) {
  const Tensor values = Floats({1, 2, 4, 8}).RequireGradient();
  Tape tape;
  const Tensor x = CsrFromTriplets({3, 4}, Ids({2, 0, 2, 0}), Ids({1, 3, 1, 0}), values);
  tape.Backward(Square(x));
  EXPECT_THAT(Values(PartsOfCsr(x).offsets), ElementsAre(0, 2, 2, 3));
  EXPECT_THAT(Values(PartsOfCsr(x).columns), ElementsAre(0, 3, 1));
  EXPECT_THAT(Values(PartsOfCsr(x).values), ElementsAre(8, 2, 5));
  EXPECT_THAT(Values(values.gradient()), ElementsAre(10, 4, 10, 16));
}

TEST(CsrTest, ProductsOfLongRowsRepeatTheirBits) {
  const auto draw = [](int seed, const Shape& shape) {
    return RandomNormal(RandomKey(seed), shape, 0, 1, {.device = TestDevice()});
  };
  const Tensor x = ToCsr(Relu(draw(1, {4, 50'000})));
  const Tensor table = draw(2, {50'000, 8});
  const Tensor product = MatMul(x, table);
  const Tensor sampled = SampledProduct(x, product, table);
  ForEachCpuSetting([&] {
    EXPECT_TRUE(SameBits(MatMul(x, table), product) &&
                SameBits(SampledProduct(x, product, table), sampled));
  });
}

TEST(CsrTest, HugeMatricesCostByTheirEntries) {
  constexpr int64_t kWide = int64_t{1} << 60;
  const size_t before = StatisticsOfPool(TestDevice()).bytes_cached;
  const Tensor a = CsrFromTriplets({4, kWide}, Ids({3, 0, 3, 3}), Ids({kWide - 1, 5, 2, kWide - 1}),
                                   Floats({1, 2, 4, 8}));
  const Tensor b =
      CsrFromTriplets({4, kWide}, Ids({3, 1}), Ids({kWide - 1, kWide - 2}), Floats({16, 32}));
  const CsrParts sum = PartsOfCsr(2 * a + b);
  EXPECT_THAT(sum.columns.ToVector<int64_t>(), ElementsAre(5, kWide - 2, 2, kWide - 1));
  EXPECT_THAT(Values(sum.values), ElementsAre(4, 32, 8, 34));
  EXPECT_LT(StatisticsOfPool(TestDevice()).bytes_cached, before + (1 << 20));
}

TEST(CsrTest, MismatchesSayWhatIsWrong) {
  const Tensor s = ToCsr(Floats({0, 5}, {1, 2}));
  EXPECT_THAT(ErrorOf([&] { s + Transpose(s); }),
              HasSubstr("Add: CSR shapes [1, 2] and [2, 1] differ"));
  EXPECT_THAT(ErrorOf([&] { s + Floats({1, 2, 3}); }),
              HasSubstr("[1, 2] and [3] do not broadcast"));
  EXPECT_THAT(ErrorOf([&] { s + Floats({1, 2}, {2, 1}); }),
              HasSubstr("larger than the CSR operand's"));
  EXPECT_THAT(ErrorOf([&] { s + Cast(s, DType::kFloat64); }), HasSubstr("differ in type"));
  EXPECT_THAT(ErrorOf([&] { s + ToRowSparse(s); }), HasSubstr("cannot mix CSR and row-sparse"));
  EXPECT_THAT(ErrorOf([&] { Equal(s, s); }), HasSubstr("two implicit zeros do not give zero"));
  EXPECT_THAT(ErrorOf([&] { 1 / s; }), HasSubstr("divide by its implicit zeros"));
  EXPECT_THAT(ErrorOf([&] { Exp(s); }), HasSubstr("see ToDense"));
  EXPECT_THAT(ErrorOf([&] { CsrFromTriplets({2, 2}, Ids({0, 1}), Ids({0, 2}), Floats({1, 1})); }),
              HasSubstr("triplet 1 is at (1, 2), outside [2, 2]"));
  EXPECT_THAT(ErrorOf([&] { SampledProduct(s, Floats({1, 2}, {1, 2}), Floats({1, 2}, {2, 1})); }),
              HasSubstr("does not give the pattern's shape"));
}

}  // namespace
}  // namespace lockstep
