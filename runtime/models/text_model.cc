#include "runtime/models/text_model.h"

#include <algorithm>
#include <span>

#include "absl/strings/str_format.h"
#include "nlohmann/json.hpp"
#include "ops/reduce/reduce.h"
#include "ops/shape/shape_ops.h"
#include "runtime/data/table.h"

namespace lockstep {
namespace {

constexpr int64_t kMostLayers = 64;

}  // namespace

TextModel::TextModel(Settings& settings, bool trained, bool bidirectional)
    : rnn_{
          .cell = static_cast<CellKind>(settings.Choice("model.cell", {"lstm", "gru"}).value_or(0)),
          .inputs = settings.Integer("model.embedding", 1, kWidestLayer).value_or(128),
          .hidden = settings.Integer("model.hidden", 1, kWidestLayer).value_or(128),
          .layers = settings.Integer("model.layers", 1, kMostLayers).value_or(1),
          .bidirectional = bidirectional,
          .use_cudnn = settings.Boolean("train.cudnn").value_or(false)},
      dropout_(settings.Number("model.dropout", 1).value_or(0)),
      min_count_(settings.Integer("model.min_count", 1).value_or(1)) {
  std::optional<Settings> warm_start = trained ? std::nullopt : DescriptionOfWarmStart(settings);
  if (!trained && !warm_start.has_value()) return;
  Settings& saved = warm_start.has_value() ? *warm_start : settings;
  const std::vector<std::string> tokens =
      saved.Texts("model.vocabulary").value_or(std::vector<std::string>());
  vocabulary_ = Vocabulary(tokens);
  if (vocabulary_.tokens() != tokens)
    throw saved.Problem("model.vocabulary", "must list ", Vocabulary::kUnknown,
                        " and then each token once");
  labels_ = saved.Texts("model.labels").value_or(labels_);
  if (!trained) inherited_ = vocabulary_;
}

double TextModel::ParameterCount() const {
  const int64_t top = directions() * rnn_.hidden;
  const int64_t inputs_of_all_layers = rnn_.inputs + (rnn_.layers - 1) * top;
  const int64_t recurrent =
      GateCount(rnn_.cell) * top * (inputs_of_all_layers + rnn_.layers * (rnn_.hidden + 2));
  return static_cast<double>(vocabulary_.size() * rnn_.inputs + recurrent +
                             (top + 1) * OutputCount());
}

void TextModel::Build(const Module& module) {
  if (rnn_.use_cudnn && module.tensor_options().device != Device::kCuda)
    throw BadInput("train.cudnn needs a GPU, and this job runs on the CPU");
  layers_ = std::make_unique<Layers>(
      Layers{Embedding(module.Child("embedding"), vocabulary_.size(), rnn_.inputs),
             Rnn(module.Child("lstm"), rnn_),
             Linear(module.Child("output"), directions() * rnn_.hidden, OutputCount())});
}

std::vector<int64_t> TextModel::SettleVocabulary(const Dataset& train, const Tensor& ids) {
  constexpr int64_t kRowsAtOnce = 4096;
  std::vector<int64_t> counts(vocabulary_.size());
  for (int64_t row = 0; row < train.size(); row += kRowsAtOnce) {
    const Batch batch = train.Take(NumbersIn({row, std::min(row + kRowsAtOnce, train.size())}));
    for (const int32_t id : batch.inputs.ToVector<int32_t>()) ++counts[id];
  }
  std::vector<int32_t> new_rows;
  if (inherited_.has_value()) {
    for (const std::string& token : vocabulary_.tokens())
      new_rows.push_back(inherited_->Find(token));
    vocabulary_ = *inherited_;
  } else {
    new_rows = vocabulary_.Prune(counts, min_count_);
  }
  if (vocabulary_.size() == 1)
    throw BadInput("the vocabulary is empty: no training token is as common as model.min_count, ",
                   min_count_);
  for (int32_t& id : std::span(ids.data<int32_t>(), ids.elements())) id = new_rows[id];
  std::vector<int64_t> new_counts(vocabulary_.size());
  for (size_t old_row = 0; old_row < counts.size(); ++old_row)
    new_counts[new_rows[old_row]] += counts[old_row];
  return new_counts;
}

RecurrentResult TextModel::Encode(const Ragged& ids, const Noise& noise,
                                  const RecurrentState& initial) const {
  const auto& [embedding, rnn, output] = *layers_;
  if (dropout_ == 0 || !noise.positions.defined())
    return rnn(ids, {.initial = initial, .table = embedding.weight});
  return rnn(Dropout(ids.With(embedding(ids.values())), dropout_, noise.Fork("embedding")),
             {.initial = initial});
}

Tensor TextModel::TopState(const RecurrentState& state) const {
  const std::vector<Tensor> by_direction = Unstack(state.hidden);
  return Concatenate({by_direction.end() - directions(), by_direction.end()}, 1);
}

void TextModel::DescribeLayers(nlohmann::ordered_json& description) const {
  description.update({{"cell", rnn_.cell == CellKind::kLstm ? "lstm" : "gru"},
                      {"embedding", rnn_.inputs},
                      {"hidden", rnn_.hidden},
                      {"layers", rnn_.layers},
                      {"dropout", dropout_},
                      {"min_count", min_count_},
                      {"vocabulary", vocabulary_.tokens()}});
}

void TextModel::PrintLikeliest(const World& world, const Dataset& data,
                               const std::function<Tensor(const Batch&)>& logits,
                               const std::vector<std::string>& names) {
  const Tensor choices = Predict(world, data, [&](const Batch& batch) {
    const Tensor scores = logits(batch);
    return Stack(
        {Cast(ArgMax(scores, 1), DType::kFloat64), Cast(Max(Softmax(scores), 1), DType::kFloat64)},
        1);
  });
  if (world.rank() != 0) return;
  std::string csv = "prediction,probability";
  const double* const choice = choices.data<double>();
  for (int64_t row = 0; row < data.size(); ++row) {
    absl::StrAppendFormat(&csv, "\n%s,%.6g", AsCsvCell(names[static_cast<size_t>(choice[2 * row])]),
                          choice[2 * row + 1]);
  }
  world.Print(csv);
}

}  // namespace lockstep
