#ifndef LOCKSTEP_RUNTIME_TRAIN_EVALUATE_H_
#define LOCKSTEP_RUNTIME_TRAIN_EVALUATE_H_

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "ops/loss/loss.h"
#include "runtime/data/dataset.h"
#include "runtime/nn/module.h"
#include "runtime/observe/metrics.h"
#include "runtime/world/world.h"

namespace [[gnu::visibility("default")]] lockstep {

// Applies `model` to every sample exactly once, sharing the work among the ranks. `model` returns a
// row for each of its batch's. Every rank gets all rows, in order, on the CPU. The batches are the
// same for any number of ranks.
Tensor Predict(const World& world, const Dataset& data,
               const std::function<Tensor(const Batch&)>& model);
// Predict for a model that reads the tables of `module`, which may be sharded.
Tensor Predict(const World& world, const Module& module, const Dataset& data,
               const std::function<Tensor(const Batch&)>& model);

// "loss", "accuracy" and "auc", for vectors of logits and of labels that are 0 or 1.
Metrics BinaryMetrics(const Tensor& logits, const Tensor& labels);

// "loss" and "accuracy" of a model that gives logits [labels, classes] for a batch's integer
// labels. With a label for each token, they are means over the tokens that are not ignored.
// Labels count by Batch::weights, if the data has them.
Metrics ClassMetrics(const World& world, const Dataset& data,
                     const std::function<Tensor(const Batch&)>& model,
                     const CrossEntropyOptions& options = {});
Metrics ClassMetrics(const World& world, const Module& module, const Dataset& data,
                     const std::function<Tensor(const Batch&)>& model,
                     const CrossEntropyOptions& options = {});

// "loss" (the mean squared error), "rmse" and "mae", for two vectors.
Metrics RegressionMetrics(const Tensor& predictions, const Tensor& targets);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_TRAIN_EVALUATE_H_
