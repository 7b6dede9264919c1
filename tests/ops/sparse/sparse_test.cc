#include <random>

#include "ops/device/allocator.h"
#include "ops/tensor/tensor_state.h"
#include "tests/support/operator_cases.h"

namespace lockstep {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr Capture kLeftToCusparse = RefusesCapture("a CSR product with a matrix that is no table");

Tensor ProductOfInputs(const Inputs& in) { return MatMul(in[0], in[1]); }
Tensor LookupPlusProduct(const Inputs& in) { return Lookup(in[0], in[1]) + MatMul(in[2], in[0]); }

LOCKSTEP_OPERATOR_CASES(
    Sparse, {"Lookup", kCapturable, [](const Inputs& in) { return Lookup(in[0], in[1]); }},
    {"LookupInTable",
     kCapturable,
     [](const Inputs& in) { return Lookup(in[0], in[1]); },
     {InputForm::kTable}},
    {"TakeRows", kCapturable, [](const Inputs& in) { return TakeRows(in[0], in[1]); }},
    {"ToCsrAndBack", RefusesCapture("an operator that makes a sparse pattern"),
     [](const Inputs& in) { return ToDense(ToCsr(Relu(in[0]))); }},
    {"CsrTimesMatrix", kLeftToCusparse, ProductOfInputs, {InputForm::kCsr}},
    {"CsrTimesColumn", kLeftToCusparse, ProductOfInputs, {InputForm::kCsr}},
    {"CsrTimesTable", kCapturable, ProductOfInputs, {InputForm::kCsr, InputForm::kTable}},
    {"CsrTimesTableOfOneColumn",
     kCapturable,
     ProductOfInputs,
     {InputForm::kCsr, InputForm::kTable}},
    {"FactorizePooled",
     kCapturable,
     [](const Inputs& in) {
       return Factorize(in[0], Tensor::Zeros({7, 1}, in[1].options()), in[1]).pooled;
     },
     {InputForm::kCsr}},
    {"FactorizeScores",
     kCapturable,
     [](const Inputs& in) { return Factorize(in[0], in[1], in[2]).scores; },
     {InputForm::kCsr, InputForm::kTable, InputForm::kTable}},
    {"FactorizeBoth",
     kCapturable,
     [](const Inputs& in) {
       const auto [scores, pooled] = Factorize(in[0], in[1], in[2]);
       return Unsqueeze(scores, 1) * pooled;
     },
     {InputForm::kCsr}},
    {"MatrixUsedTwice",
     kLeftToCusparse,
     LookupPlusProduct,
     {InputForm::kDense, InputForm::kDense, InputForm::kCsr}},
    {"TableUsedTwice",
     kCapturable,
     LookupPlusProduct,
     {InputForm::kTable, InputForm::kDense, InputForm::kCsr}},
    {"TiedTable", kCapturable,
     [](const Inputs& in) { return MatMul(Lookup(in[0], in[1]), Transpose(in[0])); }},
    {"LookupInResult", kCapturable, [](const Inputs& in) { return Lookup(Tanh(in[0]), in[1]); }});

Tensor Draw(int64_t seed, const Shape& shape) {
  return RandomNormal(RandomKey(seed), shape, 0, 1, {.device = TestDevice()});
}

Tensor Table(int64_t rows, int64_t width) {
  return Draw(99, {rows, width}).RequireGradient(Storage::kRowSparse);
}

// Dense, with about `density` of its elements nonzero.
Tensor DrawSparse(int64_t seed, const Shape& shape, double density) {
  const Tensor chance =
      RandomUniform(RandomKey(seed).Fork("mask"), shape, 0, 1, {.device = TestDevice()});
  return Draw(seed, shape) * Greater(ScalarLike(chance, density), chance);
}

Tensor GradientOf(const Tensor& table, const std::function<Tensor()>& forward) {
  table.ClearGradient();
  Tape tape;
  const Tensor y = forward();
  tape.Backward(y * Draw(7, y.shape()));
  return table.gradient();
}

TEST(FactorizeTest, EqualsItsUnfusedCompositionOnRandomStructures) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 60; ++trial) {
    const auto size = [&](int below) { return static_cast<int64_t>(random() % below); };
    const Tensor dense = DrawSparse(trial, {size(12), 1 + size(20)}, 0.25 * (trial % 5));
    const Tensor table = Table(dense.size(1), 1 + size(40));
    const Tensor linear = Table(dense.size(1), 1);
    const auto fused = [&] {
      const auto [scores, pooled] = Factorize(ToCsr(dense), linear, table);
      return Concatenate({Unsqueeze(scores, 1), pooled}, 1);
    };
    const auto unfused = [&] {
      const Tensor pooled = MatMul(dense, table);
      const Tensor pairs = 0.5 * (Square(pooled) - MatMul(Square(dense), Square(table)));
      return Concatenate({MatMul(dense, linear) + Unsqueeze(Sum(pairs, 1), 1), pooled}, 1);
    };
    EXPECT_LT(LargestDifference(fused(), unfused()), 1e-4) << trial;
    for (const Tensor& weights : {linear, table}) {
      EXPECT_EQ(GradientOf(weights, fused).storage(), Storage::kRowSparse);
      EXPECT_LT(LargestDifference(GradientOf(weights, fused), GradientOf(weights, unfused)), 1e-4)
          << trial;
    }
  }
}

TEST(SparseGradientTest, HasTheSameBitsOnEveryInstructionSetAndThreadCount) {
  const Tensor x = ToCsr(DrawSparse(1, {600, 500}, 0.2));
  const Tensor table = Table(500, 19);
  // A copy of x has no sort cached.
  const auto gradient = [&] {
    return GradientOf(table, [&] {
      return Factorize(CsrMatrix(x.shape(), PartsOfCsr(x)), Table(500, 1), table).scores;
    });
  };
  const Tensor first = gradient();
  ForEachCpuSetting([&] { EXPECT_TRUE(SameBits(gradient(), first)); });
}

TEST(SparseGradientTest, StoresARepeatedIdOnce) {
  const Tensor table = Table(100, 2);
  std::vector<int64_t> ids(1000, 42);
  ids.push_back(7);
  Tape tape;
  tape.Backward(Lookup(table, Ids(ids)));
  const RowSparseParts parts = PartsOfRowSparse(table.gradient());
  EXPECT_THAT(Values(parts.ids), ElementsAre(7, 42));
  EXPECT_THAT(Values(parts.values), ElementsAre(1, 1, 1000, 1000));
}

TEST(SparseGradientTest, StaysSparseWhenAddedToSparseAndIsDenseWithDense) {
  const Tensor table = Table(5, 1);
  Tape tape;
  tape.Backward(Lookup(table, Ids({3, 3, 1})));
  tape.Backward(Lookup(table, Ids({4, 1})));
  EXPECT_THAT(Values(PartsOfRowSparse(table.gradient()).ids), ElementsAre(1, 3, 4));
  tape.Backward(table * 10);
  EXPECT_EQ(table.gradient().storage(), Storage::kDense);
  EXPECT_THAT(Values(table.gradient()), ElementsAre(10, 12, 10, 12, 11));
}

TEST(SparseGradientTest, TablesReadByOneBatchShareOneSort) {
  const Tensor x = ToCsr(DrawSparse(1, {4, 9}, 0.5));
  const Tensor linear = Table(9, 1);
  const Tensor factors = Table(9, 4);
  Tape tape;
  tape.Backward(MatMul(x, linear) + MatMul(x, factors));
  EXPECT_EQ(linear.gradient().state().rows, factors.gradient().state().rows);
}

TEST(SparseGradientTest, TakesNoMemoryByTheTablesSize) {
  const Tensor table =
      Tensor::Zeros({1 << 22, 4}, {.device = TestDevice()}).RequireGradient(Storage::kRowSparse);
  const auto pool_bytes = [] {
    const PoolStatistics pool = StatisticsOfPool(TestDevice());
    return pool.bytes_in_use + pool.bytes_cached;
  };
  const size_t before = pool_bytes();
  EXPECT_EQ(
      PartsOfRowSparse(GradientOf(table, [&] { return Lookup(table, Ids({5, (1 << 22) - 1})); }))
          .ids.size(0),
      2);
  EXPECT_LT(pool_bytes() - before, 1 << 20);
}

TEST(LookupTest, ABadIdThrowsAtTheNextReadAndOnlyOnce) {
  const Tensor table = Table(3, 2);
  for (const int64_t id : {3, -1}) {
    const Tensor gradient = GradientOf(table, [&] { return Lookup(table, Ids({1, id})); });
    EXPECT_EQ(ErrorOf([&] { Values(gradient); }),
              absl::StrCat("Lookup: id ", id, " is outside [0, 3)"));
    EXPECT_THAT(Values(PartsOfRowSparse(gradient).ids), ElementsAre(1));
  }
}

TEST(TakeRowsTest, TakesCsrRowsWithEitherIndexWidth) {
  const Tensor dense = DrawSparse(2, {30, 20}, 0.1);
  const Tensor rows = Ids({29, 0, 0, 13, 4});
  CsrParts parts = PartsOfCsr(ToCsr(dense));
  for (const DType dtype : {DType::kInt32, DType::kInt64}) {
    parts.columns = Cast(parts.columns, dtype);
    const Tensor x = CsrMatrix(dense.shape(), parts);
    EXPECT_EQ(Values(TakeRows(x, rows)), Values(TakeRows(dense, rows)));
    EXPECT_EQ(TakeRows(x, Ids({})).shape(), (Shape{0, 20}));
    EXPECT_EQ(ErrorOf([&] { TakeRows(x, Ids({30})); }), "TakeRows: row 30 is outside [0, 30)");
  }
}

TEST(SparseStorageTest, RefusesMalformedStructureAndSaysWhy) {
  const auto csr_error = [](const std::vector<int64_t>& offsets,
                            const std::vector<int64_t>& columns) {
    return ErrorOf([&] { CsrMatrix({3, 4}, {Ids(offsets), Ids(columns), Floats({1, 2, 3})}); });
  };
  EXPECT_EQ(csr_error({0, 2, 2, 3}, {0, 3, 1}), "no error");
  EXPECT_THAT(csr_error({0, 5, 2, 3}, {0, 1, 2}), HasSubstr("fall from 5 to 2 at row 1"));
  EXPECT_THAT(csr_error({0, 2, 2, 4}, {0, 1, 2}), HasSubstr("number of entries, 3"));
  EXPECT_THAT(csr_error({0, -2, 2, 3}, {0, 1, 2}), HasSubstr("fall from 0 to -2 at row 0"));
  EXPECT_THAT(csr_error({0, 2, 2, 3}, {1, 0, 2}), HasSubstr("column 0 in row 0 follows 1"));
  EXPECT_THAT(csr_error({0, 2, 2, 3}, {1, 1, 2}), HasSubstr("without repeats"));
  EXPECT_THAT(csr_error({0, 2, 2, 3}, {0, 1, 4}), HasSubstr("column 4 in row 2 is outside [0, 4)"));
  EXPECT_THAT(csr_error({0, 3}, {0, 1, 2}), HasSubstr("are not [4]"));
  EXPECT_THAT(ErrorOf([] { RowSparseMatrix({5, 1}, {Ids({3, 1}), Floats({1, 2}, {2, 1})}); }),
              HasSubstr("id 1 follows 3"));
}

// Runs of one id start and end at every kind of place in the chunks that they are summed by.
TEST(SkewedIdsTest, LongRunsAreSummedWholeAndWithTheSameBitsEachTime) {
  std::vector<int64_t> ids;
  const std::vector<int64_t> counts = {64, 1, 63, 128, 5, 64, 5000, 0, 130};
  for (size_t id = 0; id < counts.size(); ++id)
    ids.insert(ids.end(), counts[id], static_cast<int64_t>(id));
  std::ranges::shuffle(ids, std::mt19937(1));
  const Tensor one_hot = Cast(Lookup(Equal(Unsqueeze(Floats({0, 1, 2, 3, 4, 5, 6, 7, 8}), 1),
                                           Floats({0, 1, 2, 3, 4, 5, 6, 7, 8})),
                                     Ids(ids)),
                              DType::kFloat32);
  for (const int64_t width : {1, 8, 19}) {
    const Tensor dy = Draw(1, {std::ssize(ids), width});
    const auto gradient = [&](const std::function<Tensor(const Tensor&)>& use, Storage storage) {
      const Tensor table = Draw(2, {std::ssize(counts), width}).RequireGradient(storage);
      Tape tape;
      tape.Backward(use(table) * dy);
      return ToDense(table.gradient());
    };
    const Tensor expected =
        gradient([&](const Tensor& t) { return MatMul(one_hot, t); }, Storage::kDense);
    const std::function<Tensor(const Tensor&)> uses[] = {
        [&](const Tensor& t) { return Lookup(t, Ids(ids)); },
        [&](const Tensor& t) { return MatMul(ToCsr(one_hot), t); },
        [&](const Tensor& t) {
          return Factorize(ToCsr(one_hot), Tensor::Zeros({t.size(0), 1}, t.options()), t).pooled;
        }};
    for (const auto& use : uses) {
      EXPECT_LT(LargestDifference(gradient(use, Storage::kRowSparse), expected), 1e-3);
      EXPECT_TRUE(SameBits(gradient(use, Storage::kRowSparse), gradient(use, Storage::kRowSparse)));
    }
  }
}

}  // namespace
}  // namespace lockstep
