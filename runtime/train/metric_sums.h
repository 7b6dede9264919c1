#ifndef LOCKSTEP_RUNTIME_TRAIN_METRIC_SUMS_H_
#define LOCKSTEP_RUNTIME_TRAIN_METRIC_SUMS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/train/evaluate.h"

namespace lockstep {

// The scores of positive and negative samples. It keeps each one, which an exact AUC needs.
class RankedScores {
 public:
  void Add(double score, bool is_positive, double weight);
  // The chance that a positive sample scores above a negative one, where a tie counts half and
  // samples are drawn by their weights.
  double Auc() &&;

 private:
  struct Side {
    std::vector<double> scores;
    // Empty while every weight is 1.
    std::vector<double> weights;
  };

  // Sorts the negatives, and replaces each weight with the sum up to it.
  void SortNegatives();

  Side negatives_;
  Side positives_;
};

// What the metrics of classes need of a batch's logits, with an element for each label.
struct ScoredLabels {
  static ScoredLabels Of(const Tensor& logits, const Tensor& labels,
                         const CrossEntropyOptions& options = {});

  Tensor losses;
  // The likeliest class.
  Tensor choices;
  // For an AUC: the second class's logit less the first's. Otherwise undefined.
  Tensor log_odds;
};

// The metrics of evaluate.h, added up over parts of the data. The sums are in the order of the
// samples, so they do not depend on where the parts are cut. One tally takes one kind. Undefined
// `weights` are all 1.
class MetricSums {
 public:
  void AddBinary(const Tensor& logits, const Tensor& labels, const Tensor& weights = {});
  // Errors count `scale` times their size, for predictions and targets that were divided by it.
  void AddRegression(const Tensor& predictions, const Tensor& targets, const Tensor& weights = {},
                     double scale = 1);
  // Takes the weights from the batches. `with_auc` needs two classes, and a label for each sample.
  void AddClasses(const World& world, const Module& module, const Dataset& data,
                  const std::function<Tensor(const Batch&)>& model,
                  const CrossEntropyOptions& options = {}, bool with_auc = false);
  // AddClasses for a model that scores a batch's labels itself.
  void AddScored(const World& world, const Module& module, const Dataset& data,
                 const std::function<ScoredLabels(const Batch&)>& score,
                 std::optional<int64_t> ignored_label = std::nullopt);

  Metrics Finish() &&;

 private:
  void AddTo(const std::string& name, const Tensor& values, const std::vector<double>& weights);
  // Counts samples that have one label each, and returns their weights.
  std::vector<double> Count(int64_t samples, const Tensor& weights);

  int64_t samples_ = 0;
  // The total weight of the labels.
  double labels_ = 0;
  std::map<std::string, double> sums_;
  RankedScores scores_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_TRAIN_METRIC_SUMS_H_
