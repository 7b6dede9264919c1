#include <cmath>
#include <sstream>

#include "tests/support/support.h"

namespace lockstep {
namespace {

// What follows the line that describes the tensor.
std::string PrintedValues(const Tensor& x) {
  const std::string text = ToString(x);
  EXPECT_THAT(text, testing::StartsWith(x.Describe() + "\n"));
  return text.substr(x.Describe().size() + 1);
}

TEST(PrintTest, StreamsAndStrCatShowTheSameText) {
  const Tensor x = Tensor::FromVector<float>({1.5, -2, 0.25, 4}, {2, 2}).RequireGradient();
  const Tape tape;
  std::ostringstream out;
  out << x;
  EXPECT_EQ(out.str(), "float32 [2, 2] on cpu\n[[ 1.5000, -2.0000],\n [ 0.2500,  4.0000]]");
  EXPECT_EQ(absl::StrCat(x), out.str());
  EXPECT_EQ(absl::StrCat(Tensor()), "undefined");
}

TEST(PrintTest, TheNotationSuitsTheValues) {
  EXPECT_EQ(PrintedValues(Floats({0, -12})), "[  0., -12.]");
  EXPECT_EQ(PrintedValues(Floats({1e-5F, 1, NAN})), "[1.0000e-05, 1.0000e+00,        nan]");
  EXPECT_EQ(PrintedValues(Floats({-INFINITY}, {})), "-inf");
  EXPECT_EQ(PrintedValues(Ids({INT64_MAX})), "[9223372036854775807]");
  EXPECT_EQ(PrintedValues(Floats({}, {2, 0})), "[]");
}

TEST(PrintTest, BlankLinesSeparateMatricesAndLongRowsWrap) {
  EXPECT_EQ(PrintedValues(Reshape(Arange(4), {2, 2, 1})), "[[[0],\n  [1]],\n\n [[2],\n  [3]]]");
  EXPECT_EQ(PrintedValues(Arange(22)),
            "[ 0,  1,  2,  3,  4,  5,  6,  7,  8,  9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19,\n"
            " 20, 21]");
}

TEST(PrintTest, ALargeTensorShowsOnlyItsEdges) {
  EXPECT_THAT(PrintedValues(Arange(1000)), testing::Not(testing::HasSubstr("...")));
  EXPECT_EQ(PrintedValues(Reshape(Arange(2000, {DType::kInt32, TestDevice()}), {20, 100})),
            "[[   0,    1,    2, ...,   97,   98,   99],\n"
            " [ 100,  101,  102, ...,  197,  198,  199],\n"
            " [ 200,  201,  202, ...,  297,  298,  299],\n"
            " ...,\n"
            " [1700, 1701, 1702, ..., 1797, 1798, 1799],\n"
            " [1800, 1801, 1802, ..., 1897, 1898, 1899],\n"
            " [1900, 1901, 1902, ..., 1997, 1998, 1999]]");
}

TEST(PrintTest, ASparseMatrixShowsItsParts) {
  const Tensor x = Floats({0, 5, 0, 0, 6, 7}, {3, 2});
  EXPECT_EQ(PrintedValues(ToCsr(x)),
            "offsets: [0, 1, 1, 3]\ncolumns: [1, 0, 1]\nvalues: [5., 6., 7.]");
  EXPECT_EQ(PrintedValues(ToRowSparse(x)), "ids: [0, 2]\nvalues: [[0., 5.],\n         [6., 7.]]");
}

}  // namespace
}  // namespace lockstep
