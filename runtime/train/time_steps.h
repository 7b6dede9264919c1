#ifndef LOCKSTEP_RUNTIME_TRAIN_TIME_STEPS_H_
#define LOCKSTEP_RUNTIME_TRAIN_TIME_STEPS_H_

#include "runtime/observe/profile.h"
#include "runtime/train/train.h"

namespace lockstep::internal {

// Trains for half of `seconds` to warm up, and then times as many steps as fit. It writes nothing.
Profile TimeSteps(const World& world, const Module& model, const Dataset& data,
                  const LossFunction& loss, TrainOptions options, double seconds);

}  // namespace lockstep::internal

#endif  // LOCKSTEP_RUNTIME_TRAIN_TIME_STEPS_H_
