#include "runtime/job/trained_model.h"

#include <algorithm>
#include <iterator>
#include <span>
#include <utility>

#include "runtime/job/feeding.h"
#include "runtime/job/loaded_model.h"
#include "runtime/job/named_rows.h"
#include "runtime/job/recommend.h"

namespace lockstep {
namespace {

using internal::InferenceScope;

std::vector<Prediction> PredictNamedRows(const internal::LoadedModel& loaded,
                                         std::span<const NamedRow> rows) {
  if (!loaded.format.has_named_columns) {
    throw BadInput("PredictRow needs a model that reads a table; give one of LibSVM rows or of ",
                   "images a tensor, with Predict");
  }
  const InferenceScope scope(loaded, loaded.local, std::ssize(rows) < internal::kRowsWorthThreads);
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
  return EvaluateExcluding(loaded_->world, loaded_->model, file, InputsOf(exclude));
}

Prediction TrainedModel::PredictRow(const NamedRow& row) const {
  return std::move(PredictNamedRows(*loaded_, {&row, 1}).front());
}

std::vector<Prediction> TrainedModel::PredictRows(const std::vector<NamedRow>& rows) const {
  return PredictNamedRows(*loaded_, rows);
}

std::vector<Prediction> TrainedModel::Predict(const Tensor& inputs) const {
  return loaded_->Predict(inputs, /*top=*/std::nullopt);
}

std::vector<Recommendation> TrainedModel::Recommend(const std::filesystem::path& file,
                                                    const RecommendOptions& options) const {
  const InferenceScope scope(*loaded_, loaded_->world);
  std::vector<Recommendation> all;
  RecommendForFile(loaded_->world, loaded_->model, file, options.top, InputsOf(options.exclude),
                   [&](std::span<const Recommendation> part) {
                     all.insert(all.end(), part.begin(), part.end());
                   });
  return all;
}

std::string TrainedModel::Generate(const GenerateOptions& options) const {
  return loaded_->Generate(options);
}

}  // namespace lockstep
