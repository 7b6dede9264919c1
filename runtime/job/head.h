#ifndef LOCKSTEP_RUNTIME_JOB_HEAD_H_
#define LOCKSTEP_RUNTIME_JOB_HEAD_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "runtime/job/featurizer.h"
#include "runtime/job/network.h"

namespace lockstep {

// What a head needs in Batch::labels.
struct Targets {
  // The most classes that the head tells apart, or 0 if a label is a number to predict.
  int64_t most_classes;
  DType dtype;
};

// The part of a built-in model that turns the network's outputs into a loss, metrics and
// predictions. It has no parameters: the output layer belongs to the network.
class Head {
 public:
  virtual ~Head() = default;

  virtual Targets targets() const = 0;
  // Whether a sample has one label, and not one for each of its tokens.
  virtual bool labels_each_sample() const { return true; }
  // A loss for each of the batch's labels.
  virtual Tensor Losses(const Network& network, const Batch& batch) const = 0;

  // All ranks call Evaluate and Predictions. They share the work, and each gets the whole result.
  // Metrics follow Batch::weights.
  virtual Metrics Evaluate(const World& world, const Network& network,
                           const Parts<Dataset>& data) const = 0;
  virtual std::vector<Prediction> Predictions(const World& world, const Network& network,
                                              const Dataset& data, const Names& classes) const = 0;
  // The `count` likeliest classes of each sample in turn, each with its own probability. Only a
  // classifier has them, and `count` is at most its number of classes.
  virtual std::vector<Prediction> TopClasses(const World& /*world*/, const Network& /*network*/,
                                             const Dataset& /*data*/, const Names& /*classes*/,
                                             int64_t /*count*/) const {
    throw Failure("a regression has no classes");
  }
};

// The head for one logit a sample, that of the larger of two labels. It reports loss, accuracy and
// auc.
std::shared_ptr<const Head> BinaryHead();
// The head for predicting one number a sample. It reports loss (mean squared error), rmse and mae.
// Those and its predictions are in the target's own units, and its Losses in the scaled ones.
std::shared_ptr<const Head> RegressionHead();
// The head for logits [samples, classes]. It reports loss and accuracy.
std::shared_ptr<const Head> ClassesHead();
// The same for a network that has an `output_bias`. With two classes it also reports auc.
std::shared_ptr<const Head> ClassesWithAucHead();
// The head for a language model's logits [tokens, vocabulary]. It reports loss, accuracy and
// perplexity, and predicts the token that follows each sample.
std::shared_ptr<const Head> NextTokenHead();

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_HEAD_H_
