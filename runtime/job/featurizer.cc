#include "runtime/job/featurizer.h"

#include "nlohmann/json.hpp"
#include "runtime/ingest/labels.h"

namespace lockstep {

Parts<Dataset> Featurizer::LabelledSamples(const Parts<std::shared_ptr<const Rows>>& chunks) const {
  return [this, chunks](const auto& visit) {
    chunks([&](const auto& rows) { visit(*Samples(rows, /*with_labels=*/true)); });
  };
}

Tensor Featurizer::AsInputs(const Tensor& /*samples*/) const {
  throw BadInput(
      "Predict: a model of texts or of a table's columns needs a file or named rows, not a tensor");
}

LabelRule Featurizer::RuleForLabels(LabelKind kind, bool advises_init_skip) const {
  LabelRule rule{kind, labels_};
  if (advises_init_skip)
    rule.advice =
        "; to fine-tune on new labels, name the output layer in train.init_skip (`lockstep "
        "inspect` lists a model's layers)";
  return rule;
}

void Featurizer::DescribeLabels(nlohmann::ordered_json& description) const {
  nlohmann::ordered_json& labels = description["labels"] = labels_;
  if (AreNumbers(labels_)) {
    for (auto& label : labels) label = nlohmann::ordered_json::parse(label.get<std::string>());
  }
  description["vocabulary"] = nlohmann::ordered_json::array();
}

}  // namespace lockstep
