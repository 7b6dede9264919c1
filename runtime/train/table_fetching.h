#ifndef LOCKSTEP_RUNTIME_TRAIN_TABLE_FETCHING_H_
#define LOCKSTEP_RUNTIME_TRAIN_TABLE_FETCHING_H_

#include <cstdint>
#include <string>

#include "comm/gradients/exchange_options.h"
#include "comm/sharded/table_exchange.h"
#include "runtime/data/dataset.h"
#include "runtime/nn/module.h"
#include "runtime/world/world.h"

namespace lockstep {

// The feature that EmbeddingOptions::features means by `name`, or an undefined tensor.
Tensor FeatureNamed(const Batch& batch, const std::string& name);

// The exchange for training the sharded tables of `model` on batches of this size over all ranks.
TableExchange PlanTableExchange(const World& world, const Module& model, const Dataset& data,
                                int64_t batch_size, TableExchangeKind kind);

// For projections: the bytes that a rank would receive in a step for the sharded tables of `model`,
// if each of this many ranks had `samples` of a batch. With `ranks` of 1, the bytes of the rows
// that a batch of that size touches. Both are counted on rows of `data`.
double ShardedBytesOfStep(const Module& model, const Dataset& data, int64_t samples, int ranks,
                          TableExchangeKind kind);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_TRAIN_TABLE_FETCHING_H_
