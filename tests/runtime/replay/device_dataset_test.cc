#include "runtime/data/device_dataset.h"

#include "ops/device/activity.h"
#include "runtime/train/static_inputs.h"
#include "tests/support/support.h"

namespace lockstep {
namespace {

int64_t LaunchesOf(const std::function<void()>& work) {
  const int64_t before = ActivitySoFar().launches;
  work();
  return ActivitySoFar().launches - before;
}

void ExpectTheRowsInOneLaunch(const Dataset& data) {
  const std::optional<DeviceDataset> resident = DeviceDataset::IfItFits(data, TestDevice());
  if (!resident.has_value()) FAIL() << "the data set was not copied";
  for (const std::vector<int64_t>& numbers :
       {std::vector<int64_t>{3, 1, 0, 3, 4, 2}, {1}, {4, 4, 4}, {}}) {
    const Tensor rows = Tensor::FromVector(numbers);
    FlatBatch gathered = resident->Plan(rows);
    for (Tensor* part : gathered.Parts()) *part = part->To(TestDevice());
    EXPECT_EQ(LaunchesOf([&] { resident->Gather(gathered); }), 1);

    FlatBatch taken = FlatBatch::Of(data.Take(rows), /*for_gpu=*/true);
    ASSERT_EQ(StaticInputs::Describe(gathered, /*padded=*/false),
              StaticInputs::Describe(taken, /*padded=*/false));
    for (size_t i = 0; i < taken.Parts().size(); ++i)
      EXPECT_EQ(Values(*gathered.Parts()[i]), Values(*taken.Parts()[i])) << "part " << i;

    StaticInputs slots(gathered, /*padded=*/true);
    EXPECT_EQ(LaunchesOf([&] { slots.Fill(gathered); }), 1);
  }
}

using DeviceDatasetTest = GpuTest;

TEST_F(DeviceDatasetTest, ABatchOfAnyKindTakesOneLaunchToGatherAndOneToPutInSlots) {
  const Tensor lengths = Tensor::FromVector(std::vector<int64_t>{2, 0, 1, 4, 0});
  for (const DType dtype : {DType::kFloat32, DType::kFloat64, DType::kInt32, DType::kInt64}) {
    SCOPED_TRACE(NameOf(dtype));
    const auto draw = [&](int seed, const Shape& shape) {
      return Cast(RandomUniform(RandomKey(seed), shape, -99, 99), dtype);
    };
    const Tensor labels = RandomUniform(RandomKey(1), {5}, 0, 1);
    ExpectTheRowsInOneLaunch(TensorDataset(draw(2, {5, 3, 2}), labels));
    ExpectTheRowsInOneLaunch(TensorDataset(draw(2, {5}), draw(3, {5, 4})));
    ExpectTheRowsInOneLaunch(TensorDataset(draw(2, {5, 1}), {}));
    ExpectTheRowsInOneLaunch(SequenceDataset({draw(2, {7}), lengths}, labels));
    ExpectTheRowsInOneLaunch(
        SequenceDataset({draw(2, {7, 3}), lengths}, Ragged(draw(3, {7, 2}), lengths)));
    if (IsFloating(dtype))
      ExpectTheRowsInOneLaunch(TensorDataset(ToCsr(Relu(draw(2, {5, 6}))), labels));
  }
}

}  // namespace
}  // namespace lockstep
