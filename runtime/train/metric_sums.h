#ifndef LOCKSTEP_RUNTIME_TRAIN_METRIC_SUMS_H_
#define LOCKSTEP_RUNTIME_TRAIN_METRIC_SUMS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "runtime/train/evaluate.h"

namespace lockstep {

// The metrics of evaluate.h, added up over parts of the data. The sums are in the order of the
// samples, so they do not depend on where the parts are cut. One tally takes one kind.
class MetricSums {
 public:
  // Adds a batch for binary metrics. It keeps each score, which an exact AUC needs.
  void AddBinary(const Tensor& logits, const Tensor& labels);
  void AddRegression(const Tensor& predictions, const Tensor& targets);
  void AddClasses(const World& world, const Dataset& data,
                  const std::function<Tensor(const Batch&)>& model,
                  const CrossEntropyOptions& options = {});

  Metrics Finish() &&;

 private:
  void AddTo(const std::string& name, const Tensor& values);

  int64_t samples_ = 0;
  double labels_ = 0;
  std::map<std::string, double> sums_;
  std::vector<double> negatives_;
  std::vector<double> positives_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_TRAIN_METRIC_SUMS_H_
