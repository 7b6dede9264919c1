// The built-in model `lstm_classifier`.

#include "runtime/models/lstm_classifier.h"
#include "runtime/job/built_in_model.h"
#include "runtime/job/labelled_text_featurizer.h"
#include "runtime/job/lstm_keys.h"

namespace lockstep {
namespace {

BuiltInModel MakeLstmClassifier(Settings& settings, bool trained) {
  constexpr std::string_view kPoolings[] = {"max", "mean", "last"};
  const auto texts = std::make_shared<LabelledTextFeaturizer>(settings, trained);
  const bool bidirectional = settings.Boolean("model.bidirectional").value_or(true);
  const LstmKeys lstm(settings, bidirectional);
  const size_t pooling = settings.Choice("model.pooling", kPoolings).value_or(0);

  const auto make_network = [=](const Module& module, int64_t classes) -> Network {
    const LstmClassifier classifier(module, lstm.OptionsFor(module, texts->vocabulary().size()),
                                    classes, static_cast<LstmClassifier::Pooling>(pooling));
    return {
        .outputs = [=](const Batch& batch) { return classifier(batch.sequences(), batch.noise); }};
  };
  return {.featurizer = texts,
          .make_network = make_network,
          .head = ClassesHead(),
          .keys = lstm.After({{"format", nullptr},
                              {"text_column", nullptr},
                              {"label_column", nullptr},
                              {"bidirectional", bidirectional},
                              {"pooling", kPoolings[pooling]},
                              {"labels", nullptr}})};
}

constexpr ModelKind::Template kLstmClassifierTemplate = {
    .purpose = "A recurrent classifier, for texts of any length.",
    .data = LabelledTextFeaturizer::kTemplate,
    .model = R"(embedding = 128
hidden = 128              # for each direction
layers = 1
pooling = "max"           # or mean, last
dropout = 0.3
# cell = "gru"
# min_count = 2           # rarer words share one embedding)"};

}  // namespace

ModelKind LstmClassifierKind() {
  return {.name = "lstm_classifier",
          .make = MakeLstmClassifier,
          .job_template = kLstmClassifierTemplate};
}

}  // namespace lockstep
