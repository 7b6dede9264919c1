#include "runtime/models/two_tower.h"

#include "ops/elementwise/elementwise.h"
#include "ops/linalg/matmul.h"
#include "ops/loss/loss.h"
#include "ops/loss/repeated_classes.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/shape_ops.h"
#include "ops/tensor/launch.h"

namespace lockstep {

Tower::Tower(const Module& module, const TowerOptions& options)
    : dense_feature_(options.dense_feature), bag_dropout_(options.bag_dropout) {
  const int64_t width = options.bags.width;
  if (!options.bags.tables.empty()) bags_.emplace(module.Child("tables"), options.bags);
  if (options.dense_inputs > 0 || !bags_.has_value()) {
    dense_.emplace(module.Child("dense"), options.dense_inputs, width,
                   LinearOptions{.bias = false});
  }
  bias_ = module.Normal("bias", {width}, options.bags.deviation);
  if (options.hidden.empty()) return;
  std::vector<int64_t> sizes = options.hidden;
  sizes.insert(sizes.begin(), width);
  sizes.push_back(width);
  layers_.emplace(module.Child("layers"), sizes);
}

Tensor Tower::operator()(const Batch& batch) const {
  Tensor sum = bias_;
  if (bags_.has_value()) {
    Tensor pooled = (*bags_)(batch);
    if (bag_dropout_ > 0 && batch.noise.positions.defined()) {
      // A bag that is kept stays as it is, as it will be outside training.
      const Tensor kept =
          Tensor::Full(pooled.shape().With(2, 1), 1 - bag_dropout_, pooled.options());
      pooled = pooled * Dropout(kept, bag_dropout_, batch.noise.Fork(dense_feature_));
    }
    sum = sum + Sum(pooled, 1);
  }
  if (dense_.has_value()) sum = sum + (*dense_)(batch.features[dense_feature_]);
  if (layers_.has_value()) sum = sum + (*layers_)(sum);
  return Normalize(sum);
}

Tensor InBatchSoftmaxLoss(const Batch& batch, const Tensor& queries, const PositiveItems& items) {
  if (queries.rank() != 2 || items.vectors.shape() != queries.shape() ||
      items.ids.shape() != Shape{queries.size(0)} ||
      items.log_frequencies.shape() != items.ids.shape()) {
    throw BadInput("InBatchSoftmaxLoss: the queries ", queries.shape(), ", vectors ",
                   items.vectors.shape(), ", ids ", items.ids.shape(), " and log frequencies ",
                   items.log_frequencies.shape(),
                   " are not two of [samples, width] and two of [samples]");
  }
  RequireIndices("InBatchSoftmaxLoss", items.ids, queries);
  const auto [vectors, own] = batch.AllGather(items.vectors);
  const Tensor logits = Affine(queries, vectors, -batch.AllGather(items.log_frequencies).all);
  internal::MaskRepeatedClasses(logits, batch.AllGather(Cast(items.ids, DType::kInt64)).all, own);
  return CrossEntropy(logits, own);
}

}  // namespace lockstep
