#include "runtime/train/train.h"

namespace lockstep {

TrainResult Train(const World& world, const Module& model, const Dataset& data,
                  const LossFunction& loss, const TrainOptions& options) {
  Trainer trainer(world, model, options);
  for (const Batch& batch : trainer.Batches(data)) trainer.Step(batch, loss);
  return trainer.result();
}

}  // namespace lockstep
