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

void ProposeForTable(const ModelKind& kind, const Schema& schema, int64_t rows, int64_t batch,
                     Settings& settings) {
  constexpr int64_t kFewRows = 2000;
  if (kind.name == "mlp" && rows >= kFewRows) {
    if (!settings.Has("model.hidden"))
      settings.Set("model.hidden", {.items = {int64_t{128}, int64_t{128}}, .is_list = true});
  } else if (kind.name == "fm" && schema.is_mostly_ids) {
    // One row's gradient is about 1 / batch. With an epsilon of that size, an id that has been seen
    // once moves by less than the whole rate, and so is not learnt by heart.
    const double of_a_row = std::stod(absl::StrFormat("%.1g", 1 / static_cast<double>(batch)));
    // Many columns have many pairs, most of which mean nothing.
    const bool is_wide = std::ranges::count_if(schema.columns, &ColumnSchema::is_feature) > 4;
    ProposeAdagrad(is_wide ? 0.05 : 0.1, of_a_row, settings);
    if (is_wide) Propose(settings, "optimizer.weight_decay", of_a_row / 10);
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

}  // namespace

void ProposeTraining(const ModelKind& kind, int64_t samples, const Schema* schema,
                     Settings& settings) {
  constexpr int64_t kFewestToHoldOut = 20;
  constexpr int64_t kSteps = 1000;
  const ModelKind::Proposal& proposal = kind.proposal;
  const bool reads_features = kind.name == "fm" || kind.name == "mlp";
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

  if (schema != nullptr) ProposeForTable(kind, *schema, samples, batch, settings);
  Propose(settings, "optimizer.learning_rate", proposal.learning_rate);
  if (reads_features && validates && !settings.Has("train.epochs"))
    ProposeEarlyStop(kind, steps_in_epoch, settings);
  Propose(
      settings, "train.epochs",
      std::clamp<int64_t>(kSteps / steps_in_epoch, 1, std::min<int64_t>(proposal.most_epochs, 20)));
}

}  // namespace lockstep
