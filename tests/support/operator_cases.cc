#include "tests/support/operator_cases.h"

#include <algorithm>
#include <cmath>

#include "ops/engine/recording.h"

namespace lockstep {
namespace {

const Tensor* FindGolden(const OperatorCase& test_case, const std::string& part) {
  const auto found = Golden("operators").find(test_case.name + "/" + part);
  return found == Golden("operators").end() ? nullptr : &found->second;
}

Tensor OnDevice(const Tensor& golden, DType dtype) {
  return (IsFloating(golden.dtype()) ? Cast(golden, dtype) : golden).Clone().To(TestDevice());
}

Tensor GoldenPart(const OperatorCase& test_case, const std::string& part, DType dtype) {
  return OnDevice(Golden("operators").at(test_case.name + "/" + part), dtype);
}

Inputs GoldenInputs(const OperatorCase& test_case, DType dtype) {
  Inputs inputs;
  while (const Tensor* golden = FindGolden(test_case, absl::StrCat("input", inputs.size()))) {
    const bool differentiable =
        FindGolden(test_case, absl::StrCat("gradient", inputs.size())) != nullptr;
    inputs.push_back(OnDevice(*golden, dtype));
    if (differentiable) inputs.back().RequireGradient();
  }
  return inputs;
}

void ExpectClose(const Tensor& actual, const Tensor& expected, double tolerance) {
  ASSERT_EQ(actual.Describe(), expected.Describe());
  const std::vector<double> got = Values(actual);
  const std::vector<double> wanted = Values(expected);
  for (size_t i = 0; i < got.size(); ++i) {
    ASSERT_NEAR(got[i], wanted[i], tolerance * (1 + std::abs(wanted[i]))) << "element " << i;
  }
}

void ExpectGolden(const OperatorCase& test_case, DType dtype, double tolerance) {
  const Inputs inputs = GoldenInputs(test_case, dtype);
  Tape tape;
  const Tensor output = test_case.apply(inputs);
  ExpectClose(output, GoldenPart(test_case, "output", dtype), tolerance);
  tape.Backward(output * GoldenPart(test_case, "weights", dtype));
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].requires_gradient()) continue;
    SCOPED_TRACE(absl::StrCat("gradient ", i));
    ExpectClose(inputs[i].gradient(), GoldenPart(test_case, absl::StrCat("gradient", i), dtype),
                tolerance);
  }
}

}  // namespace

double FiniteDifferenceGap(const std::function<Tensor(const Inputs&)>& apply, const Inputs& inputs,
                           const Tensor& weights) {
  {
    Tape tape;
    tape.Backward(apply(inputs) * weights);
  }
  constexpr double kStep = 1e-6;
  std::vector<double> by_tape;
  std::vector<double> by_differences;
  for (const Tensor& input : inputs) {
    if (!input.requires_gradient()) continue;
    std::ranges::copy(Values(input.gradient()), std::back_inserter(by_tape));
    for (int64_t i = 0; i < input.elements(); ++i) {
      const Tensor element = input.View({}, i);
      const Tensor original = element.Clone();
      const auto objective_at = [&](double offset) {
        element.CopyFrom(original + offset);
        return Sum(apply(inputs) * weights).item();
      };
      by_differences.push_back((objective_at(kStep) - objective_at(-kStep)) / (2 * kStep));
      element.CopyFrom(original);
    }
  }
  if (by_tape.empty()) throw Failure("no input requires a gradient");
  return LargestDifference(Tensor::FromVector(by_tape), Tensor::FromVector(by_differences));
}

TEST_P(OperatorTest, MatchesPyTorchInFloat64) { ExpectGolden(GetParam(), DType::kFloat64, 1e-12); }

TEST_P(OperatorTest, MatchesPyTorchInFloat32) {
  ForEachCpuSetting([&] { ExpectGolden(GetParam(), DType::kFloat32, 5e-6); });
}

TEST_P(OperatorTest, PassesFiniteDifferences) {
  EXPECT_LT(FiniteDifferenceGap(GetParam().apply, GoldenInputs(GetParam(), DType::kFloat64),
                                GoldenPart(GetParam(), "weights", DType::kFloat64)),
            1e-6);
}

// It is recorded on zeros, so whatever the host kept from them would show.
TEST_P(OperatorTest, ReplaysItsEagerBitsOrRefusesToBeRecorded) {
  const Inputs golden = GoldenInputs(GetParam(), DType::kFloat32);
  const Tensor weights = GoldenPart(GetParam(), "weights", DType::kFloat32);
  const auto run = [&](const Inputs& inputs) {
    Tape tape;
    Inputs results = {GetParam().apply(inputs)};
    tape.Backward(results[0] * weights);
    for (const Tensor& input : inputs) {
      if (input.requires_gradient()) results.push_back(input.gradient());
    }
    return results;
  };
  const Inputs eager = run(golden);
  const Inputs slots = GoldenInputs(GetParam(), DType::kFloat32);
  for (const Tensor& slot : slots) slot.CopyFrom(Tensor::Zeros(slot.shape(), slot.options()));
  Inputs replayed;
  try {
    const Recording recording(TestDevice(), MakeArena(TestDevice()),
                              [&] { replayed = run(slots); });
    for (size_t i = 0; i < slots.size(); ++i) slots[i].CopyFrom(golden[i].Detach());
    recording.Replay();
  } catch (const NotRecordable&) {
    replayed = run(GoldenInputs(GetParam(), DType::kFloat32));
  }
  for (size_t i = 0; i < eager.size(); ++i) EXPECT_TRUE(SameBits(replayed[i], eager[i])) << i;
}

GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(OperatorTest);

}  // namespace lockstep
