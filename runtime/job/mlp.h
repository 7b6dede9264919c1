#ifndef LOCKSTEP_RUNTIME_JOB_MLP_H_
#define LOCKSTEP_RUNTIME_JOB_MLP_H_

#include <memory>

#include "runtime/job/built_in_model.h"

namespace lockstep {

// `kind = "mlp"`: a softmax classifier whose first layer takes CSR.
std::unique_ptr<BuiltInModel> MakeMlp(Settings& settings, bool trained);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_MLP_H_
