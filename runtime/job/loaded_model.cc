#include "runtime/job/loaded_model.h"

#include <omp.h>

#include <cmath>
#include <utility>

#include "ops/tensor/open_tape.h"
#include "runtime/job/feeding.h"
#include "runtime/job/model_store.h"

namespace lockstep::internal {

LoadedModel::LoadedModel(const World* given, const std::filesystem::path& folder,
                         const std::vector<std::string>& assignments)
    : local(alone, {.device = given != nullptr ? std::optional(given->device()) : std::nullopt,
                    .cores = omp_get_max_threads()}),
      world(given != nullptr && given->size() > 1 ? *given : local),
      model(LoadModel(world, folder, assignments)),
      format(FormatToPredict(*model.featurizer)),
      threads(omp_get_max_threads()) {}

std::vector<Prediction> LoadedModel::Predict(const Tensor& inputs,
                                             std::optional<int64_t> top) const {
  const InferenceScope scope(*this, world,
                             inputs.rank() == 2 && inputs.size(0) < kRowsWorthThreads);
  const Tensor checked = model.featurizer->AsInputs(inputs);
  if (checked.size(0) == 0) return {};
  return PredictSamples(world, model, TensorDataset(checked, {}), top);
}

std::string LoadedModel::Generate(const GenerateOptions& options) const {
  if (!(options.temperature >= 0 && std::isfinite(options.temperature)))
    throw BadInput("the temperature must be a number of at least 0, not ", options.temperature);
  if (options.length < 0) throw BadInput("the length must be at least 0, not ", options.length);
  if (!model.network.generate)
    throw BadInput(
        "generate needs a language model, trained with model.kind = \"lstm_lm\" or \"gpt\"");
  const InferenceScope scope(*this, world);
  return model.network.generate(options);
}

InferenceScope::InferenceScope(const LoadedModel& loaded, const World& world, bool is_small)
    : turn_(loaded.turn, std::defer_lock),
      callers_threads_(omp_get_max_threads()),
      // A caller's open tape would otherwise record the model's operators.
      callers_tape_(std::exchange(OpenTape(), nullptr)) {
  if (world.size() > 1 || world.device() != Device::kCpu) turn_.lock();
  omp_set_num_threads(is_small ? 1 : loaded.threads);
}

InferenceScope::~InferenceScope() {
  OpenTape() = callers_tape_;
  omp_set_num_threads(callers_threads_);
}

}  // namespace lockstep::internal
