#include "launcher/inspect/proposal.h"

#include <algorithm>
#include <bit>

#include "absl/strings/str_format.h"

namespace lockstep {
namespace {

void Propose(Settings& settings, const std::string& key, const Settings::Scalar& value) {
  if (!settings.Has(key)) settings.Set(key, {.items = {value}});
}

// A power of two that gives an epoch one or two hundred steps.
int64_t BatchFor(int64_t samples, int64_t least, int64_t most) {
  return std::clamp(static_cast<int64_t>(std::bit_floor<uint64_t>(samples / 100)), least, most);
}

// The three settings belong together, so a user who chooses the optimizer gets none of them.
void ProposeAdagrad(double learning_rate, double epsilon, Settings& settings) {
  if (settings.Has("optimizer.kind") && settings.Name("optimizer.kind") != "adagrad") return;
  Propose(settings, "optimizer.kind", "adagrad");
  Propose(settings, "optimizer.learning_rate", learning_rate);
  Propose(settings, "optimizer.epsilon", epsilon);
}

// On a few columns of ids, dlrm starts as a factorization machine, and does best if it stays near
// one. These settings belong together, so a user who chooses the layers or rates gets none of them.
void ProposeSlowCrosses(double of_a_row, Settings& settings) {
  for (const char* key :
       {"optimizer.kind", "optimizer.learning_rate", "optimizer.table_kind", "model.cross_layers",
        "model.cross_rank", "model.embedding", "model.dense_hidden", "model.hidden"}) {
    if (settings.Has(key)) return;
  }
  // A squared error's gradient is about four times that of a log loss.
  const double gradient = of_a_row * (settings.Name("model.task") == "regression" ? 4 : 1);
  ProposeAdagrad(0.0003, gradient, settings);
  Propose(settings, "optimizer.table_learning_rate", 0.2);
  Propose(settings, "optimizer.weight_decay", gradient / 20);
  Propose(settings, "model.cross_layers", int64_t{1});
  settings.Set("model.hidden", {.is_list = true});
}

void ProposeForTable(const ModelKind& kind, const Schema& schema, int64_t rows, int64_t batch,
                     Settings& settings) {
  constexpr int64_t kFewRows = 2000;
  // One row's gradient is about 1 / batch. With an epsilon of that size, an id that has been seen
  // once moves by less than the whole rate, and so is not learnt by heart.
  const double of_a_row = std::stod(absl::StrFormat("%.1g", 1 / static_cast<double>(batch)));
  const bool is_wide =
      std::ranges::count_if(schema.columns, &ColumnSchema::is_feature) > kFewColumns;
  if (kind.name == "mlp" && rows >= kFewRows) {
    if (!settings.Has("model.hidden"))
      settings.Set("model.hidden", {.items = {int64_t{128}, int64_t{128}}, .is_list = true});
  } else if (kind.name == "fm" && schema.is_mostly_ids) {
    // Many columns have many pairs, most of which mean nothing.
    ProposeAdagrad(is_wide ? 0.05 : 0.1, of_a_row, settings);
    if (is_wide) Propose(settings, "optimizer.weight_decay", of_a_row / 10);
  } else if (kind.name == "dlrm" && schema.is_mostly_ids && !is_wide &&
             std::ranges::count_if(schema.columns, &ColumnSchema::has_ids) > 1) {
    ProposeSlowCrosses(of_a_row, settings);
  } else if (rows < kFewRows) {
    // With this epsilon, steps follow the gradient's size, so weak features stay small for longer.
    ProposeAdagrad(0.1, 1, settings);
  }
}

// Trains until the held-out loss has not improved for about a thousand steps, or ten epochs.
void ProposeEarlyStop(const ModelKind& kind, int64_t steps_in_epoch, Settings& settings) {
  constexpr int64_t kStepsOfPatience = 1000;
  constexpr int64_t kMostSteps = 20'000;
  // A tiny table has so few steps in an epoch that it may need more epochs than others.
  const int64_t most_epochs =
      std::max(kind.proposal.most_epochs, kStepsOfPatience / steps_in_epoch);
  Propose(settings, "train.epochs",
          std::clamp<int64_t>(kMostSteps / steps_in_epoch, 3, most_epochs));
  Propose(settings, "train.patience",
          std::clamp<int64_t>(kStepsOfPatience / steps_in_epoch + 1, 2, 10));
  // The accuracy on a few held-out rows is too coarse to rank epochs by.
  if (settings.Name("model.kind") == "mlp" && !settings.Has("model.task"))
    Propose(settings, "train.best_metric", "loss");
}

// The batch supplies the negatives, so it stays large. A held-out row costs a pass over all items.
void ProposeForPairs(const ModelKind& kind, int64_t samples, Settings& settings) {
  constexpr double kMostHeldOut = 50'000;
  Propose(
      settings, "train.batch_size",
      BatchFor(samples,
               std::min<int64_t>(kind.job_template.batch_size, std::max<int64_t>(samples / 8, 2)),
               kind.proposal.largest_batch));
  if (!settings.Has("data.valid") &&
      static_cast<double>(samples) * kProposedValidFraction > kMostHeldOut) {
    Propose(settings, "data.valid_fraction",
            std::stod(absl::StrFormat("%.1g", kMostHeldOut / static_cast<double>(samples))));
  }
  Propose(settings, "train.epochs", kind.defaults.epochs.value_or(1));
}

}  // namespace

void ProposeTraining(const ModelKind& kind, int64_t samples, const Schema* schema,
                     Settings& settings) {
  constexpr int64_t kFewestToHoldOut = 20;
  constexpr int64_t kSteps = 1000;
  const ModelKind::Proposal& proposal = kind.proposal;
  const bool reads_features = kind.name == "fm" || kind.name == "mlp" || kind.name == "dlrm";
  const bool has_pairs = kind.name == "two_tower";
  if (has_pairs) ProposeForPairs(kind, samples, settings);
  Propose(settings, "train.batch_size",
          BatchFor(samples, reads_features ? 32 : 16, proposal.largest_batch));
  const int64_t batch = settings.Integer("train.batch_size", 1).value_or(1);
  const int64_t steps_in_epoch = std::max<int64_t>((samples + batch - 1) / batch, 1);

  const bool needs_held_out = settings.Has("data.valid_by") || settings.Has("train.patience") ||
                              settings.Has("train.best_metric") || settings.Has("train.keep");
  if (!settings.Has("data.valid") && (samples >= kFewestToHoldOut || needs_held_out))
    Propose(settings, "data.valid_fraction", kProposedValidFraction);
  const bool validates =
      settings.Has("data.valid") || settings.Number("data.valid_fraction", 1) > 0;

  if (schema != nullptr && !has_pairs) ProposeForTable(kind, *schema, samples, batch, settings);
  if (proposal.learning_rate.has_value()) {
    Propose(settings, "optimizer.learning_rate", *proposal.learning_rate);
  } else {
    Propose(settings, "train.epochs", kind.defaults.epochs.value_or(1));
  }
  if (reads_features && validates && !settings.Has("train.epochs"))
    ProposeEarlyStop(kind, steps_in_epoch, settings);
  Propose(
      settings, "train.epochs",
      std::clamp<int64_t>(kSteps / steps_in_epoch, 1, std::min<int64_t>(proposal.most_epochs, 20)));
}

}  // namespace lockstep
