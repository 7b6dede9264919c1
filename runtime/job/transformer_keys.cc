#include "runtime/job/transformer_keys.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "runtime/job/built_in_model.h"

namespace lockstep {

TransformerKeys::TransformerKeys(Settings& settings, bool trained, const TransformerOptions& given,
                                 std::shared_ptr<const Pretrained> pretrained)
    : options_(given), pretrained_(std::move(pretrained)) {
  constexpr int64_t kDeepest = 1024;
  constexpr int64_t kUsualHeadWidth = 64;
  const auto read = [&](const char* key, int64_t most, int64_t& size) {
    const int64_t chosen = settings.Integer(key, 1, most).value_or(size);
    if (pretrained_ != nullptr && chosen != size)
      throw settings.Problem(key, "is ", chosen, ", and the pretrained model has ", size,
                             "; leave it out");
    size = chosen;
    if (size > most)
      throw settings.Problem(key, "may be at most ", most, ", and the pretrained model has ", size);
  };
  read("model.layers", kDeepest, options_.layers);
  read("model.width", kWidestLayer, options_.width);
  if (pretrained_ == nullptr)
    options_.heads = options_.width % kUsualHeadWidth == 0 ? options_.width / kUsualHeadWidth : 1;
  read("model.heads", 1 << 15, options_.heads);
  if (options_.width % options_.heads != 0)
    throw settings.Problem("model.heads", "is ", options_.heads,
                           ", which must divide the width of ", options_.width);
  for (const char* key : {"model.tokens", "model.min_count"}) {
    if (pretrained_ != nullptr && settings.Has(key))
      throw settings.Problem(key,
                             "cannot be set, since the pretrained model has its own tokenizer");
  }
  if (const std::optional<double> dropout = settings.Number("model.dropout", 1)) {
    sets_dropout_ = true;
    options_.dropout = *dropout;
    options_.attention_dropout = options_.embedding_dropout = options_.classifier_dropout = dropout;
  }
  options_.recomputes = !trained && settings.Boolean("train.recompute").value_or(false);
}

TransformerOptions TransformerKeys::OptionsFor(int64_t vocabulary) const {
  TransformerOptions options = options_;
  options.vocabulary = vocabulary;
  return options;
}

OptimizerOptions TransformerKeys::OptimizerDefaults() const {
  // Adam's best rate falls as 1 / width. The first gives BERT-base and GPT-2 Transformers' default.
  const double rate = (pretrained_ != nullptr ? 5e-5 * 768 : 5e-4 * 256) /
                      static_cast<double>(std::max<int64_t>(options_.width, 128));
  return {.kind = OptimizerKind::kAdamW,
          .learning_rate = std::stod(absl::StrFormat("%.2g", rate)),
          .weight_decay = 0.01,
          .clip_norm = 1,
          .schedule = Schedule::kLinear};
}

nlohmann::ordered_json TransformerKeys::After(nlohmann::ordered_json keys) const {
  keys.update({{"layers", options_.layers}, {"width", options_.width}, {"heads", options_.heads}});
  if (pretrained_ == nullptr || sets_dropout_) keys["dropout"] = options_.dropout;
  if (pretrained_ != nullptr) pretrained_->Describe(keys);
  return keys;
}

}  // namespace lockstep
