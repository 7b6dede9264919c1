#ifndef LOCKSTEP_RUNTIME_JOB_TRANSFORMER_KEYS_H_
#define LOCKSTEP_RUNTIME_JOB_TRANSFORMER_KEYS_H_

#include <memory>

#include "nlohmann/json_fwd.hpp"
#include "runtime/job/pretrained.h"
#include "runtime/job/settings.h"
#include "runtime/models/transformer_options.h"
#include "runtime/optim/options.h"

namespace lockstep {

// The job keys that `bert_classifier` and `gpt` share.
class TransformerKeys {
 public:
  // `given` has what config.json says if the model is `pretrained`, and otherwise the defaults.
  TransformerKeys(Settings& settings, bool trained, const TransformerOptions& given,
                  std::shared_ptr<const Pretrained> pretrained);

  const TransformerOptions& options() const { return options_; }
  TransformerOptions OptionsFor(int64_t vocabulary) const;
  // AdamW with decay, clipping and a falling rate, as fine-tuning usually has them.
  OptimizerOptions OptimizerDefaults() const;

  // `keys`, followed by those of these keys that model.json saves.
  nlohmann::ordered_json After(nlohmann::ordered_json keys) const;

 private:
  TransformerOptions options_;
  std::shared_ptr<const Pretrained> pretrained_;
  // Whether the job has set model.dropout, which then replaces each rate of config.json.
  bool sets_dropout_ = false;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_TRANSFORMER_KEYS_H_
