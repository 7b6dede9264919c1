#ifndef LOCKSTEP_RUNTIME_MODELS_TWO_TOWER_H_
#define LOCKSTEP_RUNTIME_MODELS_TWO_TOWER_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runtime/models/embedding_bags.h"
#include "runtime/nn/layers.h"

namespace [[gnu::visibility("default")]] lockstep {

struct TowerOptions {
  // The batch's feature [samples, dense_inputs] of numbers. It is not read if there are none.
  std::string dense_feature = "dense";
  int64_t dense_inputs = 0;
  // Its width is that of the result. It may have no tables.
  EmbeddingBagsOptions bags;
  // The hidden widths of an Mlp whose result is added to its input. With none, there is no Mlp.
  std::vector<int64_t> hidden;
  // The share of the bags that training hides, so that the tower learns what to give for a sample
  // whose ids it has never seen.
  double bag_dropout = 0;
};

// One tower of the built-in model `two_tower`. It adds up its bags, a linear map of its numbers and
// a bias, and scales the result to a length of 1.
class Tower {
 public:
  Tower(const Module& module, const TowerOptions& options);

  // The vectors [samples, width].
  Tensor operator()(const Batch& batch) const;

 private:
  std::string dense_feature_;
  double bag_dropout_;
  std::optional<EmbeddingBags> bags_;
  std::optional<Linear> dense_;
  Tensor bias_;
  std::optional<Mlp> layers_;
};

// The positive item of each of a rank's samples.
struct PositiveItems {
  // [samples, width]
  Tensor vectors;
  // Integers [samples] that are equal for the same item.
  Tensor ids;
  // [samples]: the logarithm of the share of the training samples that have the item.
  Tensor log_frequencies;
};

// The softmax cross-entropy of each of queries [samples, width] against the items of the whole
// global batch, with inner products as logits. Frequent items are negatives more often, so each
// logit is lowered by its item's log frequency. A repeat of a sample's own item is no negative.
Tensor InBatchSoftmaxLoss(const Batch& batch, const Tensor& queries, const PositiveItems& items);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_MODELS_TWO_TOWER_H_
