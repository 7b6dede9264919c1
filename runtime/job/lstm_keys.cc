#include "runtime/job/lstm_keys.h"

#include "runtime/job/built_in_model.h"

namespace lockstep {
namespace {

constexpr int64_t kMostLayers = 64;

}  // namespace

LstmKeys::LstmKeys(Settings& settings, bool bidirectional)
    : options_{.embedding = settings.Integer("model.embedding", 1, kWidestLayer).value_or(128),
               .hidden = settings.Integer("model.hidden", 1, kWidestLayer).value_or(128),
               .layers = settings.Integer("model.layers", 1, kMostLayers).value_or(1),
               .cell = settings.Choice("model.cell", {"lstm", "gru"}) == 1 ? CellKind::kGru
                                                                           : CellKind::kLstm,
               .bidirectional = bidirectional,
               .dropout = settings.Number("model.dropout", 1).value_or(0),
               .use_cudnn = settings.Boolean("train.cudnn").value_or(false)} {}

LstmEncoderOptions LstmKeys::OptionsFor(const Module& module, int64_t vocabulary) const {
  if (options_.use_cudnn && module.tensor_options().device != Device::kCuda)
    throw BadInput("train.cudnn needs a GPU, and this job runs on the CPU");
  LstmEncoderOptions options = options_;
  options.vocabulary = vocabulary;
  return options;
}

nlohmann::ordered_json LstmKeys::After(nlohmann::ordered_json keys) const {
  keys.update({{"cell", options_.cell == CellKind::kLstm ? "lstm" : "gru"},
               {"embedding", options_.embedding},
               {"hidden", options_.hidden},
               {"layers", options_.layers},
               {"dropout", options_.dropout}});
  return keys;
}

}  // namespace lockstep
