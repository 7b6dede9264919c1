#ifndef LOCKSTEP_OPS_RANDOM_RANDOM_SHARD_H_
#define LOCKSTEP_OPS_RANDOM_RANDOM_SHARD_H_

#include "ops/random/random.h"

namespace lockstep::internal {

// Gives a sharded table the values that RandomUniform gives a whole one, so that initial weights do
// not depend on the number of ranks.
void FillShardUniform(const Tensor& table, RandomKey key, double low, double high);
// Gives a sharded table the values that RandomNormal gives a whole one.
void FillShardNormal(const Tensor& table, RandomKey key, double mean, double deviation);

}  // namespace lockstep::internal

#endif  // LOCKSTEP_OPS_RANDOM_RANDOM_SHARD_H_
