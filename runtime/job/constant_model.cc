#include "runtime/job/constant_model.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "ops/elementwise/elementwise.h"
#include "ops/primitives/arguments.h"
#include "ops/shape/shape_ops.h"
#include "runtime/job/feeding.h"

namespace lockstep {
namespace {

struct WeightedLabel {
  double label;
  double weight;
};

// A label cannot be taken without its inputs, so fewer are taken of large images.
int64_t MostLabelsToSample(const Dataset& data) {
  constexpr int64_t kMostRows = 1 << 17;
  constexpr int64_t kMostValues = 1 << 27;
  const Tensor inputs = data.Take(NumbersIn({0, 1})).inputs;
  if (!inputs.defined() || inputs.storage() != Storage::kDense) return kMostRows;
  return std::clamp<int64_t>(kMostValues / std::max<int64_t>(inputs.elements(), 1), 1024,
                             kMostRows);
}

// Takes a run of neighbouring rows from each of many equal stretches. Runs are quick to read from a
// disk, and their scrambled places keep labels that repeat with a period from biasing the sample.
std::vector<WeightedLabel> SampleLabels(const Dataset& data) {
  constexpr int64_t kRun = 16;
  const int64_t runs = DivideRoundingUp(std::min(data.size(), MostLabelsToSample(data)), kRun);
  std::vector<WeightedLabel> sample;
  for (int run = 0; run < runs; ++run) {
    const Range stretch = ShardOf({0, data.size()}, run, static_cast<int>(runs));
    const int64_t length = std::min(kRun, stretch.size());
    const int64_t offset = static_cast<int64_t>(Scramble(run, 63)) % stretch.size();
    const Tensor rows = NumbersIn({offset, offset + length});
    // A run wraps round in its stretch, so that every row is as likely as another.
    for (int64_t& row : NumbersOf(rows)) row = stretch.begin + row % stretch.size();
    const Batch batch = data.Take(rows);
    const auto doubles = [](const Tensor& vector) {
      return Cast(vector.To(Device::kCpu), DType::kFloat64).ToVector<double>();
    };
    const std::vector<double> labels = doubles(batch.labels);
    const std::vector<double> weights =
        batch.weights.defined() ? doubles(batch.weights) : std::vector<double>(length, 1);
    for (int64_t i = 0; i < length; ++i) {
      if (weights[i] > 0) sample.push_back({labels[i], weights[i]});
    }
  }
  return sample;
}

}  // namespace

Tensor ConstantOutput(const BuiltInModel& model, const Dataset& train) {
  const std::vector<WeightedLabel> sample = SampleLabels(train);
  double total = 0;
  for (const auto& [label, weight] : sample) total += weight;
  const auto scalar = [](double value) { return Tensor::Full({}, value); };

  const int64_t most_classes = model.head->targets().most_classes;
  if (most_classes == 0) {
    double mean = 0;
    for (const auto& [label, weight] : sample) mean += label * (weight / total);
    return scalar(mean);
  }
  const auto rows = static_cast<double>(sample.size());
  std::vector<double> counts(most_classes == 2 ? 2 : model.featurizer->classes().size());
  for (const auto& [label, weight] : sample)
    counts.at(static_cast<size_t>(label)) += rows * (weight / total);
  // Half a row keeps the logit of a class that the sample lacks finite.
  std::ranges::replace(counts, 0, 0.5);
  if (most_classes == 2) return scalar(std::log(counts[1] / counts[0]));
  const double all = std::reduce(counts.begin(), counts.end());
  std::vector<float> logits;
  logits.reserve(counts.size());
  for (const double count : counts) logits.push_back(static_cast<float>(std::log(count / all)));
  return Tensor::FromVector(logits);
}

Metrics ValidateConstant(const World& world, BuiltInModel model, const Tensor& output,
                         const std::shared_ptr<const Dataset>& valid) {
  model.network.outputs = [row = output.To(world.device())](const Batch& batch) {
    const int64_t samples = batch.labels.size(0);
    const Shape shape = row.rank() == 0 ? Shape{samples} : Shape{samples, row.size(0)};
    return Tensor::Zeros(shape, {row.dtype(), row.device()}) + row;
  };
  model.network.module = Module();
  return Validate(world, model, valid);
}

}  // namespace lockstep
