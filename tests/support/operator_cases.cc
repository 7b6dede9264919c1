#include "tests/support/operator_cases.h"

#include <algorithm>
#include <cmath>

#include "ops/engine/recording.h"

namespace lockstep {
namespace {

using CaseParts = std::map<std::string, Tensor>;

// With the case's own float64 answers, which float32 and finite differences then check.
CaseParts DrawParts(const OperatorCase& test_case) {
  CaseParts parts;
  const auto draw = [&](const std::string& part, const Shape& shape) {
    return parts[part] = RandomUniform(RandomKey(1).Fork(part), shape, 0.5, 1.5, {DType::kFloat64});
  };
  Inputs inputs;
  for (const Shape& shape : test_case.shapes)
    inputs.push_back(draw(absl::StrCat("input", inputs.size()), shape).Clone().RequireGradient());
  Tape tape;
  const Tensor output = test_case.apply(inputs);
  tape.Backward(output * draw("weights", output.shape()));
  parts["output"] = output.Detach();
  for (size_t i = 0; i < inputs.size(); ++i)
    parts[absl::StrCat("gradient", i)] = inputs[i].gradient();
  return parts;
}

const Tensor* FindGolden(const OperatorCase& test_case, const std::string& part) {
  static std::map<std::string, CaseParts> drawn;
  const bool is_drawn = !test_case.shapes.empty();
  if (is_drawn && !drawn.contains(test_case.name)) drawn[test_case.name] = DrawParts(test_case);
  const std::string file = "operators";
  const CaseParts& parts = is_drawn ? drawn[test_case.name] : Golden(file);
  const auto found = parts.find(is_drawn ? part : test_case.name + "/" + part);
  return found == parts.end() ? nullptr : &found->second;
}

Tensor OnDevice(const Tensor& golden, DType dtype) {
  return (IsFloating(golden.dtype()) ? Cast(golden, dtype) : golden).Clone().To(TestDevice());
}

Tensor GoldenPart(const OperatorCase& test_case, const std::string& part, DType dtype) {
  const Tensor* const golden = FindGolden(test_case, part);
  if (golden == nullptr) throw Failure("give the case shapes, or run tools/update-golden");
  return OnDevice(*golden, dtype);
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

TEST_P(OperatorTest, MatchesPyTorchInFloat64) {
  if (!GetParam().shapes.empty()) GTEST_SKIP() << "the case has no golden row";
  ExpectGolden(GetParam(), DType::kFloat64, 1e-12);
}

TEST_P(OperatorTest, KeepsItsAnswersInFloat32) {
  ForEachCpuSetting([&] { ExpectGolden(GetParam(), DType::kFloat32, 5e-6); });
}

TEST_P(OperatorTest, PassesFiniteDifferences) {
  EXPECT_LT(FiniteDifferenceGap(GetParam().apply, GoldenInputs(GetParam(), DType::kFloat64),
                                GoldenPart(GetParam(), "weights", DType::kFloat64)),
            1e-6);
}

// It is recorded on zeros, so whatever the host kept from them would show.
TEST_P(OperatorTest, ReplaysItsEagerBitsOrRefusesToBeRecorded) {
  if (TestDevice() != Device::kCuda) GTEST_SKIP() << "only a GPU records";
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
    const Recording recording(MakeArena(TestDevice()), [&] { replayed = run(slots); });
    for (size_t i = 0; i < slots.size(); ++i) slots[i].CopyFrom(golden[i].Detach());
    recording.Replay();
  } catch (const NotRecordable&) {
    replayed = run(GoldenInputs(GetParam(), DType::kFloat32));
  }
  for (size_t i = 0; i < eager.size(); ++i) EXPECT_TRUE(SameBits(replayed[i], eager[i])) << i;
}

GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(OperatorTest);

}  // namespace lockstep
