#ifndef LOCKSTEP_RUNTIME_JOB_FM_H_
#define LOCKSTEP_RUNTIME_JOB_FM_H_

#include <memory>

#include "runtime/job/built_in_model.h"

namespace lockstep {

// `kind = "fm"`: a FactorizationMachine for two labels or for regression. The
// settings of a `trained` one also hold what its data settled.
std::unique_ptr<BuiltInModel> MakeFm(Settings& settings, bool trained);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_FM_H_
