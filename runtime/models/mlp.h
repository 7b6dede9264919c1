#ifndef LOCKSTEP_RUNTIME_MODELS_MLP_H_
#define LOCKSTEP_RUNTIME_MODELS_MLP_H_

#include <memory>

#include "runtime/models/built_in_model.h"

namespace lockstep {

// `kind = "mlp"`: a softmax classifier whose first layer takes CSR.
std::unique_ptr<BuiltInModel> MakeMlp(Settings& settings, bool trained);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_MODELS_MLP_H_
