#ifndef LOCKSTEP_TESTS_SUPPORT_OPERATOR_CASES_H_
#define LOCKSTEP_TESTS_SUPPORT_OPERATOR_CASES_H_

#include <functional>
#include <string>
#include <vector>

#include "tests/support/support.h"

namespace lockstep {

using Inputs = std::vector<Tensor>;

// One row of an operator table. A row of the same name in tools/golden/operators.py supplies
// the inputs and PyTorch's answers, unless `shapes` are given.
struct OperatorCase {
  std::string name;
  std::function<Tensor(const Inputs&)> apply;
  // Of inputs to draw from 0.5 to 1.5.
  std::vector<Shape> shapes;
};

inline void PrintTo(const OperatorCase& test_case, std::ostream* out) { *out << test_case.name; }

// Checks each case against PyTorch in both precisions, and against finite differences.
class OperatorTest : public testing::TestWithParam<OperatorCase> {};

#define LOCKSTEP_OPERATOR_CASES(Package, ...)                                         \
  INSTANTIATE_TEST_SUITE_P(Package, OperatorTest,                                     \
                           testing::ValuesIn(std::vector<OperatorCase>{__VA_ARGS__}), \
                           testing::PrintToStringParamName())

// The largest gap between the tape's gradients of sum(apply(inputs) * weights) and central
// differences. Inputs are float64, and those that require a gradient are checked.
double FiniteDifferenceGap(const std::function<Tensor(const Inputs&)>& apply, const Inputs& inputs,
                           const Tensor& weights);

}  // namespace lockstep

#endif  // LOCKSTEP_TESTS_SUPPORT_OPERATOR_CASES_H_
