#ifndef LOCKSTEP_RUNTIME_TRAIN_TRAIN_H_
#define LOCKSTEP_RUNTIME_TRAIN_TRAIN_H_

#include "runtime/train/evaluate.h"
#include "runtime/train/trainer.h"

namespace [[gnu::visibility("default")]] lockstep {

// Minimises the mean loss over each step's samples on all ranks. All ranks call it, with the same
// model, data and options, and end with the same weights: those that one rank alone would reach, up
// to rounding. Under Main, a signal makes it save and throw an Error whose exit status is 75.
TrainResult Train(const World& world, const Module& model, const Dataset& data,
                  const LossFunction& loss, const TrainOptions& options = {});

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_TRAIN_TRAIN_H_
