#include "runtime/job/trained_model.h"

#include <omp.h>

#include <cmath>

#include "runtime/job/feeding.h"
#include "runtime/job/model_store.h"

namespace lockstep {

struct internal::LoadedModel {
  LoadedModel(const World* given, const std::filesystem::path& folder)
      : world(given != nullptr ? *given : World(alone, {.cores = omp_get_max_threads()})),
        model(LoadModel(world, folder)) {}

  Communicator alone;
  const World world;
  const BuiltInModel model;
};

TrainedModel::TrainedModel(const std::filesystem::path& folder)
    : loaded_(std::make_shared<internal::LoadedModel>(nullptr, folder)) {}

TrainedModel::TrainedModel(const World& world, const std::filesystem::path& folder)
    : loaded_(std::make_shared<internal::LoadedModel>(&world, folder)) {}

std::vector<Prediction> TrainedModel::Predict(const std::filesystem::path& file) const {
  std::vector<Prediction> all;
  PredictFile(loaded_->world, loaded_->model, file, [&](const std::vector<Prediction>& part) {
    all.insert(all.end(), part.begin(), part.end());
  });
  return all;
}

Metrics TrainedModel::Evaluate(const std::filesystem::path& file) const {
  return EvaluateFile(loaded_->world, loaded_->model, file);
}

std::vector<Prediction> TrainedModel::Predict(const Tensor& inputs) const {
  const Tensor checked = loaded_->model.featurizer->AsInputs(inputs);
  if (checked.size(0) == 0) return {};
  return loaded_->model.Predictions(loaded_->world, TensorDataset(checked, {}));
}

std::string TrainedModel::Generate(const GenerateOptions& options) const {
  if (!(options.temperature >= 0 && std::isfinite(options.temperature)))
    throw BadInput("the temperature must be a number of at least 0, not ", options.temperature);
  if (options.length < 0) throw BadInput("the length must be at least 0, not ", options.length);
  const Network& network = loaded_->model.network;
  if (!network.generate)
    throw BadInput("generate needs a language model, trained with model.kind = \"lstm_lm\"");
  return network.generate(options);
}

}  // namespace lockstep
