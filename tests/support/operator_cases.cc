#include "tests/support/operator_cases.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>

#include "ops/device/graph.h"
#include "ops/ragged/device_lengths.h"
#include "ops/tensor/tensor_state.h"

namespace lockstep {
namespace {

const Tensor* FindGolden(const OperatorCase& test_case, const std::string& part) {
  for (const std::string file : {"operators", "recurrent", "attention"}) {
    const std::map<std::string, Tensor>& parts = Golden(file);
    const auto found = parts.find(test_case.name + "/" + part);
    if (found != parts.end()) return &found->second;
  }
  return nullptr;
}

Tensor GoldenPart(const OperatorCase& test_case, const std::string& part, DType dtype) {
  const Tensor* const golden = FindGolden(test_case, part);
  if (golden == nullptr) {
    throw Failure(test_case.name, " has no golden ", part,
                  "; add its row to tools/golden/operators.py, and run tools/update-golden");
  }
  return (IsFloating(golden->dtype()) ? Cast(*golden, dtype) : *golden).Clone().To(TestDevice());
}

InputForm FormOfInput(const OperatorCase& test_case, size_t index) {
  return index < test_case.forms.size() ? test_case.forms[index] : InputForm::kDense;
}

Storage StorageOfGradient(InputForm form) {
  return form == InputForm::kTable || form == InputForm::kRowSparse ? Storage::kRowSparse
                                                                    : Storage::kDense;
}

// Like a table's gradient, it has spare rows, which no operator may let into a result.
Tensor RowSparseWithSpareRows(const Tensor& dense) {
  const Tensor exact = ToRowSparse(dense);
  const auto [ids, values] = PartsOfRowSparse(exact);
  const int64_t spare = dense.size(0) - ids.size(0);
  return internal::MakeRowSparse(
      dense.shape(),
      std::make_shared<internal::RowSet>(Concatenate({ids, Tensor::Zeros({spare}, ids.options())}),
                                         exact.state().rows->count),
      Concatenate({values, Tensor::Full({spare, dense.size(1)}, NAN, dense.options())}));
}

Tensor InForm(InputForm form, const Tensor& dense) {
  if (form == InputForm::kRowSparse) return RowSparseWithSpareRows(dense);
  return form == InputForm::kCsr ? ToCsr(dense) : dense;
}

Inputs GoldenInputs(const OperatorCase& test_case, DType dtype) {
  Inputs inputs;
  for (size_t i = 0; i == 0 || FindGolden(test_case, absl::StrCat("input", i)) != nullptr; ++i) {
    const InputForm form = FormOfInput(test_case, i);
    const Tensor dense = GoldenPart(test_case, absl::StrCat("input", i), dtype);
    inputs.push_back(InForm(form, dense));
    if (FindGolden(test_case, absl::StrCat("gradient", i)) != nullptr)
      inputs.back().RequireGradient(StorageOfGradient(form));
  }
  return inputs;
}

// Lengths as a captured step has them: the host knows only their bounds.
Tensor LengthsForCapture(const Tensor& lengths) {
  const std::vector<int64_t> on_host = lengths.ToVector<int64_t>();
  std::vector<int64_t> starts(on_host.size() + 1);
  std::partial_sum(on_host.begin(), on_host.end(), starts.begin() + 1);
  const Tensor stand_in = lengths.Detach();
  stand_in.state().lengths = std::make_shared<internal::DeviceLengths>(
      Tensor::FromVector(starts).To(lengths.device()), internal::LengthBounds::Of(on_host));
  return stand_in;
}

Inputs InputsForCapture(const OperatorCase& test_case) {
  Inputs inputs = GoldenInputs(test_case, DType::kFloat32);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (FormOfInput(test_case, i) == InputForm::kLengths) inputs[i] = LengthsForCapture(inputs[i]);
  }
  return inputs;
}

// The dense tensors from which a graph reads these inputs.
Inputs BuffersOfInputs(const Inputs& inputs) {
  Inputs buffers;
  for (const Tensor& input : inputs) {
    const internal::TensorState& state = input.state();
    if (state.csr) {
      buffers.insert(buffers.end(), {state.csr->offsets, state.csr->columns, state.values});
    } else if (state.rows) {
      buffers.insert(buffers.end(), {state.rows->ids, state.rows->count, state.values.Detach()});
    } else {
      buffers.push_back(state.lengths ? state.lengths->starts : input.Detach());
    }
  }
  return buffers;
}

// The output, and then the gradients of sum(output * weights).
Inputs OutputAndGradients(const OperatorCase& test_case, const Inputs& inputs,
                          const Tensor& weights) {
  Tape tape;
  Inputs results = {test_case.apply(inputs)};
  tape.Backward(results[0] * weights);
  for (const Tensor& input : inputs) {
    if (input.requires_gradient()) results.push_back(input.gradient());
  }
  return results;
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
    const Tensor gradient = inputs[i].gradient();
    EXPECT_EQ(gradient.storage(), StorageOfGradient(FormOfInput(test_case, i)));
    ExpectClose(ToDense(gradient), GoldenPart(test_case, absl::StrCat("gradient", i), dtype),
                tolerance);
  }
}

// It is captured on zeros, so whatever the host kept from them would show.
void ExpectReplayWithEagerBits(const OperatorCase& test_case) {
  const Tensor weights = GoldenPart(test_case, "weights", DType::kFloat32);
  const Inputs eager =
      OutputAndGradients(test_case, GoldenInputs(test_case, DType::kFloat32), weights);
  const Inputs inputs = InputsForCapture(test_case);
  const Inputs buffers = BuffersOfInputs(inputs);
  const Inputs contents = BuffersOfInputs(InputsForCapture(test_case));
  for (const Tensor& buffer : buffers)
    buffer.CopyFrom(Tensor::Zeros(buffer.shape(), buffer.options()));
  try {
    Inputs replayed;
    const Graph graph(MakeArena(TestDevice()),
                      [&] { replayed = OutputAndGradients(test_case, inputs, weights); });
    for (size_t i = 0; i < buffers.size(); ++i) buffers[i].CopyFrom(contents[i]);
    graph.Replay();
    for (size_t i = 0; i < eager.size(); ++i)
      EXPECT_TRUE(SameBits(replayed[i], eager[i])) << "result " << i;
  } catch (const NotCapturable& refusal) {
    ADD_FAILURE() << "the case must be capturable, and refused: " << refusal.what();
  }
}

void ExpectRefusalOfCapture(const OperatorCase& test_case) {
  const Tensor weights = GoldenPart(test_case, "weights", DType::kFloat32);
  const Inputs inputs = InputsForCapture(test_case);
  try {
    const Graph graph(MakeArena(TestDevice()),
                      [&] { OutputAndGradients(test_case, inputs, weights); });
    ADD_FAILURE() << "the case must refuse capture, and was captured";
  } catch (const NotCapturable& refusal) {
    EXPECT_EQ(refusal.what(), test_case.capture.refusal);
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
    const auto stored = [&](const Tensor& x) {
      return input.storage() == Storage::kRowSparse ? PartsOfRowSparse(x).values : x;
    };
    std::ranges::copy(Values(stored(input.gradient())), std::back_inserter(by_tape));
    const Tensor elements = stored(input.Detach());
    for (int64_t i = 0; i < elements.elements(); ++i) {
      const Tensor element = elements.View({}, i);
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

TEST_P(OperatorTest, KeepsItsAnswersInFloat32) {
  ForEachCpuSetting([&] { ExpectGolden(GetParam(), DType::kFloat32, 5e-6); });
}

TEST_P(OperatorTest, PassesFiniteDifferences) {
  EXPECT_LT(FiniteDifferenceGap(GetParam().apply, GoldenInputs(GetParam(), DType::kFloat64),
                                GoldenPart(GetParam(), "weights", DType::kFloat64)),
            1e-6);
}

TEST_P(OperatorTest, ReplaysOrRefusesCaptureAsStated) {
  if (TestDevice() != Device::kCuda) GTEST_SKIP() << "only a GPU captures";
  if (GetParam().capture.refusal.empty()) {
    ExpectReplayWithEagerBits(GetParam());
  } else {
    ExpectRefusalOfCapture(GetParam());
  }
}

GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(OperatorTest);

}  // namespace lockstep
