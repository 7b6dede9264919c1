#ifndef LOCKSTEP_RUNTIME_JOB_NETWORK_H_
#define LOCKSTEP_RUNTIME_JOB_NETWORK_H_

#include <functional>
#include <memory>
#include <string>

#include "runtime/data/dataset.h"
#include "runtime/job/featurizer.h"
#include "runtime/job/trained_model.h"
#include "runtime/nn/module.h"
#include "runtime/train/metric_sums.h"

namespace lockstep {

// The parts of a network that ranks all items for a user.
struct Retrieval {
  // Each gives a batch's vectors, which have a length of 1.
  std::function<Tensor(const Batch&)> users;
  std::function<Tensor(const Batch&)> items;
  // The parameters that each of those reads.
  Module user_module;
  Module item_module;
  // The buffer [items, width] with the vector of each item that the model knows.
  Tensor item_vectors;
  // The logarithm of each item's share of the training rows, as [items, 1]. Only training has it.
  Tensor log_frequencies;
};

// A network of runtime/models with its parameters, as a job calls it. Most members are optional.
struct Network {
  // The scores or logits for a batch, with a row for each of the batch's labels.
  std::function<Tensor(const Batch&)> outputs;
  // If set, these two take the place of `outputs`, which would be too large to hold. They give the
  // losses for training, and the scores for evaluation.
  std::function<Tensor(const Batch&)> losses;
  std::function<ScoredLabels(const Batch&)> score;
  // The bias of the output layer, if it is to start at the training labels' base rates or mean.
  Tensor output_bias;
  // Sets those initial weights that depend on the training data. It is called once before training.
  std::function<void()> initialize;
  // For a language model: the logits of the token that follows each of a batch's sequences.
  std::function<Tensor(const Batch&)> next_logits;
  // For a language model: the prompt and its continuation.
  std::function<std::string(const GenerateOptions&)> generate;
  // For a model of pairs, whose outputs are their scores.
  std::shared_ptr<const Retrieval> retrieval;
  // The units of a regression's outputs. BuildNetwork sets them.
  TargetUnits units;
  // The network's parameters. BuildNetwork sets it.
  Module module = Module(ModuleOptions());
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_NETWORK_H_
