#include <cmath>
#include <numeric>

#include "tests/support/operator_cases.h"

namespace lockstep {
namespace {

using testing::DoubleNear;
using testing::Each;
using testing::HasSubstr;
using testing::Pointwise;
using Function = std::function<Tensor(const Tensor&)>;

Tensor Flat(const Tensor& x) { return Reshape(x, {x.elements()}); }

Tensor AllFactors(const Tensor& a) {
  const auto [u, s, vt] = Svd(a);
  return Concatenate({Flat(u), Flat(s), Flat(vt)});
}

Tensor Rebuilt(const Tensor& a) {
  const auto [u, s, vt] = Svd(a);
  return MatMul(u * Unsqueeze(s, -2), vt);
}

Tensor Doubles(const std::vector<double>& values, const Shape& shape) {
  return Tensor::FromVector(values, shape).To(TestDevice());
}

Tensor Normal(int seed, const Shape& shape, DType dtype = DType::kFloat64) {
  return RandomNormal(RandomKey(seed), shape, 0, 1, {dtype, TestDevice()});
}

// For matrices with tens of singular values. A GPU uses cuSOLVER's Jacobi method, whose rounding
// errors add up over its sweeps to about that number times epsilon times the largest value.
double ForSolver(double lapack_tolerance) {
  return TestDevice() == Device::kCpu ? lapack_tolerance : 10 * lapack_tolerance;
}

Tensor GradientAt(const Tensor& a, const Function& function) {
  const Tensor leaf = a.Detach().RequireGradient();
  Tape tape;
  tape.Backward(function(leaf));
  return leaf.gradient();
}

const std::map<std::string, Function>& Functions() {
  static const std::map<std::string, Function> functions = {
      {"factors", AllFactors},
      {"u", [](const Tensor& a) { return Svd(a).u; }},
      {"vt", [](const Tensor& a) { return Svd(a).vt; }},
      {"values", SingularValues},
      {"polar", Polar},
      {"inverse", [](const Tensor& a) { return PseudoInverse(a); }},
      {"nuclear", NuclearNorm},
      {"spectral", SpectralNorm}};
  return functions;
}

TEST(SvdTest, AgreesWithSciPysValuesAndPyTorchsGradients) {
  int compared = 0;
  for (const char* matrix : {"square", "tall", "wide", "batched", "deficient"}) {
    for (const auto& [name, function] : Functions()) {
      const std::string key = absl::StrCat(matrix, "/", name, "/");
      if (!Golden("svd").contains(key + "output")) continue;
      ++compared;
      for (const auto& [dtype, tolerance] :
           {std::pair(DType::kFloat64, 1e-10), {DType::kFloat32, 2e-4}}) {
        const auto golden = [&](const std::string& part) {
          return Cast(Golden("svd").at(part), dtype).To(TestDevice());
        };
        const Tensor a = golden(matrix);
        EXPECT_LT(LargestDifference(function(a), golden(key + "output")), tolerance) << key;
        if (!Golden("svd").contains(key + "gradient")) continue;
        const Tensor gradient =
            GradientAt(a, [&](const Tensor& x) { return function(x) * golden(key + "weights"); });
        EXPECT_LT(LargestDifference(gradient, golden(key + "gradient")), 5 * tolerance) << key;
      }
    }
  }
  EXPECT_EQ(compared, 4 * 8 + 4);
}

TEST(SvdTest, PassesFiniteDifferences) {
  for (const Shape& shape : {Shape{3, 3}, {5, 2}, {2, 5}, {2, 1, 4, 3}, {33, 2}}) {
    for (const auto& [name, function] : Functions()) {
      const Tensor a = Normal(3, shape).RequireGradient();
      EXPECT_LT(FiniteDifferenceGap([&](const Inputs& in) { return function(in[0]); }, {a},
                                    Normal(4, function(a).shape())),
                1e-6)
          << name << " " << shape.ToString();
    }
  }
  const Tensor cut = Doubles({2, 0.1, 0, 0, 1, 0.2}, {2, 3}).RequireGradient();
  EXPECT_LT(FiniteDifferenceGap([](const Inputs& in) { return PseudoInverse(in[0], 0.6); }, {cut},
                                Normal(4, {3, 2})),
            1e-6);
  // Among matrices of rank 2.
  const Inputs factors = {Normal(1, {5, 2}).RequireGradient(), Normal(2, {2, 4}).RequireGradient()};
  EXPECT_LT(FiniteDifferenceGap(
                [](const Inputs& in) {
                  return PseudoInverse(MatMul(in[0], in[1])) + NuclearNorm(MatMul(in[0], in[1]));
                },
                factors, Normal(4, {4, 5})),
            1e-5);
}

TEST(SvdTest, FactorsAreOrthonormalAndGradientsFiniteForAnyShapeRankAndScale) {
  // Both sides of cuSOLVER's limit of 32.
  for (const Shape& shape :
       {Shape{1, 1}, {4, 4}, {7, 3}, {3, 7}, {3, 32, 32}, {2, 33, 33}, {70, 20}, {20, 70}}) {
    const int64_t k = std::min(shape[-2], shape[-1]);
    for (const int64_t rank : {k, k / 2, int64_t{0}}) {
      for (const double scale : {1.0, 1e19, 1e-20}) {
        SCOPED_TRACE(absl::StrCat(shape, " rank ", rank, " scale ", scale));
        const Tensor unit = MatMul(Normal(1, shape.With(-1, rank), DType::kFloat32),
                                   Normal(2, shape.With(-2, rank), DType::kFloat32)) /
                            4;
        const Tensor a = unit * scale;
        const auto [u, s, vt] = Svd(a);
        const Tensor numbers = Tensor::Empty({k});
        std::iota(numbers.data<float>(), numbers.data<float>() + k, 0.0F);
        const Tensor identity =
            BroadcastTo(Equal(Unsqueeze(numbers, 1), numbers), u.shape().With(-2, k));
        EXPECT_LT(LargestDifference(MatMul(Transpose(u), u), identity), ForSolver(2e-5));
        EXPECT_LT(LargestDifference(MatMul(vt, Transpose(vt)), identity), ForSolver(2e-5));
        EXPECT_LT(LargestDifference(Rebuilt(a) / scale, unit), ForSolver(1e-4));
        EXPECT_LT(LargestDifference(SingularValues(a) / scale, s / scale), ForSolver(1e-4));
        EXPECT_THAT(Values(Slice(s, -1, 0, k - 1) >= Slice(s, -1, 1, k)), Each(1));
        EXPECT_THAT(Values(Max(vt, -1) + Min(vt, -1)), Each(testing::Gt(-1e-6)));
        for (const Function& function :
             {Function(AllFactors), Function(Polar), Function(SpectralNorm)})
          EXPECT_TRUE(std::isfinite(Sum(GradientAt(a, function)).item()));
      }
    }
  }
}

TEST(SvdTest, ALongMatrixGivesTheSameFactorsOnAnyNumberOfThreads) {
  for (const Shape& shape : {Shape{100, 64}, {64, 130}}) {
    const Tensor a = Normal(1, shape);
    const Tensor expected = AllFactors(a);
    ForEachCpuSetting([&] {
      EXPECT_LT(LargestDifference(AllFactors(a), expected), 1e-10);
      EXPECT_LT(LargestDifference(Rebuilt(a), a), ForSolver(1e-12));
    });
  }
}

TEST(SvdTest, AVeryLongMatrixWithCloseValuesHasRightGradientsInLittleMemory) {
  const Tensor a = Normal(1, {100'000, 4}, DType::kFloat32);
  const Tensor weights = Normal(2, a.shape(), DType::kFloat32);
  EXPECT_LT(LargestDifference(GradientAt(a, [&](const Tensor& x) { return Rebuilt(x) * weights; }),
                              weights),
            1e-3);
  const auto of_inverse = [&](const Tensor& x) {
    return Transpose(PseudoInverse(x)) * Cast(weights, x.dtype()) * 1e5;
  };
  EXPECT_LT(LargestDifference(GradientAt(a, of_inverse),
                              GradientAt(Cast(a, DType::kFloat64), of_inverse)),
            1e-3);
  const auto of_vt = [](const Tensor& x) { return Svd(x).vt; };
  const Tensor exact = GradientAt(Cast(a, DType::kFloat64), of_vt);
  EXPECT_LT(LargestDifference(GradientAt(a, of_vt), exact), 0.05 * Max(Flat(Abs(exact)), 0).item());
}

TEST(SvdTest, KnownAnswers) {
  const auto expect = [](const Tensor& actual, const std::vector<double>& expected) {
    EXPECT_THAT(Values(actual), Pointwise(DoubleNear(1e-8), expected));
  };
  const Tensor a = Doubles({4, 1, 0, 1, 3, 1}, {2, 3});
  expect(Svd(a).s, {4.64927662, 2.52670277});
  expect(GradientAt(a, NuclearNorm),
         {0.99633078, 0.02072797, -0.08303808, 0.00886538, 0.94001506, 0.34101772});
  const Tensor tied = Doubles({2, 0, 0, 0, 2, 0, 0, 0, 1}, {3, 3});
  expect(GradientAt(tied, [](const Tensor& x) { return Sqrt(Sum(Square(Rebuilt(x)))); }),
         Values(tied / 3));
  expect(GradientAt(Doubles(std::vector(16, 1.0), {4, 4}),
                    [](const Tensor& x) { return Slice(Svd(x).s, 0, 0, 1); }),
         std::vector(16, 0.25));
  expect(GradientAt(Doubles({1, 0, 0, 1}, {2, 2}),
                    [](const Tensor& x) { return Slice(Flat(Polar(x)), 0, 1, 2); }),
         {0, 0.5, -0.5, 0});
  expect(Svd(Doubles({-3, 3}, {1, 2})).vt, {std::sqrt(0.5), -std::sqrt(0.5)});
}

TEST(SvdTest, EmptyShapesWork) {
  for (const Shape& shape : {Shape{0, 3, 3}, {3, 0}, {2, 0, 3}}) {
    const Tensor a = Normal(1, shape);
    EXPECT_EQ(Rebuilt(a).shape(), shape);
    EXPECT_THAT(Values(SpectralNorm(a) + NuclearNorm(a)), Each(0));
    for (const auto& [name, function] : Functions())
      EXPECT_EQ(GradientAt(a, function).shape(), shape) << name;
  }
}

TEST(SvdTest, AMatrixThatIsNotFiniteIsNamed) {
  for (const double bad : {std::nan(""), -HUGE_VAL}) {
    const Tensor a = Normal(1, {2, 3, 2, 2});
    a.View({}, 5 * 4 + 1).CopyFrom(Doubles({bad}, {}));
    EXPECT_EQ(ErrorOf([&] { Polar(a); }),
              "Polar: matrix [1, 2] of the batch holds NaN or infinity");
  }
  EXPECT_THAT(ErrorOf([] { Svd(Floats({1, 2})); }), HasSubstr("needs [..., m, n]"));
}

}  // namespace
}  // namespace lockstep
