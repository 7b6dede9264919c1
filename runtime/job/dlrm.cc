// The built-in model `dlrm`.

#include "runtime/models/dlrm.h"
#include "runtime/job/built_in_model.h"
#include "runtime/job/column_tables.h"
#include "runtime/job/csr_featurizer.h"

namespace lockstep {
namespace {

DlrmOptions ReadDlrmSizes(Settings& settings) {
  const std::optional<std::vector<int64_t>> dense_hidden =
      settings.Integers("model.dense_hidden", 1, kWidestLayer);
  const bool has_layers = dense_hidden.has_value() && !dense_hidden->empty();
  const int64_t embedding = settings.Integer("model.embedding", 1, kWidestLayer)
                                .value_or(has_layers ? dense_hidden->back() : 16);
  if (dense_hidden.has_value() && (!has_layers || dense_hidden->back() != embedding))
    throw settings.Problem("model.dense_hidden", "must end in model.embedding, which is ",
                           embedding);
  return {
      .bags = {.width = embedding},
      .dense_hidden = dense_hidden.value_or(std::vector<int64_t>{64, embedding}),
      .cross_layers = settings.Integer("model.cross_layers", 0, 64).value_or(2),
      .cross_rank = settings.Integer("model.cross_rank", 1, kWidestLayer).value_or(32),
      .hidden =
          settings.Integers("model.hidden", 1, kWidestLayer).value_or(std::vector<int64_t>{64})};
}

BuiltInModel MakeDlrm(Settings& settings, bool trained) {
  const bool is_regression = settings.Choice("model.task", {"classification", "regression"}) == 1;
  const std::shared_ptr<const Head> head = is_regression ? RegressionHead() : BinaryHead();
  const auto rows =
      std::make_shared<CsrFeaturizer>(settings, trained, head->targets(),
                                      /*most_hashed=*/1 << 20, /*has_column_tables=*/true);
  const DlrmOptions sizes = ReadDlrmSizes(settings);

  const auto make_network = [=](const Module& module, int64_t /*classes*/) -> Network {
    const ColumnInputs inputs = InputsOfSide(rows->table(), Side::kUser, /*averages_lists=*/false);
    DlrmOptions options = sizes;
    options.dense_feature = inputs.dense_feature;
    options.dense_inputs = inputs.dense_inputs;
    options.bags = inputs.bags;
    options.bags.width = sizes.bags.width;
    const Dlrm dlrm(module, options);
    // Among many columns, the pairs that matter are for the network to find.
    const bool has_few_tables = std::ssize(options.bags.tables) <= kFewColumns;
    return {.outputs = dlrm, .output_bias = dlrm.output_bias(), .initialize = [=] {
              if (has_few_tables) dlrm.StartAsFactorizationMachine();
            }};
  };
  return {.featurizer = rows,
          .make_network = make_network,
          .head = head,
          .keys = {{"task", is_regression ? "regression" : "classification"},
                   {"embedding", sizes.bags.width},
                   {"dense_hidden", sizes.dense_hidden},
                   {"cross_layers", sizes.cross_layers},
                   {"cross_rank", sizes.cross_rank},
                   {"hidden", sizes.hidden}}};
}

constexpr ModelKind::Template kDlrmTemplate = {
    .purpose =
        "DLRM with DCNv2's cross layers, which ranks rows with two labels or a number to predict.",
    .data = R"(train = "train.csv"       # CSV, TSV or Parquet: a file, folder, glob or list
# label_column = "label"  # `lockstep inspect FILE` shows what is guessed
# indices = ["sparse_*"]  # columns that hold table rows already, from 0)",
    .model = R"(task = "classification"   # or regression
embedding = 16            # the width of every column's table
dense_hidden = [64, 16]   # the layers for the numbers; the last is `embedding`
cross_layers = 2
cross_rank = 32
hidden = [64]             # the layers before the one output)",
    .learning_rate = 0.03,
    .batch_size = 256};

}  // namespace

ModelKind DlrmKind() {
  return {.name = "dlrm",
          .make = MakeDlrm,
          .optimizer = OptimizerKind::kAdagrad,
          .job_template = kDlrmTemplate,
          .proposal = {.learning_rate = 0.03, .largest_batch = 2048, .most_epochs = 100}};
}

}  // namespace lockstep
