#include "runtime/train/epoch_keeper.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/strings/str_join.h"
#include "comm/group/job_control.h"
#include "comm/group/plain_collectives.h"
#include "runtime/io/glob.h"

namespace lockstep {
namespace {

std::optional<bool> HigherIsBetter(const TrainOptions& options) {
  if (options.higher_is_better.has_value()) return options.higher_is_better;
  for (const char* name : {"accuracy", "auc", "recall", "ndcg"}) {
    if (options.best_metric == name) return true;
  }
  for (const char* name : {"loss", "rmse", "mae", "perplexity"}) {
    if (options.best_metric == name) return false;
  }
  return std::nullopt;
}

// How a validation ranks, where less is better: by the metric, and then by the loss. It is empty if
// the metric is undefined.
std::optional<std::pair<double, double>> RankingOf(const std::map<std::string, double>& values,
                                                   const TrainOptions& options) {
  const auto value_of = [&](const std::string& name) {
    return values.contains(name) ? values.at(name) : NAN;
  };
  const double metric = value_of(options.best_metric);
  const double loss = value_of("loss");
  if (std::isnan(metric)) return std::nullopt;
  return std::pair(HigherIsBetter(options).value_or(false) ? -metric : metric,
                   std::isnan(loss) ? HUGE_VAL : loss);
}

}  // namespace

void RequireRankable(const TrainOptions& options) {
  if (!options.validate && (options.keep == Keep::kBest || options.patience.has_value())) {
    throw BadInput(options.patience.has_value() ? "patience" : "Keep::kBest",
                   " needs TrainOptions::validate, which ranks the epochs");
  }
  if (!HigherIsBetter(options).has_value()) {
    throw BadInput("set TrainOptions::higher_is_better, to say how the best_metric \"",
                   options.best_metric, "\" ranks epochs");
  }
}

void EpochKeeper::Begin() {
  if (options_.keep == Keep::kBest && !checkpointer_.saves())
    throw BadInput("Keep::kBest needs TrainOptions::output, whose model/ gets the best epoch");
  keeps_best_ =
      options_.keep == Keep::kBest || (options_.keep == Keep::kAuto && options_.validate &&
                                       checkpointer_.saves() && !progress_.began_in_first_release);
  const bool is_stored = progress_.best.has_value() && progress_.best->is_stored;
  if (keeps_best_ && !is_stored && progress_.epoch.number > 0) {
    world_.Log(
        absl::StrCat("warning: this run has stored no earlier epoch, so the best is chosen "
                     "from epoch ",
                     progress_.epoch.number + 1, " on"));
  }
  if (!progress_.best.has_value() || !options_.validate) return;

  Progress::Best& best = *progress_.best;
  const bool has_other_data = best.validation_id != options_.validation_id;
  if (!is_stored) {
    if (keeps_best_ || has_other_data) Forget();
    return;
  }
  if (!has_other_data && best.metric == options_.best_metric) return;
  world_.Log(absl::StrCat("warning: ", has_other_data ? "the validation data" : "the best_metric",
                          " has changed. Of the epochs before ", progress_.epoch.number + 1,
                          ", only epoch ", best.epoch, " is stored, and can still be the best"));
  best.metric = options_.best_metric;
  if (!has_other_data) return;
  checkpointer_.WithBestWeights([&] {
    const Metrics valid = options_.validate();
    best.samples = valid.samples;
    best.values = valid.values;
    best.validation_id = options_.validation_id;
  });
}

bool EpochKeeper::Beats(const Metrics& valid) const {
  const auto mine = RankingOf(valid.values, options_);
  if (!mine.has_value() || !progress_.best.has_value()) return mine.has_value();
  const auto best = RankingOf(progress_.best->values, options_);
  return !best.has_value() || *mine < *best;
}

void EpochKeeper::Rank(const Metrics& valid, bool is_last) {
  RankEpoch(progress_.epoch.number + 1, valid, is_last);
}

void EpochKeeper::RankInitialWeights(const std::vector<NamedTensor>& weights) {
  const auto skips_a_weight = [&](const std::string& glob) {
    return std::ranges::any_of(weights,
                               [&](const NamedTensor& one) { return MatchesGlob(glob, one.name); });
  };
  // Only rank 0's `init_from` counts. Weights that skip a layer are no model yet.
  const bool is_loaded = world_.rank() == 0 && !options_.init_from.empty() &&
                         std::ranges::none_of(options_.load.skip, skips_a_weight);
  if (!keeps_best_ || progress_.step > 0 || progress_.best.has_value() ||
      AllGatherStructs<int64_t>(world_.communicator(), {is_loaded ? 1 : 0}).front() == 0)
    return;
  const TimeoutScope timeout(world_.communicator(), TimeoutPolicy::kLong);
  RankEpoch(0, options_.validate(), /*is_last=*/false);
}

void EpochKeeper::RankEpoch(int64_t epoch, const Metrics& valid, bool is_last) {
  latest_ = valid;
  latest_step_ = progress_.step;
  if (!valid.values.contains(options_.best_metric) &&
      (keeps_best_ || options_.patience.has_value())) {
    throw BadInput("the best_metric is \"", options_.best_metric, "\", and validation gives only: ",
                   absl::StrJoin(valid.values, ", ", [](std::string* out, const auto& metric) {
                     *out += metric.first;
                   }));
  }
  // A program's validation may differ between ranks, which must all decide alike.
  if (!IsTrueOnAnyRank(world_.communicator(), world_.rank() == 0 && Beats(valid))) return;
  if (keeps_best_ && !is_last) {
    checkpointer_.StoreAsBest();
  } else {
    Forget();
  }
  progress_.best = {.epoch = epoch,
                    .step = progress_.step,
                    .metric = options_.best_metric,
                    .validation_id = options_.validation_id,
                    .samples = valid.samples,
                    .values = valid.values,
                    .is_stored = keeps_best_ && !is_last};
}

bool EpochKeeper::IsOutOfPatience() const {
  const int64_t best = progress_.best.has_value() ? progress_.best->epoch : 0;
  return options_.patience.has_value() && progress_.epoch.number + 1 - best >= *options_.patience;
}

void EpochKeeper::Forget() {
  progress_.best.reset();
  checkpointer_.ForgetBest();
}

KeptEpoch EpochKeeper::SaveModel(const std::vector<NamedTensor>& weights) {
  KeptEpoch kept{.epoch = progress_.epochs_begun(),
                 .last_epoch = progress_.epochs_begun(),
                 .valid = latest_step_ == progress_.step ? latest_ : Metrics(),
                 .constant = options_.constant};
  bool is_earlier = false;
  if (const std::optional<Progress::Best>& best = progress_.best; keeps_best_ && best.has_value()) {
    kept.epoch = best->epoch;
    kept.best_by = options_.best_metric;
    kept.valid = {best->samples, best->values};
    is_earlier = best->step != progress_.step;
  } else if (keeps_best_ && latest_step_.has_value()) {
    world_.Log(absl::StrCat("warning: ", options_.best_metric,
                            " is undefined in every epoch, so none is the best"));
  }
  if (is_earlier) {
    checkpointer_.SaveBestModel(kept.epoch);
  } else {
    checkpointer_.SaveModel(weights, kept.epoch, /*is_final=*/true);
  }
  return kept;
}

}  // namespace lockstep
