// The built-in model `lstm_lm`.

#include "runtime/job/built_in_model.h"
#include "runtime/job/lstm_keys.h"
#include "runtime/job/plain_text_featurizer.h"
#include "runtime/models/lstm_language_model.h"

namespace lockstep {
namespace {

BuiltInModel MakeLstmLm(Settings& settings, bool trained) {
  const auto text = std::make_shared<PlainTextFeaturizer>(settings, trained);
  const LstmKeys lstm(settings, /*bidirectional=*/false);

  const auto make_network = [=](const Module& module, int64_t /*classes*/) -> Network {
    const LstmLanguageModel model(module, lstm.OptionsFor(module, text->vocabulary().size()));
    const auto generate = [=](const GenerateOptions& options) {
      const LstmLanguageModel::Sampling sampling{options.length, options.temperature, options.seed,
                                                 Vocabulary::kUnknownRow};
      return text->Continue(options.prompt, model.Generate(text->Encode(options.prompt), sampling));
    };
    return {.outputs = [=](const Batch& batch) { return model(batch.sequences(), batch.noise); },
            .initialize = [=] { model.StartAtFrequencies(text->token_counts()); },
            .next_logits = [=](const Batch& batch) { return model.NextLogits(batch.sequences()); },
            .generate = generate};
  };
  return {.featurizer = text,
          .make_network = make_network,
          .head = NextTokenHead(),
          .keys = lstm.After({{"tokens", nullptr}, {"window", nullptr}, {"labels", nullptr}})};
}

constexpr ModelKind::Template kLstmLmTemplate = {
    .purpose = "A language model, which `lockstep generate` samples from.",
    .data = PlainTextFeaturizer::kTemplate,
    .model = R"(tokens = "char"           # or word
window = 128              # tokens to a sample
embedding = 64
hidden = 256
layers = 1
# cell = "gru"
# dropout = 0.1)",
    .batch_size = 32};

}  // namespace

ModelKind LstmLmKind() {
  return {.name = "lstm_lm", .make = MakeLstmLm, .job_template = kLstmLmTemplate};
}

}  // namespace lockstep
