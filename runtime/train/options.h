#ifndef LOCKSTEP_RUNTIME_TRAIN_OPTIONS_H_
#define LOCKSTEP_RUNTIME_TRAIN_OPTIONS_H_

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "comm/gradients/exchange_options.h"
#include "ops/device/precision.h"
#include "runtime/data/batch.h"
#include "runtime/io/load_options.h"
#include "runtime/observe/metrics.h"
#include "runtime/optim/options.h"

namespace [[gnu::visibility("default")]] lockstep {

// Parameters that have an optimizer of their own.
struct ParameterGroup {
  // A glob of their names, such as "items.*" or "*.bias". `*` also matches dots.
  std::string parameters;
  // These settings replace TrainOptions::optimizer, and inherit nothing from it. All gradients are
  // clipped together, so `clip_norm` is set only there.
  OptimizerOptions optimizer;
};

// Which epoch's weights a run writes to model/. The Module always ends with the last ones.
enum class Keep : uint8_t {
  kLast,
  // Needs `validate` and `output`.
  kBest,
  // A job file's default: kBest where it is possible, unless release 0.1.0 began the run.
  kAuto,
};

constexpr int64_t kMostLogicalRanks = 4096;

struct TrainOptions {
  // The optimizer of the parameters that are in no group.
  OptimizerOptions optimizer;
  // A parameter belongs to the first group that matches it.
  std::vector<ParameterGroup> groups;
  // If set, the optimizer of the embedding tables that are in no group. They then form the group
  // "tables", whose `clip_norm` too comes from `optimizer`.
  std::optional<OptimizerOptions> table_optimizer;
  // Globs of the names of parameters that are not trained. They cost no gradient, and are still
  // saved.
  std::vector<std::string> freeze;
  // The samples in a batch over all ranks, however many ranks there are.
  int64_t batch_size = 256;
  // The number of batches whose gradients make one step.
  int64_t accumulate = 1;
  // Training ends at whichever of these two comes first. With neither, it lasts one epoch.
  std::optional<int64_t> epochs;
  std::optional<int64_t> max_steps;
  // The seed of the order of samples and of Batch::noise.
  uint64_t seed = 1;
  bool shuffle = true;
  // Leaves out an epoch's last batch if it is short.
  bool drop_last = false;
  // If not 0, every batch is computed in this many parts, as by so many ranks. Any number of real
  // ranks up to it, with any number of threads, then trains the same bits.
  int64_t logical_ranks = 0;
  ExchangeOptions exchange;
  // The initial weights, and the rules for loading them: a safetensors file, or the folder of a
  // model, a checkpoint or a run. The last two also bring their weights' optimizer state.
  std::filesystem::path init_from;
  LoadOptions load;
  // A function that all ranks call after each epoch, and whose result is logged.
  std::function<Metrics()> validate;
  // A function that sets the buffers which follow from the weights, such as the vectors of all
  // items. All ranks call it before the weights of a step are first validated or saved.
  std::function<void()> update_buffers;
  Keep keep = Keep::kLast;
  // The value of `validate` that ranks epochs. Ties go to the lower "loss", and then to the earlier
  // epoch. A NaN is never the best.
  std::string best_metric = "loss";
  // Needed unless `best_metric` is loss, rmse, mae, perplexity, accuracy, auc, recall or ndcg.
  std::optional<bool> higher_is_better;
  // Ends training after this many epochs in a row with no new best.
  std::optional<int64_t> patience;
  // A name or checksum of the validation data. If it has changed when a run resumes, the best epoch
  // is validated again.
  std::string validation_id;
  // The validation of a model that ignores its inputs, which the kept epoch is compared with.
  Metrics constant;
  // Further settings for the report to show, such as the names of the data's files.
  std::map<std::string, std::string> settings;
  // The folder for metrics, reports, checkpoints and the model. If it has a checkpoint, training
  // resumes from it. If the path is empty, nothing is written.
  std::filesystem::path output;
  // Text that is saved beside the weights as model/model.json, unless it is empty.
  std::string model_json;
  // The text of further files for model/, by their names, such as "config.json".
  std::map<std::string, std::string> model_files;
  // The steps between two records in metrics.jsonl.
  int64_t log_every = 100;
  // Multiplies the training loss wherever it is logged or returned, and changes no gradient. With
  // targets that were divided by s, s² gives a squared error in their own units.
  double logged_loss_factor = 1;
  bool show_progress = true;
  // How many of the first steps go into trace.json, up to 10,000.
  int64_t trace_steps = 0;
  // A checkpoint is written at the end, on a signal, and at both of these intervals unless they are
  // 0.
  int64_t checkpoint_every = 0;  // Steps.
  double checkpoint_seconds = 300;
  int64_t keep_checkpoints = 3;
  // Moves the run that is in `output` aside, and starts over.
  bool fresh = false;
  // On a GPU, captures steps as CUDA graphs and replays them, which makes small models much faster.
  // The loss function is then called only for the first batches of each size, so its work must
  // depend on tensors alone: pass a changing value, such as a temperature, as a tensor that
  // CopyFrom updates.
  bool replay = false;
  // Keeps a copy of the data set on the GPU, if the data set allows it and takes at most a quarter
  // of the free memory.
  bool keep_data_on_gpu = true;
  // The precision of the matrix products in training steps.
  Precision precision = Precision::kFloat32;
};

struct TrainResult {
  int64_t steps = 0;
  // The steps that changed nothing because a gradient was not finite.
  int64_t skipped_steps = 0;
  // The mean loss of the last epoch, and the last validation.
  std::optional<double> train_loss;
  std::optional<Metrics> valid;
  // The epoch, from 1, that the run wrote to model/ as it ended, and its validation.
  std::optional<int64_t> kept_epoch;
  std::optional<Metrics> kept_valid;
};

// Returns a loss for each sample or token of the batch, not their mean.
using LossFunction = std::function<Tensor(const Batch&)>;

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_TRAIN_OPTIONS_H_
