// The built-in model `mlp`.

#include "runtime/job/built_in_model.h"
#include "runtime/job/csr_featurizer.h"
#include "runtime/models/sparse_mlp.h"

namespace lockstep {
namespace {

BuiltInModel MakeMlp(Settings& settings, bool trained) {
  const std::shared_ptr<const Head> head = ClassesHead();
  const auto rows = std::make_shared<CsrFeaturizer>(
      settings, trained, head->targets(),
      CsrFeaturizer::Defaults{.numbers = ColumnKind::kScaled, .hashed_features = 1 << 16});
  const std::vector<int64_t> hidden =
      settings.Integers("model.hidden", 1, kWidestLayer).value_or(std::vector<int64_t>{128});

  const auto make_network = [=](const Module& module, int64_t classes) -> Network {
    const SparseMlp mlp(module, rows->features(), hidden, classes);
    return {.outputs = [mlp](const Batch& batch) { return mlp(batch.inputs); }};
  };
  return {.featurizer = rows,
          .make_network = make_network,
          .head = head,
          .keys = {{"features", nullptr}, {"hidden", hidden}}};
}

constexpr ModelKind::Template kMlpTemplate = {
    .purpose = "A softmax classifier, for rows with any number of labels.",
    .data = CsrFeaturizer::kTemplate,
    .model = "hidden = [128]            # the layers' widths; [] is softmax regression"};

}  // namespace

ModelKind MlpKind() {
  return {.name = "mlp",
          .make = MakeMlp,
          .job_template = kMlpTemplate,
          .proposal = {.largest_batch = 2048}};
}

}  // namespace lockstep
