#ifndef LOCKSTEP_RUNTIME_DATA_BATCH_H_
#define LOCKSTEP_RUNTIME_DATA_BATCH_H_

#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "ops/norm/batch_norm.h"
#include "ops/ragged/ragged.h"
#include "ops/random/random.h"
#include "ops/tensor/tensor.h"

namespace [[gnu::visibility("default")]] lockstep {

// One named input of a model: a dense or CSR tensor with a row for each sample, or sequences.
struct Feature {
  Feature(std::string name, Tensor values, Tensor lengths = {});
  Feature(std::string name, const Ragged& sequences);

  std::string name;
  // A row for each sample, or for sequences a row for each token.
  Tensor values;
  // For sequences, the int64 number of tokens in each, on the CPU. Otherwise undefined.
  Tensor lengths;
};

// The named inputs of a batch or a data set, in the order they were added.
class Features {
 public:
  Features() = default;
  // Throws if a name is empty or repeated.
  Features(std::initializer_list<Feature> features);

  // The values of a feature. An unknown name throws an Error that lists the known ones.
  const Tensor& operator[](std::string_view name) const { return Find(name).values; }
  // The feature `name`, which must hold sequences, as a Ragged.
  Ragged sequences(std::string_view name) const;

  // Adds a feature, or replaces the one that has its name.
  void Set(Feature feature);

  bool empty() const { return features_.empty(); }
  auto begin() const { return features_.begin(); }
  auto end() const { return features_.end(); }

 private:
  const Feature& Find(std::string_view name) const;

  std::vector<Feature> features_;
};

// What Batch::AllGather returns.
struct GatheredRows {
  // The rows of all ranks, in rank order.
  Tensor all;
  // The int64 index in `all` of each of this rank's rows. With in-batch negatives, these are the
  // labels.
  Tensor own;
};

// One rank's part of a global batch, on the rank's device. A model with one input reads `inputs`,
// and one with several reads `features`.
struct Batch {
  Tensor inputs;
  // The samples' labels, or undefined if the data has none.
  Tensor labels;
  // The random numbers for Dropout, which does nothing outside training.
  Noise noise;
  // If `inputs` holds sequences, the int64 number of tokens in each, on the CPU. `inputs` then has
  // a row for each token.
  Tensor lengths;
  // Replaces a tensor by its sum over the ranks, as BatchNorm needs. The trainer sets it for the
  // loss function, and elsewhere it is null.
  SumOverBatch sum_over_ranks;
  Features features;
  // A weight for each row of the losses, or undefined. Training then minimises their weighted mean.
  Tensor weights;
  // What AllGather calls. The trainer sets it for the loss function, and elsewhere it is null.
  std::function<GatheredRows(const Tensor&)> gather_over_ranks;

  Ragged sequences() const { return {inputs, lengths}; }

  // Joins the rows of dense `mine` from every rank's part of the global batch, and carries the
  // gradient back to the rank that each came from. A rank may have no rows. Outside training a
  // batch is not shared among ranks, so this returns `mine` alone.
  GatheredRows AllGather(const Tensor& mine) const;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_DATA_BATCH_H_
