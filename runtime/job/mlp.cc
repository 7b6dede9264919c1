// The built-in model `mlp`.

#include "ops/shape/shape_ops.h"
#include "runtime/job/built_in_model.h"
#include "runtime/job/csr_featurizer.h"
#include "runtime/models/sparse_mlp.h"

namespace lockstep {
namespace {

BuiltInModel MakeMlp(Settings& settings, bool trained) {
  constexpr std::string_view kTasks[] = {"classification", "binary", "regression"};
  const size_t task = settings.Choice("model.task", kTasks).value_or(0);
  const bool has_one_output = task > 0;
  const std::shared_ptr<const Head> head = task == 0   ? ClassesWithAucHead()
                                           : task == 1 ? BinaryHead()
                                                       : RegressionHead();
  const auto rows = std::make_shared<CsrFeaturizer>(settings, trained, head->targets(),
                                                    /*most_hashed=*/1 << 17);
  const std::vector<int64_t> hidden =
      settings.Integers("model.hidden", 1, kWidestLayer).value_or(std::vector<int64_t>{128});

  const auto make_network = [=](const Module& module, int64_t classes) -> Network {
    const SparseMlp mlp(module, rows->features(), hidden, has_one_output ? 1 : classes);
    const auto outputs = [=](const Batch& batch) {
      const Tensor scores = mlp(batch.inputs);
      return has_one_output ? Reshape(scores, {scores.size(0)}) : scores;
    };
    return {.outputs = outputs, .output_bias = mlp.output_bias()};
  };
  return {.featurizer = rows,
          .make_network = make_network,
          .head = head,
          .keys = {{"task", kTasks[task]}, {"features", nullptr}, {"hidden", hidden}}};
}

constexpr ModelKind::Template kMlpTemplate = {
    .purpose =
        "A multilayer perceptron, for rows with any number of labels or a number to predict.",
    .data = CsrFeaturizer::kTemplate,
    .model = R"(task = "classification"   # or binary, or regression
hidden = [128]            # the layers' widths; [] is a linear model)"};

}  // namespace

ModelKind MlpKind() {
  return {.name = "mlp",
          .make = MakeMlp,
          .job_template = kMlpTemplate,
          .proposal = {.learning_rate = 0.002, .largest_batch = 1024, .most_epochs = 100}};
}

}  // namespace lockstep
