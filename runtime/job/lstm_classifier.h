#ifndef LOCKSTEP_RUNTIME_JOB_LSTM_CLASSIFIER_H_
#define LOCKSTEP_RUNTIME_JOB_LSTM_CLASSIFIER_H_

#include <memory>

#include "runtime/job/built_in_model.h"

namespace lockstep {

// `kind = "lstm_classifier"`: gives each text of a table one of any number of labels.
std::unique_ptr<BuiltInModel> MakeLstmClassifier(Settings& settings, bool trained);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_LSTM_CLASSIFIER_H_
