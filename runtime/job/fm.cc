// The built-in model `fm`.

#include "runtime/job/built_in_model.h"
#include "runtime/job/csr_featurizer.h"
#include "runtime/models/factorization_machine.h"

namespace lockstep {
namespace {

BuiltInModel MakeFm(Settings& settings, bool trained) {
  const bool is_regression = settings.Choice("model.task", {"classification", "regression"}) == 1;
  const std::shared_ptr<const Head> head = is_regression ? RegressionHead() : BinaryHead();
  const auto rows = std::make_shared<CsrFeaturizer>(settings, trained, head->targets(),
                                                    /*most_hashed=*/1 << 20);
  const int64_t factors = settings.Integer("model.factors", 0, kWidestLayer).value_or(16);
  const std::vector<int64_t> hidden =
      settings.Integers("model.hidden", 1, kWidestLayer).value_or(std::vector<int64_t>());
  if (factors == 0 && !hidden.empty()) {
    throw settings.Problem(
        "model.hidden", "must be [] when model.factors is 0, because the tower reads the factors");
  }

  const auto make_network = [=](const Module& module, int64_t /*classes*/) -> Network {
    const FactorizationMachine machine(module, rows->features(), factors, hidden);
    return {.outputs = [machine](const Batch& batch) { return machine(batch.inputs); },
            .output_bias = machine.bias()};
  };
  return {.featurizer = rows,
          .make_network = make_network,
          .head = head,
          .keys = {{"task", is_regression ? "regression" : "classification"},
                   {"features", nullptr},
                   {"factors", factors},
                   {"hidden", hidden}}};
}

constexpr ModelKind::Template kFmTemplate = {
    .purpose =
        "A factorization machine, for clicks and other rows with two labels or a number to "
        "predict.",
    .data = CsrFeaturizer::kTemplate,
    .model = R"(task = "classification"   # or regression
factors = 16              # 0 is logistic or linear regression
hidden = []               # a tower's widths, as [128, 64])",
    .learning_rate = 0.05,
    .batch_size = 256};

}  // namespace

ModelKind FmKind() {
  return {.name = "fm",
          .make = MakeFm,
          .optimizer = OptimizerKind::kAdagrad,
          .job_template = kFmTemplate,
          .proposal = {.learning_rate = 0.03, .largest_batch = 2048, .most_epochs = 100}};
}

}  // namespace lockstep
