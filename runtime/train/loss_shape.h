#ifndef LOCKSTEP_RUNTIME_TRAIN_LOSS_SHAPE_H_
#define LOCKSTEP_RUNTIME_TRAIN_LOSS_SHAPE_H_

#include <cstdint>

#include "runtime/data/batch.h"

namespace lockstep {

// Throws if the loss function has returned a scalar or nothing.
void RequireALossForEachSample(const Tensor& losses);

// Throws BadInput if `losses` is plainly the mean of a batch of `samples`, or comes from
// broadcasting [samples, 1] against [samples]. Returns whether the shape rules out both mistakes.
// If it does, check no later batch, which may have such a shape by chance.
bool CheckShapeOfLosses(const Shape& losses, const Batch& batch, int64_t samples);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_TRAIN_LOSS_SHAPE_H_
