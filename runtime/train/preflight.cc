#include "runtime/train/preflight.h"

#include "absl/strings/str_join.h"
#include "comm/group/plain_collectives.h"
#include "nlohmann/json.hpp"
#include "ops/plugin/plugin.h"
#include "ops/primitives/arguments.h"
#include "runtime/checkpoint/sample_checksums.h"
#include "runtime/nn/parameters.h"
#include "runtime/observe/outcome.h"
#include "runtime/observe/trace.h"
#include "runtime/optim/optimizer.h"
#include "runtime/train/epoch_keeper.h"

#include <algorithm>
#include <array>
#include <limits>

namespace lockstep {
namespace {

void RequireAtLeast(std::string_view name, std::optional<int64_t> value, int64_t least) {
  if (value.has_value() && *value < least)
    throw BadInput(name, " must be at least ", least, ", not ", *value);
}

void RequireSameOperatorsOnAllRanks(Communicator& communicator) {
  const std::string mine = absl::StrJoin(LoadedOperators(), ", ");
  if (!IsTrueOnAnyRank(communicator, BroadcastText(communicator, mine) != mine)) return;
  const std::vector<std::string> all = AllGatherText(communicator, mine);
  for (int rank = 1; rank < communicator.size(); ++rank) {
    if (all[rank] != all[0])
      throw BadInput("rank 0 has loaded the operators [", all[0], "], and rank ", rank,
                     " has loaded [", all[rank], "]; all ranks must load the same plug-ins");
  }
}

void RequireTrainable(const World& world, const Module& model, const Dataset& data,
                      const TrainOptions& options) {
  RequireSameOperatorsOnAllRanks(world.communicator());
  RequireAtLeast("batch_size", options.batch_size, 1);
  RequireAtLeast("accumulate", options.accumulate, 1);
  RequireAtLeast("epochs", options.epochs, 0);
  RequireAtLeast("max_steps", options.max_steps, 0);
  RequireAtLeast("patience", options.patience, 1);
  RequireRankable(options);
  RequireSameBitsPossible(options, world.size());
  RequireAtLeast("log_every", options.log_every, 1);
  RequireAtLeast("checkpoint_every", options.checkpoint_every, 0);
  RequireAtLeast("keep_checkpoints", options.keep_checkpoints, 1);
  RequireAtLeast("trace_steps", options.trace_steps, 0);
  if (options.trace_steps > Trace::kMostSteps)
    throw BadInput("trace_steps must be at most ", Trace::kMostSteps, ", not ",
                   options.trace_steps);
  if (const double fraction = options.exchange.topk_fraction; !(fraction > 0 && fraction <= 1))
    throw BadInput("topk_fraction must be above 0 and at most 1, not ", fraction);
  for (const auto& [glob, optimizer] : options.groups) {
    if (optimizer.clip_norm == 0 || optimizer.clip_norm == options.optimizer.clip_norm) continue;
    throw BadInput("the parameter group \"", glob,
                   "\" has a clip_norm of its own. All gradients are clipped together, so set it "
                   "in TrainOptions::optimizer");
  }
  if (options.exchange.shard_optimizer == true &&
      options.exchange.compression != Compression::kNone)
    throw BadInput("shard_optimizer cannot be combined with compression; turn one of them off");
  if (options.drop_last && data.size() < options.batch_size) {
    throw BadInput("drop_last leaves no batch, since batch_size is ", options.batch_size,
                   " and there are only ", data.size(), " samples");
  }
  RequireAtLeast("the number of training samples", data.size(), 1);
  if (model.tensor_options().device != world.device()) {
    throw BadInput("the model is on ", NameOf(model.tensor_options().device),
                   " and this rank trains on ", NameOf(world.device()),
                   "; make it with Module({.device = world.device()})");
  }
}

int64_t SaturatingProduct(int64_t a, int64_t b) {
  int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? std::numeric_limits<int64_t>::max() : product;
}

void CountSteps(int64_t samples, const TrainOptions& options, RunPlan& plan) {
  plan.batch_size = std::min(options.batch_size, samples);
  plan.epoch_size = samples - (options.drop_last ? samples % plan.batch_size : 0);
  plan.step_size =
      std::min(SaturatingProduct(plan.batch_size, options.accumulate), plan.epoch_size);
  const int64_t by_epochs = SaturatingProduct(options.epochs.value_or(1),
                                              DivideRoundingUp(plan.epoch_size, plan.step_size));
  const int64_t most = options.max_steps.value_or(by_epochs);
  plan.total_steps = options.epochs.has_value() ? std::min(by_epochs, most) : most;
}

void AddSettings(const std::string& prefix, const nlohmann::json& settings,
                 RunFingerprint& fingerprint) {
  for (const auto& [key, value] : settings.items()) fingerprint[prefix + key] = Brief(value);
}

nlohmann::json SettingsOf(const OptimizerOptions& optimizer) {
  constexpr const char* kSchedules[] = {"constant", "linear", "cosine"};
  return {{"kind", kOptimizerNames[static_cast<int>(optimizer.kind)]},
          {"learning_rate", BaseRate(optimizer)},
          {"momentum", optimizer.momentum},
          {"weight_decay", optimizer.weight_decay},
          {"clip_norm", optimizer.clip_norm},
          {"beta1", optimizer.beta1},
          {"beta2", optimizer.beta2},
          {"epsilon", EpsilonOf(optimizer)},
          {"schedule", kSchedules[static_cast<int>(optimizer.schedule)]},
          {"warmup_steps", optimizer.warmup_steps}};
}

// The options that decide what a run's steps do, apart from how many steps there are.
RunFingerprint FingerprintOfOptions(const TrainOptions& options) {
  namespace fs = std::filesystem;
  constexpr const char* kCompressions[] = {"none", "bfloat16", "topk"};
  // The path is taken from the output folder, so that a job may be started from anywhere, or moved.
  const fs::path source =
      options.init_from.has_filename() ? options.init_from : options.init_from.parent_path();
  const fs::path init_from =
      source.empty() ? "" : fs::proximate(fs::absolute(source), fs::absolute(options.output / "."));
  RunFingerprint fingerprint;
  AddSettings("train.",
              {{"batch_size", options.batch_size},
               {"accumulate", options.accumulate},
               {"seed", options.seed},
               {"shuffle", options.shuffle},
               {"drop_last", options.drop_last},
               {"logical_ranks", options.logical_ranks},
               {"compression", kCompressions[static_cast<int>(options.exchange.compression)]},
               {"topk_fraction", options.exchange.topk_fraction},
               {"init_from", init_from}},
              fingerprint);
  AddSettings("optimizer.", SettingsOf(options.optimizer), fingerprint);
  std::vector<std::string> globs;
  for (const auto& [glob, optimizer] : options.groups) {
    AddSettings(absl::StrCat("optimizer[", Brief(glob), "]."), SettingsOf(optimizer), fingerprint);
    globs.push_back(glob);
  }
  fingerprint["the list of parameter groups"] = Brief(globs);
  fingerprint[kTableOptimizerFact] = "as the rest";
  if (options.table_optimizer.has_value())
    AddSettings("optimizer.table_", SettingsOf(*options.table_optimizer), fingerprint);
  return fingerprint;
}

// Adds the options that may change when a run resumes, but not between its ranks.
RunFingerprint FingerprintOfRank(RunFingerprint fingerprint, const TrainOptions& options) {
  const auto text = [](std::optional<int64_t> limit) {
    return limit.has_value() ? absl::StrCat(*limit) : "not set";
  };
  // Only rank 0 reads the initial weights.
  fingerprint.erase("train.init_from");
  fingerprint.insert({{"train.epochs", text(options.epochs)},
                      {"train.max_steps", text(options.max_steps)},
                      {"train.keep", Brief(std::array{"last", "best", "auto"}.at(
                                         static_cast<size_t>(options.keep)))},
                      {"train.best_metric", Brief(options.best_metric)},
                      {"train.patience", text(options.patience)},
                      {"train.trace_steps", text(options.trace_steps)},
                      {"train.precision", NameOf(options.precision)},
                      {"train.sparse_algorithm", NameOf(options.exchange.sparse_algorithm)}});
  return fingerprint;
}

// What is sharded, which may also change when a run resumes.
RunFingerprint FingerprintOfLayout(const std::vector<Parameter>& parameters,
                                   const ExchangeOptions& exchange) {
  constexpr const char* kExchanges[] = {"auto", "rows", "pooled"};
  std::vector<std::string> sharded;
  for (const Parameter& parameter : parameters) {
    if (parameter.is_sharded()) sharded.push_back(parameter.name);
  }
  return {{"the list of sharded tables", Brief(sharded)},
          {"train.table_exchange", kExchanges[static_cast<int>(exchange.table_exchange)]},
          {"train.shard_optimizer", Brief(exchange.shard_optimizer == true)}};
}

}  // namespace

void RequireSameBitsPossible(const TrainOptions& options, int ranks) {
  const int64_t logical = options.logical_ranks;
  if (logical == 0) return;
  if (logical < 0 || logical > kMostLogicalRanks)
    throw BadInput("logical_ranks must be from 0 to ", kMostLogicalRanks, ", not ", logical);
  if (ranks > logical) {
    throw BadInput("logical_ranks is ", logical, ", so the job can use at most ", logical,
                   logical == 1 ? " rank" : " ranks", ", and not ", ranks,
                   ". Start fewer, or raise logical_ranks and start the run over");
  }
  if (options.exchange.compression != Compression::kNone) {
    throw BadInput(
        "logical_ranks cannot be combined with compression, whose rounding depends on the number "
        "of ranks; turn one of them off");
  }
  if (options.exchange.table_exchange == TableExchangeKind::kPooled) {
    throw BadInput(
        "logical_ranks cannot be combined with the table_exchange \"pooled\", whose sums depend on "
        "the number of ranks; leave table_exchange out");
  }
}

std::vector<OptimizerOptions> OptimizersOf(const TrainOptions& options) {
  std::vector<OptimizerOptions> optimizers = {options.optimizer};
  for (const auto& [glob, optimizer] : options.groups) optimizers.push_back(optimizer);
  if (options.table_optimizer.has_value()) optimizers.push_back(*options.table_optimizer);
  return optimizers;
}

std::vector<Parameter> ParametersToTrain(const Module& model, const TrainOptions& options) {
  std::vector<std::string> globs(options.groups.size());
  std::ranges::transform(options.groups, globs.begin(), &ParameterGroup::parameters);
  std::vector<Parameter> parameters = ParametersOf(model, options.freeze, globs);
  for (Parameter& parameter : parameters) {
    if (options.table_optimizer.has_value() && parameter.is_table && parameter.group == 0)
      parameter.group = globs.size() + 1;
  }
  return parameters;
}

bool ShardsOptimizer(const std::vector<Parameter>& parameters, const TrainOptions& options,
                     int ranks) {
  // Below this, the state is small and a further collective costs more than the update saves.
  constexpr int64_t kLeastStateWorthSharding = 1 << 23;
  const std::vector<OptimizerOptions> optimizers = OptimizersOf(options);
  int64_t state = 0;
  for (const Parameter& parameter : parameters) {
    if (!parameter.is_table && !parameter.frozen)
      state += StateElements(optimizers[parameter.group], parameter.values(), /*is_table=*/false);
  }
  return ranks > 1 && options.exchange.shard_optimizer.value_or(state >= kLeastStateWorthSharding &&
                                                                options.exchange.compression ==
                                                                    Compression::kNone);
}

RunPlan PlanRun(const World& world, const Module& model, const Dataset& data,
                const TrainOptions& options, const std::vector<NamedTensor>& extra_state) {
  RequireTrainable(world, model, data, options);
  RunPlan plan{.groups = OptimizersOf(options), .exchange = options.exchange};
  if (options.logical_ranks > 0) plan.exchange.table_exchange = TableExchangeKind::kRows;
  CountSteps(data.size(), options, plan);
  const std::vector<Parameter> parameters = ParametersToTrain(model, options);
  plan.exchange.shard_optimizer = ShardsOptimizer(parameters, options, world.size());
  std::ranges::remove_copy_if(parameters, std::back_inserter(plan.trained), &Parameter::frozen);
  if (plan.trained.empty())
    throw BadInput("the model has no parameters to train",
                   parameters.empty() ? "" : ", since all are frozen");

  RunFingerprint& fingerprint = plan.fingerprint = FingerprintOfOptions(options);
  fingerprint.merge(FingerprintOfData(data));
  fingerprint.merge(FingerprintOfModel(parameters, options.model_json));
  std::vector<std::string> extra_names;
  std::ranges::transform(extra_state, std::back_inserter(extra_names), &NamedTensor::name);
  fingerprint["the list of extra state"] = Brief(extra_names);
  RunFingerprint of_rank = FingerprintOfRank(fingerprint, options);
  of_rank.merge(FingerprintOfLayout(parameters, plan.exchange));
  RequireOnAllRanks(world.communicator(), of_rank);
  // Rank 0's output folder is the one that counts.
  if (!IsBuiltIn(fingerprint) && data.Fingerprint() == 0 &&
      !BroadcastText(world.communicator(), options.output.string()).empty())
    fingerprint.merge(FingerprintOfSamples(world, data));
  return plan;
}

std::map<std::string, std::string> SettingsToShow(const RunPlan& plan, const TrainOptions& options,
                                                  bool keeps_best) {
  std::map<std::string, std::string> shown = FingerprintOfRank(plan.fingerprint, options);
  // The rest describes parameters, or stands for long lists such as a vocabulary.
  std::erase_if(shown, [](const auto& setting) {
    const auto& [key, value] = setting;
    const bool is_shared_by_tables = key.starts_with("optimizer.table_") &&
                                     key != kTableOptimizerFact &&
                                     key != "optimizer.table_learning_rate";
    return !(key.starts_with("model.") || key.starts_with("optimizer") ||
             key.starts_with("train.")) ||
           value.find("(checksum ") != std::string::npos || value == "not set" ||
           value == "as the rest" || is_shared_by_tables || key == "model.recipe" ||
           key == "model.vocabulary";
  });
  // A group's settings are shown only where they differ from the other parameters'.
  std::erase_if(shown, [&](const auto& setting) {
    const auto& [key, value] = setting;
    return key.starts_with("optimizer[") &&
           value == plan.fingerprint.at("optimizer" + key.substr(key.rfind('.')));
  });
  shown["train.keep"] = keeps_best ? "best" : "last";
  if (!options.init_from.empty()) shown["train.init_from"] = options.init_from.string();
  shown["training data"] = plan.fingerprint.at("data");
  if (!options.validation_id.empty()) shown[kValidationDataSetting] = options.validation_id;
  shown.insert(options.settings.begin(), options.settings.end());
  for (auto& [key, value] : shown) {
    if (value.size() > 2 && value.starts_with('"') && value.ends_with('"'))
      value = value.substr(1, value.size() - 2);
  }
  return shown;
}

}  // namespace lockstep
