#ifndef LOCKSTEP_RUNTIME_TRAIN_TRAIN_H_
#define LOCKSTEP_RUNTIME_TRAIN_TRAIN_H_

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "comm/gradients/exchange_options.h"
#include "ops/device/precision.h"
#include "runtime/data/dataset.h"
#include "runtime/nn/module.h"
#include "runtime/optim/options.h"
#include "runtime/train/evaluate.h"
#include "runtime/world/world.h"

namespace [[gnu::visibility("default")]] lockstep {

struct TrainOptions {
  OptimizerOptions optimizer;
  // Over all ranks, however many there are. An epoch's last batch may be short.
  int64_t batch_size = 256;
  // The batches whose gradients make one step.
  int64_t accumulate = 1;
  // Training ends at whichever comes first. With neither, it is one epoch.
  std::optional<int64_t> epochs;
  std::optional<int64_t> max_steps;
  // For the order of samples and for Batch::noise.
  uint64_t seed = 1;
  bool shuffle = true;
  ExchangeOptions exchange;
  // A safetensors file of initial weights.
  std::filesystem::path init_from;

  // All ranks call it after each epoch.
  std::function<Metrics()> validate;
  // The folder for metrics, reports, checkpoints and the model. If it has a checkpoint, training
  // resumes from it. If empty, nothing is written.
  std::filesystem::path output;
  // If not empty, it is saved with the weights as model/model.json.
  std::string model_json;
  int64_t log_every = 100;
  bool show_progress = true;
  // How many of the first steps go into trace.json, up to 10,000.
  int64_t trace_steps = 0;

  // A checkpoint is written at the end, on a signal, and at both of these intervals unless 0.
  int64_t checkpoint_every = 0;  // Steps.
  double checkpoint_seconds = 300;
  int64_t keep_checkpoints = 3;
  // Sets the run in `output` aside, and starts over.
  bool fresh = false;

  // On a GPU, records steps as CUDA graphs and replays them: see LossFunction.
  bool replay = true;
  // If the data set allows it, and takes at most a quarter of the GPU's free memory.
  bool keep_data_on_gpu = true;
  // Of the matrix products in training steps.
  Precision precision = Precision::kFloat32;
};

struct TrainResult {
  int64_t steps = 0;
  // Those left out because a gradient was not finite.
  int64_t skipped_steps = 0;
  // Of the last epoch.
  std::optional<double> train_loss;
  std::optional<Metrics> valid;
};

// Returns a loss for each sample or token of the batch, not their mean. On a GPU it is called only
// for the first batches of each size, and what it did is replayed on later ones. So turn `replay`
// off if it counts its calls, or reads a variable of the host's that changes during training.
using LossFunction = std::function<Tensor(const Batch&)>;

// Minimises the mean loss over each step's samples on all ranks. All ranks call it, with the same
// model, data and options, and end with the same weights: those that one rank alone would reach, up
// to rounding. Under Main, a signal makes it save and throw an Error whose exit status is 75.
TrainResult Train(const World& world, const Module& model, const Dataset& data,
                  const LossFunction& loss, const TrainOptions& options = {});

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_TRAIN_TRAIN_H_
