#ifndef LOCKSTEP_RUNTIME_JOB_LSTM_LM_H_
#define LOCKSTEP_RUNTIME_JOB_LSTM_LM_H_

#include <memory>

#include "runtime/job/built_in_model.h"

namespace lockstep {

// `kind = "lstm_lm"`: predicts each character or word of plain text from those before it.
std::unique_ptr<BuiltInModel> MakeLstmLm(Settings& settings, bool trained);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_LSTM_LM_H_
