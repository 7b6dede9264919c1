#include "runtime/train/train.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <limits>
#include <memory>
#include <span>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "comm/gradient_reducer.h"
#include "ops/engine/tensor_state.h"
#include "ops/plugin/plugin.h"
#include "ops/reduce/reduce.h"
#include "runtime/checkpoint/output_file.h"
#include "runtime/checkpoint/safetensors.h"
#include "runtime/checkpoint/safetensors_file.h"
#include "runtime/data/sampling.h"
#include "runtime/optim/optimizer.h"
#include "runtime/train/flush_subnormals.h"
#include "runtime/train/run_log.h"

namespace lockstep {
namespace {

// Reading the tally waits for the device, so it is not done at every step.
constexpr int64_t kStepsBetweenReads = 16;
constexpr int64_t kMostSkipsInARow = 32;
// A run that ends this way has not recovered, and its model must not replace an older one.
constexpr int64_t kMostSkipsAtTheEnd = 4;

void RequireAtLeast(std::string_view name, std::optional<int64_t> value, int64_t least) {
  if (value.has_value() && *value < least)
    throw BadInput(name, " must be at least ", least, ", not ", *value);
}

void RequireSameOperatorsOnAllRanks(Communicator& communicator) {
  const std::string mine = absl::StrJoin(LoadedOperators(), ", ") + '\0';
  const std::vector<int32_t> letters =
      communicator.AllGather(Tensor::FromVector(std::vector<int32_t>(mine.begin(), mine.end())))
          .ToVector<int32_t>();
  const std::vector<std::string> all =
      absl::StrSplit(std::string(letters.begin(), letters.end()), '\0');
  for (int rank = 1; rank < communicator.size(); ++rank) {
    if (all[rank] != all[0])
      throw BadInput("rank 0 has loaded the operators [", all[0], "], and rank ", rank,
                     " has loaded [", all[rank], "]; all ranks must load the same plug-ins");
  }
}

void Validate(const World& world, const Module& model, const Dataset& data,
              const TrainOptions& options) {
  RequireSameOperatorsOnAllRanks(world.communicator());
  RequireAtLeast("batch_size", options.batch_size, 1);
  RequireAtLeast("accumulate", options.accumulate, 1);
  RequireAtLeast("epochs", options.epochs, 0);
  RequireAtLeast("max_steps", options.max_steps, 0);
  RequireAtLeast("log_every", options.log_every, 1);
  RequireAtLeast("the number of training samples", data.size(), 1);
  if (model.tensor_options().device != world.device()) {
    throw BadInput("the model is on ", NameOf(model.tensor_options().device),
                   " and this rank trains on ", NameOf(world.device()),
                   "; make it with Module({.device = world.device()})");
  }
  for (const int64_t size : world.communicator()
                                .AllGather(Tensor::FromVector<int64_t>({data.size()}))
                                .ToVector<int64_t>()) {
    if (size != data.size()) {
      throw BadInput("one rank has ", data.size(), " samples and another has ", size,
                     "; every rank must be given the whole data set");
    }
  }
}

std::vector<Tensor> TensorsOf(const Module& model) {
  std::vector<Tensor> tensors;
  for (const NamedTensor& parameter : model.parameters()) tensors.push_back(parameter.tensor);
  return tensors;
}

std::span<int64_t> NumbersOf(const Tensor& vector) {
  return {vector.data<int64_t>(), static_cast<size_t>(vector.elements())};
}

int64_t SaturatingProduct(int64_t a, int64_t b) {
  int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? std::numeric_limits<int64_t>::max() : product;
}

class Trainer {
 public:
  Trainer(const World& world, const Module& model, const Dataset& data, const LossFunction& loss,
          const TrainOptions& options)
      : world_(world),
        data_(data),
        loss_(loss),
        options_(options),
        key_(options.seed),
        has_lengths_(data.Lengths(NumbersIn({0, 1})).defined()),
        batch_size_(std::min(options.batch_size, data.size())),
        step_size_(std::min(SaturatingProduct(batch_size_, options.accumulate), data.size())),
        total_steps_(TotalSteps()),
        optimizer_(TensorsOf(model), options.optimizer),
        reducer_(world.communicator(), TensorsOf(model),
                 {.overlap = world.can_overlap(), .exchange = options.exchange}) {}

  TrainResult Run() {
    // No file is touched until every rank has accepted its input.
    world_.communicator().Barrier();
    if (world_.rank() == 0) {
      if (!options_.output.empty()) CreateFolder(options_.output / "model");
      log_ =
          std::make_unique<RunLog>(options_.output.empty() ? "" : options_.output / "metrics.jsonl",
                                   options_.show_progress, total_steps_);
    }
    if (options_.show_progress) {
      world_.Log(absl::StrCat("training on ", data_.size(), " samples for ", total_steps_,
                              total_steps_ == 1 ? " step: " : " steps: ", world_.description()));
    }
    for (int64_t epoch = 0; result_.steps < total_steps_; ++epoch) RunEpoch(epoch);
    if (tally_.skipped > 0 && tally_.skipped_in_a_row >= std::min(tally_.steps, kMostSkipsAtTheEnd))
      throw Diverged();
    result_.skipped_steps = tally_.skipped;
    return result_;
  }

 private:
  int64_t TotalSteps() const {
    if (options_.max_steps.has_value() && !options_.epochs.has_value()) return *options_.max_steps;
    const int64_t by_epochs =
        SaturatingProduct(options_.epochs.value_or(1), DivideRoundingUp(data_.size(), step_size_));
    return std::min(by_epochs, options_.max_steps.value_or(by_epochs));
  }

  void RunEpoch(int64_t epoch) {
    const auto start = std::chrono::steady_clock::now();
    const UpdateTally before = tally_;
    int64_t samples = 0;
    Traffic traffic;
    while (samples < data_.size() && result_.steps < total_steps_) {
      const Range positions{samples, std::min(samples + step_size_, data_.size())};
      traffic.Add(RunStep(epoch, positions));
      samples = positions.end;
    }
    ReadTally();
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;

    const double loss =
        (tally_.loss_sum - before.loss_sum) / (tally_.loss_count - before.loss_count);
    result_.train_loss = loss;
    if (options_.validate) result_.valid = options_.validate();
    log_->RecordEpoch(
        {epoch + 1, result_.steps, samples, elapsed.count(), loss, result_.valid, traffic});
  }

  Traffic RunStep(int64_t epoch, Range positions) {
    const int64_t bytes_before = world_.communicator().bytes_received();
    const FlushSubnormals flush;
    const double rate = ScheduledRate(options_.optimizer, result_.steps, total_steps_);
    Tape tape;
    int64_t begin = positions.begin;
    for (; begin + batch_size_ < positions.end; begin += batch_size_) {
      reducer_.Accumulate(tape, LocalLosses(epoch, {begin, begin + batch_size_}));
    }
    optimizer_.Step(reducer_.Reduce(tape, LocalLosses(epoch, {begin, positions.end})), rate);

    const int64_t step = ++result_.steps;
    const bool logs = step % options_.log_every == 0;
    if (logs || step % kStepsBetweenReads == 0) ReadTally();
    Traffic traffic{.bytes = world_.communicator().bytes_received() - bytes_before};
    for (const SparseAlgorithm algorithm : reducer_.sparse_algorithms())
      ++traffic.exchanges[algorithm];
    if (logs) log_->RecordStep({step, tally_.last_loss, rate, tally_.last_gradient_norm, traffic});
    log_->Advance(step, positions.size(),
                  tally_.steps > 0 ? std::optional(tally_.last_loss) : std::nullopt);
    return traffic;
  }

  // The rows of the data at these positions of the epoch's order.
  Tensor RowsAt(int64_t epoch, const Tensor& positions) const {
    if (!options_.shuffle) return positions;
    const Permutation order(data_.size(), key_.Fork("shuffle").Fork(epoch));
    const Tensor rows = positions.Clone();
    for (int64_t& row : NumbersOf(rows)) row = order[row];
    return rows;
  }

  // This rank's part of a batch's positions.
  Tensor LocalPositions(int64_t epoch, Range batch) const {
    if (world_.size() == 1 || !has_lengths_)
      return NumbersIn(ShardOf(batch, world_.rank(), world_.size()));
    const Tensor lengths = data_.Lengths(RowsAt(epoch, NumbersIn(batch)));
    std::vector<int64_t> positions =
        BalancedShard(lengths.ToVector<int64_t>(), world_.rank(), world_.size());
    for (int64_t& position : positions) position += batch.begin;
    return Tensor::FromVector(std::move(positions));
  }

  Tensor LocalLosses(int64_t epoch, Range batch_positions) const {
    const Tensor positions = LocalPositions(epoch, batch_positions);
    if (positions.elements() == 0) return {};
    Batch batch = TakeBatch(data_, RowsAt(epoch, positions), world_.device());
    const Tensor positions_in_run = positions.Clone();
    for (int64_t& position : NumbersOf(positions_in_run)) position += epoch * data_.size();
    batch.noise = {key_.Fork("noise"), positions_in_run.To(world_.device())};

    Tensor losses = loss_(batch);
    if (losses.rank() == 0) {
      throw BadInput(
          "the loss function returned a scalar. Return a loss for each sample, and the "
          "trainer takes the mean over all ranks");
    }
    return losses;
  }

  void ReadTally() {
    const int64_t skipped_before = tally_.skipped;
    tally_ = optimizer_.ReadTally();
    if (tally_.skipped > skipped_before && world_.rank() == 0) {
      log_->Note(absl::StrCat("warning: a gradient was not finite, so all ranks skipped step ",
                              tally_.last_skipped_step, " (", tally_.skipped, " skipped so far)"));
    }
    if (tally_.skipped_in_a_row >= kMostSkipsInARow) throw Diverged();
  }

  Error Diverged() const {
    return Failure("training stopped: the gradient was not finite in the last ",
                   tally_.skipped_in_a_row,
                   " steps. Lower the learning rate, set clip_norm, or scale the data");
  }

  const World& world_;
  const Dataset& data_;
  const LossFunction& loss_;
  const TrainOptions& options_;
  const RandomKey key_;
  const bool has_lengths_;
  const int64_t batch_size_;
  const int64_t step_size_;
  const int64_t total_steps_;
  Optimizer optimizer_;
  GradientReducer reducer_;
  std::unique_ptr<RunLog> log_ = std::make_unique<RunLog>();
  UpdateTally tally_{};
  TrainResult result_;
};

// The last update is the one that no later gradient checks.
void RequireFiniteWeights(const Module& model) {
  for (const auto& [name, weights] : model.parameters()) {
    if (!std::isfinite(Sum(weights.Detach()).item())) {
      throw Failure("training stopped: ", name,
                    " is not finite. Lower the learning rate, or raise epsilon");
    }
  }
}

void SaveModel(const std::filesystem::path& folder, const Module& model, const std::string& json) {
  OutputFile weights(folder / "model.safetensors");
  WriteSafetensors(weights, model.parameters());
  weights.Sync();
  if (!json.empty()) {
    OutputFile description(folder / "model.json");
    description.Write(json);
    description.Commit();
  }
  weights.Commit();
}

}  // namespace

TrainResult Train(const World& world, const Module& model, const Dataset& data,
                  const LossFunction& loss, const TrainOptions& options) {
  Validate(world, model, data, options);
  Trainer trainer(world, model, data, loss, options);
  if (world.rank() == 0 && !options.init_from.empty()) LoadWeights(options.init_from, model);
  // Maths libraries may round random draws differently, and replicas must start with the same bits.
  for (const Tensor& parameter : TensorsOf(model))
    world.communicator().Broadcast(internal::ValuesOf(parameter));

  TrainResult result = trainer.Run();
  RequireFiniteWeights(model);
  // A rank that failed in its last step says so here, before the old model is replaced.
  world.communicator().Barrier();
  if (world.rank() == 0 && !options.output.empty())
    SaveModel(options.output / "model", model, options.model_json);
  world.communicator().Barrier();
  if (options.show_progress && !options.output.empty()) {
    world.Log(absl::StrCat("saved ", (options.output / "model").lexically_normal().string()));
  }
  return result;
}

}  // namespace lockstep
