#ifndef LOCKSTEP_RUNTIME_JOB_RESNET_H_
#define LOCKSTEP_RUNTIME_JOB_RESNET_H_

#include <memory>

#include "runtime/job/built_in_model.h"

namespace lockstep {

// `kind = "resnet"`: a classifier of IDX or synthetic images.
std::unique_ptr<BuiltInModel> MakeResNet(Settings& settings, bool trained);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_RESNET_H_
