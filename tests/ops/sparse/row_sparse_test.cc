#include <cmath>

#include "tests/support/operator_cases.h"

namespace lockstep {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

LOCKSTEP_OPERATOR_CASES(RowSparse,
                        {"RowSparseSum",
                         kCapturable,
                         [](const Inputs& in) { return ToDense(in[0] + in[1]); },
                         {InputForm::kRowSparse, InputForm::kRowSparse}},
                        {"RowSparseDifference",
                         kCapturable,
                         [](const Inputs& in) { return ToDense(in[0] - in[1]); },
                         {InputForm::kRowSparse, InputForm::kRowSparse}},
                        {"RowSparseProduct",
                         kCapturable,
                         [](const Inputs& in) { return ToDense(in[0] * in[1]); },
                         {InputForm::kRowSparse, InputForm::kRowSparse}},
                        {"RowSparseMaximum",
                         kCapturable,
                         [](const Inputs& in) { return ToDense(Maximum(in[0], in[1])); },
                         {InputForm::kRowSparse, InputForm::kRowSparse}},
                        {"RowSparseOnOnePattern",
                         kCapturable,
                         [](const Inputs& in) {
                           return ToDense(Clamp(
                               Tanh(in[0]) * in[0] - 2 * Relu(in[0]) + Pow(in[0], 3) / 4, -1, 2));
                         },
                         {InputForm::kRowSparse}},
                        {"RowSparseTimesTable",
                         kCapturable,
                         [](const Inputs& in) { return ToDense(in[1] * in[0]); },
                         {InputForm::kRowSparse, InputForm::kTable}},
                        {"RowSparseOverDense",
                         kCapturable,
                         [](const Inputs& in) { return ToDense(in[0] / in[1]); },
                         {InputForm::kRowSparse}},
                        {"RowSparseWithBroadcasts",
                         kCapturable,
                         [](const Inputs& in) { return ToDense(in[0] * in[1] * in[2] / in[3]); },
                         {InputForm::kRowSparse}},
                        {"RowSparsePlusDense",
                         kCapturable,
                         [](const Inputs& in) { return ToDense(in[0] + in[1]); },
                         {InputForm::kRowSparse}},
                        {"DenseMinusRowSparse",
                         kCapturable,
                         [](const Inputs& in) { return ToDense(in[1] - in[0]); },
                         {InputForm::kRowSparse}},
                        {"RowSparseSums",
                         kCapturable,
                         [](const Inputs& in) {
                           return ToDense(Sum(in[0], 0) * Unsqueeze(Sum(in[0], 1), 1) +
                                          Mean(in[0]));
                         },
                         {InputForm::kRowSparse}});

// No memory holds this many rows, so a test on it fails if anything is made dense.
constexpr int64_t kVastRows = int64_t{1} << 45;

Tensor VastColumn(const std::vector<int64_t>& ids, const Tensor& values) {
  return RowSparseMatrix({kVastRows, 1}, {Ids(ids), Reshape(values, {-1, 1})});
}

void ExpectStoredRows(const Tensor& x, const std::vector<int64_t>& ids,
                      const std::vector<double>& values) {
  const RowSparseParts parts = PartsOfRowSparse(x);
  EXPECT_EQ(parts.ids.ToVector<int64_t>(), ids);
  EXPECT_EQ(Values(parts.values), values);
}

TEST(RowSparseTest, ResultsStoreTheUnionOrTheIntersection) {
  constexpr int64_t kLast = kVastRows - 1;
  const Tensor a = VastColumn({1, 4, kLast}, Floats({1, -2, 3}));
  const Tensor b = VastColumn({0, 4}, Floats({10, 2}));
  const Tensor none = VastColumn({}, Floats({}));
  ExpectStoredRows(a + b, {0, 1, 4, kLast}, {10, 1, 0, 3});
  ExpectStoredRows(a - b, {0, 1, 4, kLast}, {-10, 1, -4, 3});
  ExpectStoredRows(a * b, {4}, {-4});
  ExpectStoredRows(Abs(2 * a / Floats({4})), {1, 4, kLast}, {0.5, 1, 1.5});
  ExpectStoredRows(Cast(none - b, DType::kFloat64), {0, 4}, {-10, -2});
  ExpectStoredRows(a * none, {}, {});
  ExpectStoredRows(none + none, {}, {});
  EXPECT_EQ(Sum(a + b).item(), 14);
  EXPECT_EQ(Sum(none).item(), 0);
}

TEST(RowSparseTest, AnImplicitZeroTimesAnythingIsZero) {
  const Tensor x = ToRowSparse(Floats({0, 2}, {2, 1}));
  ExpectStoredRows(x * Floats({NAN, 3}, {2, 1}), {1}, {6});
  ExpectStoredRows(x / Floats({0, 4}, {2, 1}), {1}, {0.5});
  ExpectStoredRows(x * ToRowSparse(Floats({INFINITY, 3}, {2, 1})), {1}, {6});
}

TEST(RowSparseTest, GradientsReachTheValuesThatAMatrixIsMadeOf) {
  const Tensor values = Floats({1, -2}).RequireGradient();
  Tape tape;
  const Tensor x = VastColumn({3, 9}, values);
  EXPECT_FALSE(x.Detach().requires_gradient());
  tape.Backward(Square(x) + x * VastColumn({9, 11}, Floats({10, 20})));
  EXPECT_THAT(Values(values.gradient()), ElementsAre(2, 6));
}

TEST(RowSparseTest, GradientsFlowThroughEveryConversion) {
  const Tensor dense = Floats({0, 0, 1, -2}, {2, 2}).RequireGradient();
  Tape tape;
  const Tensor there_and_back = ToRowSparse(ToCsr(ToRowSparse(dense))).To(Device::kCpu);
  tape.Backward(Square(ToDense(there_and_back)));
  EXPECT_THAT(Values(dense.gradient()), ElementsAre(0, 0, 2, -4));
}

TEST(RowSparseTest, ALeafsGradientStoresItsRows) {
  const Tensor x = VastColumn({3, 9}, Floats({1, -2})).RequireGradient();
  ExpectStoredRows(x.gradient(), {3, 9}, {0, 0});
  Tape tape;
  tape.Backward(Sum(x * x));
  ExpectStoredRows(x.gradient(), {3, 9}, {2, -4});
}

TEST(RowSparseTest, ATablesGradientIsAnOperand) {
  const Tensor table = Floats({1, 2, 3, 4}, {4, 1}).RequireGradient(Storage::kRowSparse);
  {
    Tape tape;
    tape.Backward(Lookup(table, Ids({2, 0, 2, 2})));
  }
  EXPECT_EQ(Sum(Square(table.gradient())).item(), 10);
  EXPECT_THAT(Values(table - 0.5 * table.gradient()), ElementsAre(0.5, 2, 1.5, 4));
}

TEST(RowSparseTest, NothingBecomesDenseUnasked) {
  const Tensor x = ToRowSparse(Floats({0, 0, 1, 2}, {2, 2}));
  EXPECT_THAT(ErrorOf([&] { x + 1; }),
              HasSubstr("Add: an operand of shape [] would make the whole"));
  EXPECT_THAT(ErrorOf([&] { Exp(x); }), HasSubstr("Exp: needs a dense tensor"));
  EXPECT_THAT(ErrorOf([&] { Clamp(x, 1); }), HasSubstr("Clamp: needs a dense tensor"));
  EXPECT_THAT(ErrorOf([&] { Pow(x, 0); }), HasSubstr("Pow: needs a dense tensor"));
  EXPECT_THAT(ErrorOf([&] { x + ToCsr(ToDense(x)); }),
              HasSubstr("Add: cannot mix CSR and row-sparse"));
  EXPECT_THAT(ErrorOf([&] { x / x; }), HasSubstr("would divide by its implicit zeros"));
  EXPECT_THAT(ErrorOf([&] { MatMul(ToDense(x), x); }), HasSubstr("MatMul: needs a dense tensor"));
  EXPECT_EQ(ErrorOf([&] { x + ToRowSparse(Floats({1, 2}, {1, 2})); }),
            "Add: row-sparse shapes [2, 2] and [1, 2] differ");
  EXPECT_THAT(ErrorOf([&] { x* Floats({1, 2}, {2, 1, 1}); }),
              HasSubstr("larger than the row-sparse operand's [2, 2]"));
}

}  // namespace
}  // namespace lockstep
