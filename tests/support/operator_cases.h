#ifndef LOCKSTEP_TESTS_SUPPORT_OPERATOR_CASES_H_
#define LOCKSTEP_TESTS_SUPPORT_OPERATOR_CASES_H_

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "tests/support/support.h"

namespace lockstep {

using Inputs = std::vector<Tensor>;

// What a case must do when its forward and backward are captured in a CUDA graph.
struct Capture {
  // The cause that NotRecordable must give, or empty if the capture must succeed.
  std::string_view refusal;
};
inline constexpr Capture kCapturable = {};
constexpr Capture RefusesCapture(std::string_view cause) { return {cause}; }

// What a golden input becomes before the operator sees it. That happens outside the capture, as it
// does for a trainer's batch, so that a refusal is the operator's own.
enum class InputForm : uint8_t {
  kDense,
  kCsr,
  // A leaf whose gradient is row-sparse.
  kTable,
  // The lengths of a Ragged.
  kLengths,
};

// One row of an operator table. The row of the same name in tools/golden/operators.py supplies the
// inputs and PyTorch's answers.
struct OperatorCase {
  std::string name;
  Capture capture;
  std::function<Tensor(const Inputs&)> apply;
  // Of the first inputs. The rest are dense.
  std::vector<InputForm> forms;
};

inline void PrintTo(const OperatorCase& test_case, std::ostream* out) { *out << test_case.name; }

// Checks each case against PyTorch in both precisions, against finite differences, and on a GPU
// against what it states about capture.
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
