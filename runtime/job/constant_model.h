// The best model that ignores its inputs. A network's output starts at it, and a trained model is
// compared with it.

#ifndef LOCKSTEP_RUNTIME_JOB_CONSTANT_MODEL_H_
#define LOCKSTEP_RUNTIME_JOB_CONSTANT_MODEL_H_

#include <memory>

#include "runtime/job/built_in_model.h"

namespace lockstep {

// The output for one sample that has the least loss on `train`, as float32 on the CPU: the smoothed
// log-odds or log-priors of its labels, or their mean. Of a large data set it reads an evenly
// spread sample, the same on every rank. The model must have a label for each sample.
Tensor ConstantOutput(const BuiltInModel& model, const Dataset& train);

// The metrics on `valid` of a network that always gives `output`. All ranks call it.
Metrics ValidateConstant(const World& world, BuiltInModel model, const Tensor& output,
                         const std::shared_ptr<const Dataset>& valid);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_CONSTANT_MODEL_H_
