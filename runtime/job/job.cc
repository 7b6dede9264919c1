#include "runtime/job/job.h"

#include <array>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "comm/group/job_control.h"
#include "runtime/checkpoint/checkpointer.h"
#include "runtime/job/constant_model.h"
#include "runtime/job/feeding.h"
#include "runtime/job/job_file.h"
#include "runtime/job/memory_plan.h"
#include "runtime/job/model_store.h"
#include "runtime/observe/trace.h"
#include "runtime/optim/optimizer.h"

namespace lockstep {
namespace {

OptimizerOptions ReadOptimizer(Settings& settings, const BuiltInModel& model) {
  const ModelKind& kind = *model.kind;
  OptimizerOptions options = model.optimizer_defaults.value_or(OptimizerOptions());
  options.kind = static_cast<OptimizerKind>(settings.Choice("optimizer.kind", kOptimizerNames)
                                                .value_or(static_cast<size_t>(kind.optimizer)));
  if (options.kind != OptimizerKind::kAdamW) {
    options.weight_decay = 0;
    if (options.kind != OptimizerKind::kAdam) options.learning_rate.reset();
  }
  if (const auto rate = settings.Number("optimizer.learning_rate", INFINITY))
    options.learning_rate = rate;
  if (!options.learning_rate.has_value() && options.kind == kind.optimizer)
    options.learning_rate = kind.defaults.learning_rate;
  options.momentum = settings.Number("optimizer.momentum", 1).value_or(options.momentum);
  options.weight_decay =
      settings.Number("optimizer.weight_decay", INFINITY).value_or(options.weight_decay);
  options.clip_norm = settings.Number("optimizer.clip_norm", INFINITY).value_or(options.clip_norm);
  options.beta1 = settings.Number("optimizer.beta1", 1).value_or(options.beta1);
  options.beta2 = settings.Number("optimizer.beta2", 1).value_or(options.beta2);
  options.epsilon = settings.Number("optimizer.epsilon", INFINITY);
  options.schedule =
      static_cast<Schedule>(settings.Choice("optimizer.schedule", {"constant", "linear", "cosine"})
                                .value_or(static_cast<size_t>(options.schedule)));
  options.warmup_steps =
      settings.Integer("optimizer.warmup_steps", 0).value_or(options.warmup_steps);
  return options;
}

// Tables share every setting that they do not override. A momentum is for whichever kind is SGD.
void ReadTableOptimizer(Settings& settings, TrainOptions& options) {
  const std::optional<size_t> kind = settings.Choice("optimizer.table_kind", kOptimizerNames);
  const std::optional<double> rate = settings.Number("optimizer.table_learning_rate", INFINITY);
  OptimizerOptions tables = options.optimizer;
  if (kind.has_value()) tables.kind = static_cast<OptimizerKind>(*kind);
  if (rate.has_value()) tables.learning_rate = rate;
  const bool has_momentum = tables.momentum != 0;
  for (OptimizerOptions* optimizer : {&options.optimizer, &tables}) {
    if (optimizer->kind != OptimizerKind::kSgd) optimizer->momentum = 0;
  }
  if (has_momentum && tables.momentum == 0 && options.optimizer.momentum == 0) {
    throw settings.Problem("optimizer.momentum",
                           "needs optimizer.kind = \"sgd\"; Adam's counterpart is beta1");
  }
  if (kind.has_value() || rate.has_value()) options.table_optimizer = tables;
}

ExchangeOptions ReadExchange(Settings& settings) {
  ExchangeOptions options;
  options.sparse_algorithm = static_cast<SparseAlgorithm>(
      settings.Choice("train.sparse_algorithm", {"auto", "gather", "owner", "dense"}).value_or(0));
  options.compression = static_cast<Compression>(
      settings.Choice("train.compression", {"none", "bfloat16", "topk"}).value_or(0));
  options.topk_fraction =
      settings.Number("train.topk_fraction", INFINITY).value_or(options.topk_fraction);
  if (options.topk_fraction == 0 || options.topk_fraction > 1)
    throw settings.Problem("train.topk_fraction", "must be above 0 and at most 1");
  options.table_exchange = static_cast<TableExchangeKind>(
      settings.Choice("train.table_exchange", {"auto", "rows", "pooled"}).value_or(0));
  options.shard_optimizer = settings.BooleanOrAuto("train.shard_optimizer");
  if (options.shard_optimizer == true && options.compression != Compression::kNone)
    throw settings.Problem("train.shard_optimizer", "cannot be combined with train.compression");
  return options;
}

TrainOptions ReadTraining(Settings& settings, const std::filesystem::path& job_path,
                          const BuiltInModel& model) {
  TrainOptions options{.optimizer = ReadOptimizer(settings, model)};
  options.batch_size = model.kind->defaults.batch_size.value_or(options.batch_size);
  ReadTableOptimizer(settings, options);
  for (const std::string& glob : options.optimizer.weight_decay > 0 ? model.undecayed : Names())
    options.groups.emplace_back(glob, options.optimizer).optimizer.weight_decay = 0;
  options.batch_size = settings.Integer("train.batch_size", 1).value_or(options.batch_size);
  options.accumulate = settings.Integer("train.accumulate", 1).value_or(options.accumulate);
  options.epochs = settings.Integer("train.epochs", 0);
  options.max_steps = settings.Integer("train.max_steps", 0);
  if (!options.epochs.has_value() && !options.max_steps.has_value())
    options.epochs = model.kind->defaults.epochs;
  constexpr std::array kKeeps = {Keep::kBest, Keep::kLast};
  const std::optional<size_t> keep = settings.Choice("train.keep", {"best", "last"});
  options.keep = keep.has_value() ? kKeeps[*keep] : Keep::kAuto;
  options.patience = settings.Integer("train.patience", 1);
  options.seed = settings.Integer("train.seed", 0).value_or(options.seed);
  options.shuffle = settings.Boolean("train.shuffle").value_or(options.shuffle);
  options.drop_last = settings.Boolean("train.drop_last").value_or(options.drop_last);
  options.freeze = settings.Words("train.freeze").value_or(Names());
  options.logical_ranks = settings.Integer("train.logical_ranks", 0, kMostLogicalRanks).value_or(0);
  options.exchange = ReadExchange(settings);
  options.init_from = settings.Path("train.init_from").value_or("");
  options.load.skip = settings.Words("train.init_skip").value_or(Names());
  options.output = ReadOutputFolder(settings, job_path);
  options.log_every = settings.Integer("train.log_every", 1).value_or(options.log_every);
  options.trace_steps = settings.Integer("train.trace_steps", 0, Trace::kMostSteps).value_or(0);
  options.checkpoint_every = settings.Integer("train.checkpoint_every", 0).value_or(0);
  options.checkpoint_seconds =
      settings.Number("train.checkpoint_seconds", INFINITY).value_or(options.checkpoint_seconds);
  options.keep_checkpoints =
      settings.Integer("train.keep_checkpoints", 1).value_or(options.keep_checkpoints);
  // A built-in model's loss depends on tensors alone, so it is safe to replay.
  options.replay = settings.Boolean("train.replay").value_or(true);
  options.keep_data_on_gpu =
      settings.Boolean("train.keep_data_on_gpu").value_or(options.keep_data_on_gpu);
  options.precision = static_cast<Precision>(
      settings.Choice("train.precision", {"float32", "tf32", "bfloat16"}).value_or(0));
  return options;
}

WorldOptions ReadWorld(Settings& settings) {
  constexpr std::array<std::optional<Device>, 3> kDevices = {std::nullopt, Device::kCpu,
                                                             Device::kCuda};
  constexpr std::array<std::optional<CollectiveBackend>, 3> kBackends = {
      std::nullopt, CollectiveBackend::kMpi, CollectiveBackend::kNccl};
  const WorldOptions options{
      .device = kDevices[settings.Choice("train.device", {"auto", "cpu", "cuda"}).value_or(0)],
      .backend = kBackends[settings.Choice("train.backend", {"auto", "mpi", "nccl"}).value_or(0)],
      .timeout_seconds = settings.Number("train.timeout_seconds", INFINITY)};
  if (options.timeout_seconds == 0)
    throw settings.Problem("train.timeout_seconds", "must be above 0");

  const bool wants_nccl = options.backend == CollectiveBackend::kNccl;
  if (wants_nccl && options.device == Device::kCpu) {
    throw settings.Problem("train.backend",
                           "is \"nccl\", which needs GPUs, and train.device is \"cpu\"");
  }
  return options;
}

void RequireGpuFor(const WorldOptions& options, const Settings& settings) {
  const bool wants_nccl = options.backend == CollectiveBackend::kNccl;
  if ((wants_nccl || options.device == Device::kCuda) && GpuCount() == 0) {
    throw settings.Problem(wants_nccl ? "train.backend" : "train.device", "needs a CUDA GPU, and ",
                           WhyNoGpu());
  }
}

void RequireValidationIfRanked(const Settings& settings, const Job& job) {
  if (job.valid_fraction > 0 || !job.valid_files.empty()) return;
  const char* const key = job.training.keep == Keep::kBest    ? "train.keep"
                          : job.training.patience.has_value() ? "train.patience"
                          : job.best_metric.has_value()       ? "train.best_metric"
                                                              : nullptr;
  if (key != nullptr) {
    throw settings.Problem(
        key, "needs validation data to rank the epochs; set data.valid_fraction or data.valid");
  }
}

// The metric that the job has `chosen`, once the model is known to report it, or the default.
std::string BestMetricOf(const World& world, const BuiltInModel& model,
                         const std::shared_ptr<const Dataset>& valid,
                         const std::optional<std::string>& chosen) {
  if (!chosen.has_value()) {
    if (model.network.retrieval != nullptr) return "ndcg";
    const bool has_many_classes =
        model.head->labels_each_sample() && model.featurizer->classes().size() > 2;
    return has_many_classes ? "accuracy" : "loss";
  }
  Names reported;
  for (const auto& [name, value] : Validate(world, model, PartOf(valid, {0, 1})).values) {
    if (name == absl::AsciiStrToLower(*chosen)) return name;
    reported.push_back(name);
  }
  throw BadInput("train.best_metric is ", Quoted(*chosen), ", and this model reports ",
                 absl::StrJoin(reported, ", "));
}

}  // namespace

std::filesystem::path ReadOutputFolder(Settings& settings, const std::filesystem::path& job_path) {
  return settings.Path("train.output").value_or(job_path.parent_path() / "runs" / job_path.stem());
}

Job ReadJob(const std::filesystem::path& path, const std::vector<std::string>& assignments,
            bool fresh) {
  Settings settings = ReadJobFile(path, assignments);
  Job job = JobOf(settings, path, fresh);
  RequireGpuFor(job.world, settings);
  return job;
}

Job JobOf(Settings& settings, const std::filesystem::path& path, bool fresh) {
  settings.set_warm_start(DescriptionOfInitialWeights(settings.Path("train.init_from").value_or(""),
                                                      ReadOutputFolder(settings, path), fresh));
  Job job{.model = MakeModel(settings)};
  job.training = ReadTraining(settings, path, job.model);
  job.training.fresh = fresh;
  job.training.settings = ValuesAsToml(settings);
  job.training.settings.erase("train.output");
  job.tables = static_cast<TableLayout>(
      settings.Choice("train.tables", {"auto", "replicated", "sharded"}).value_or(0));
  job.best_metric = settings.Name("train.best_metric");
  job.world = ReadWorld(settings);
  job.train_files = settings.Files("data.train").value_or(Files());
  job.valid_files = settings.Files("data.valid").value_or(Files());
  job.valid_fraction = settings.Number("data.valid_fraction", 1).value_or(0);
  job.cache = settings.Path("data.cache").value_or("");
  // Unknown keys are reported before missing ones, because a missing key is most often misspelt.
  settings.RejectUnknownKeys();
  if (job.model.featurizer->synthetic_data() != nullptr) {
    if (!job.train_files.empty())
      throw settings.Problem("data.train", "is set, and data.format is \"synthetic\"; keep one");
  } else if (job.train_files.empty()) {
    throw settings.Problem(
        "data.train", "is missing; name the training file under [data], as train = \"train.svm\"");
  }
  if (!job.training.load.skip.empty() && job.training.init_from.empty())
    throw settings.Problem("train.init_skip", "needs train.init_from, which names the weights");
  if (job.valid_fraction > 0 && !job.valid_files.empty()) {
    throw settings.Problem("data.valid_fraction", "and data.valid are both set; keep one");
  }
  if (settings.Has("data.valid_by") && job.valid_fraction == 0)
    throw settings.Problem("data.valid_by", "needs data.valid_fraction, the share to hold out");
  if (settings.Has("model.table_rows") && !settings.Has("data.indices") && !job.train_files.empty())
    throw settings.Problem("model.table_rows",
                           "is for the columns in data.indices, which is not set");
  RequireValidationIfRanked(settings, job);
  return job;
}

ReadyJob PrepareJob(const World& world, const Job& job) {
  BuiltInModel model = job.model;
  Featurizer& featurizer = *model.featurizer;
  TrainOptions options = job.training;
  if (!job.train_files.empty() && !options.load.skip.empty() &&
      CoversOutputLayer(model, world, options.load.skip))
    featurizer.ForgetLabels();
  // A model that is too large whatever the data is refused before the data is read.
  PlanMemory(model, world, job.tables, &options);

  if (!job.train_files.empty()) FollowEarlierRelease(world, options, featurizer);
  const auto cache_for = [&](const char* name) {
    return job.cache.empty() ? CacheOptions{options.output / "cache", name}
                             : CacheOptions{job.cache};
  };
  const RandomKey key = RandomKey(options.seed).Fork("valid");
  DataSplit data = job.train_files.empty()
                       ? HoldOut(featurizer.synthetic_data(), job.valid_fraction, key)
                       : ReadTrainingData(world, featurizer, job.train_files, cache_for("train"),
                                          job.valid_fraction, key);
  if (!job.valid_files.empty())
    data.valid = ReadValidationData(world, featurizer, job.valid_files, cache_for("valid"));
  BuildNetwork(model, world, options.seed, PlanMemory(model, world, job.tables, &options));
  if (model.network.initialize) model.network.initialize();
  if (model.complete_options) model.complete_options(world, model, options);
  options.logged_loss_factor = std::pow(model.network.units.scale, 2);

  const Tensor& bias = model.network.output_bias;
  if (model.prepare) {
    model.prepare(world, model, data, options);
  } else if (bias.defined() || (data.valid && model.head->labels_each_sample())) {
    const Tensor constant = ConstantOutput(model, *data.train);
    // Weights that are loaded, from a checkpoint or train.init_from, replace this.
    if (bias.defined()) bias.CopyFrom(constant.View(bias.shape()));
    if (data.valid) options.constant = ValidateConstant(world, model, constant, data.valid);
  }
  if (data.valid) {
    options.validate = [&world, model, valid = data.valid] {
      return Validate(world, model, valid);
    };
    options.validation_id = FingerprintOfData(*data.valid).at("data");
    options.best_metric = BestMetricOf(world, model, data.valid, job.best_metric);
  }
  options.model_json = DescribeModel(model);
  return {model.network.module, data.train,
          [model](const Batch& batch) { return model.Losses(batch); }, options};
}

TrainResult RunJob(const World& world, const Job& job) {
  const TimeoutScope timeout(world.communicator(), TimeoutPolicy::kLong);
  const ReadyJob ready = PrepareJob(world, job);
  if (const std::string guesses = job.model.featurizer->Guesses(); !guesses.empty())
    world.Log(guesses);
  return Train(world, ready.module, *ready.data, ready.loss, ready.options);
}

}  // namespace lockstep
