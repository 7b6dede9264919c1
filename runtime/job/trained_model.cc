#include "runtime/job/trained_model.h"

#include <omp.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <mutex>
#include <span>
#include <utility>

#include "ops/tensor/open_tape.h"
#include "runtime/job/feeding.h"
#include "runtime/job/model_store.h"
#include "runtime/job/named_rows.h"
#include "runtime/job/recommend.h"

namespace lockstep {

struct internal::LoadedModel {
  LoadedModel(const World* given, const std::filesystem::path& folder)
      : local(alone, {.device = given != nullptr ? std::optional(given->device()) : std::nullopt,
                      .cores = omp_get_max_threads()}),
        world(given != nullptr && given->size() > 1 ? *given : local),
        model(LoadModel(world, folder)),
        format(FormatToPredict(*model.featurizer)) {}

  Communicator alone;
  // This process alone. Its communicator keeps no state, so threads may share it.
  const World local;
  const World world;
  const BuiltInModel model;
  const RowFormat format;
  const int threads = omp_get_max_threads();
  // Held by a call that uses other ranks or the GPU, whose one stream runs calls in turn anyway.
  mutable std::mutex turn;
};

namespace {

// Sets up the calling thread for one call of a model, and restores it afterwards.
class InferenceScope {
 public:
  // A matrix product's bits may depend on the number of threads, so that number follows from the
  // model and the call, never from the caller. A small call wakes no other thread.
  InferenceScope(const internal::LoadedModel& loaded, const World& world, bool is_small = false)
      : turn_(loaded.turn, std::defer_lock) {
    if (world.size() > 1 || world.device() != Device::kCpu) turn_.lock();
    omp_set_num_threads(is_small ? 1 : loaded.threads);
    // A caller's open tape would otherwise record the model's operators.
    callers_tape_ = std::exchange(internal::OpenTape(), nullptr);
  }
  ~InferenceScope() {
    internal::OpenTape() = callers_tape_;
    omp_set_num_threads(callers_threads_);
  }
  InferenceScope(const InferenceScope&) = delete;
  InferenceScope& operator=(const InferenceScope&) = delete;

 private:
  std::unique_lock<std::mutex> turn_;
  const int callers_threads_ = omp_get_max_threads();
  Tape* callers_tape_ = nullptr;
};

// A call with fewer rows than this is small, unless they are images.
constexpr int64_t kRowsWorthThreads = 64;

std::vector<Prediction> PredictNamedRows(const internal::LoadedModel& loaded,
                                         std::span<const NamedRow> rows) {
  if (!loaded.format.has_named_columns) {
    throw BadInput("PredictRow needs a model that reads a table; give one of LibSVM rows or of ",
                   "images a tensor, with Predict");
  }
  const InferenceScope scope(loaded, loaded.local, std::ssize(rows) < kRowsWorthThreads);
  std::vector<Prediction> all;
  all.reserve(rows.size());
  EncodeNamedRows(rows, loaded.format, [&](const RowBuilder& chunk) {
    std::ranges::move(PredictChunk(loaded.local, loaded.model, chunk), std::back_inserter(all));
  });
  return all;
}

}  // namespace

TrainedModel::TrainedModel(const std::filesystem::path& folder)
    : loaded_(std::make_shared<internal::LoadedModel>(nullptr, folder)) {}

TrainedModel::TrainedModel(const World& world, const std::filesystem::path& folder)
    : loaded_(std::make_shared<internal::LoadedModel>(&world, folder)) {}

std::vector<Prediction> TrainedModel::Predict(const std::filesystem::path& file) const {
  const InferenceScope scope(*loaded_, loaded_->world);
  std::vector<Prediction> all;
  PredictFile(loaded_->world, loaded_->model, file, {},
              [&](const std::vector<Prediction>& part, const Names& /*kept*/) {
                all.insert(all.end(), part.begin(), part.end());
              });
  return all;
}

Metrics TrainedModel::Evaluate(const std::filesystem::path& file) const {
  const InferenceScope scope(*loaded_, loaded_->world);
  return EvaluateFile(loaded_->world, loaded_->model, file);
}

Metrics TrainedModel::Evaluate(const std::filesystem::path& file, const Files& exclude) const {
  const InferenceScope scope(*loaded_, loaded_->world);
  return EvaluateExcluding(loaded_->world, loaded_->model, file, exclude);
}

Prediction TrainedModel::PredictRow(const NamedRow& row) const {
  return std::move(PredictNamedRows(*loaded_, {&row, 1}).front());
}

std::vector<Prediction> TrainedModel::PredictRows(const std::vector<NamedRow>& rows) const {
  return PredictNamedRows(*loaded_, rows);
}

std::vector<Prediction> TrainedModel::Predict(const Tensor& inputs) const {
  const InferenceScope scope(*loaded_, loaded_->world,
                             inputs.rank() == 2 && inputs.size(0) < kRowsWorthThreads);
  const Tensor checked = loaded_->model.featurizer->AsInputs(inputs);
  if (checked.size(0) == 0) return {};
  return loaded_->model.Predictions(loaded_->world, TensorDataset(checked, {}));
}

std::vector<Recommendation> TrainedModel::Recommend(const std::filesystem::path& file,
                                                    const RecommendOptions& options) const {
  const InferenceScope scope(*loaded_, loaded_->world);
  std::vector<Recommendation> all;
  RecommendForFile(loaded_->world, loaded_->model, file, options,
                   [&](std::span<const Recommendation> part) {
                     all.insert(all.end(), part.begin(), part.end());
                   });
  return all;
}

std::string TrainedModel::Generate(const GenerateOptions& options) const {
  if (!(options.temperature >= 0 && std::isfinite(options.temperature)))
    throw BadInput("the temperature must be a number of at least 0, not ", options.temperature);
  if (options.length < 0) throw BadInput("the length must be at least 0, not ", options.length);
  const Network& network = loaded_->model.network;
  if (!network.generate)
    throw BadInput(
        "generate needs a language model, trained with model.kind = \"lstm_lm\" or \"gpt\"");
  const InferenceScope scope(*loaded_, loaded_->world);
  return network.generate(options);
}

}  // namespace lockstep
