#ifndef LOCKSTEP_RUNTIME_JOB_LSTM_KEYS_H_
#define LOCKSTEP_RUNTIME_JOB_LSTM_KEYS_H_

#include <cstdint>

#include "nlohmann/json_fwd.hpp"
#include "runtime/job/settings.h"
#include "runtime/models/lstm_encoder.h"

namespace lockstep {

// The job keys that `lstm_classifier` and `lstm_lm` share, which configure an LstmEncoder.
class LstmKeys {
 public:
  LstmKeys(Settings& settings, bool bidirectional);

  // Throws BadInput if the job asks for cuDNN and `module` is not on a GPU.
  LstmEncoderOptions OptionsFor(const Module& module, int64_t vocabulary) const;

  // `keys`, followed by those of these keys that model.json saves.
  nlohmann::ordered_json After(nlohmann::ordered_json keys) const;

 private:
  LstmEncoderOptions options_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_LSTM_KEYS_H_
