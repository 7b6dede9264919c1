#include "runtime/job/built_in_model.h"

#include <utility>

#include "nlohmann/json.hpp"
#include "ops/elementwise/elementwise.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/shape_ops.h"
#include "runtime/ingest/labels.h"
#include "runtime/train/metric_sums.h"

namespace lockstep {

Parts<Dataset> BuiltInModel::LabelledSamples(
    const Parts<std::shared_ptr<const Rows>>& chunks) const {
  return [this, chunks](const auto& visit) {
    chunks([&](const auto& rows) { visit(*Samples(rows, /*with_labels=*/true)); });
  };
}

Metrics BuiltInModel::EvaluateClasses(const World& world, const Parts<Dataset>& data,
                                      const LogitFunction& logits) {
  MetricSums tally;
  data([&](const Dataset& part) { tally.AddClasses(world, part, logits); });
  return std::move(tally).Finish();
}

std::vector<Prediction> BuiltInModel::PredictClasses(const World& world, const Dataset& data,
                                                     const LogitFunction& logits,
                                                     const std::vector<std::string>& names) {
  const Tensor choices = Predict(world, data, [&](const Batch& batch) {
    const Tensor scores = logits(batch);
    return Stack(
        {Cast(ArgMax(scores, 1), DType::kFloat64), Cast(Max(Softmax(scores), 1), DType::kFloat64)},
        1);
  });
  std::vector<Prediction> predictions(data.size());
  const double* const choice = choices.data<double>();
  for (int64_t row = 0; row < data.size(); ++row)
    predictions[row] = {names[static_cast<size_t>(choice[2 * row])], choice[2 * row + 1]};
  return predictions;
}

nlohmann::ordered_json BuiltInModel::DescribeLabels(const std::vector<std::string>& names) {
  nlohmann::ordered_json labels = names;
  if (AreNumbers(names)) {
    for (auto& label : labels) label = nlohmann::ordered_json::parse(label.get<std::string>());
  }
  return labels;
}

}  // namespace lockstep
