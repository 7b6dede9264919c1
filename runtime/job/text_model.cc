#include "runtime/job/text_model.h"

#include <algorithm>
#include <span>
#include <utility>

#include "nlohmann/json.hpp"
#include "ops/shape/shape_ops.h"
#include "runtime/job/model_store.h"

namespace lockstep {
namespace {

constexpr int64_t kMostLayers = 64;

}  // namespace

TextModel::TextModel(Settings& settings, bool trained, bool bidirectional, bool reads_tables)
    : BuiltInModel(settings, reads_tables),
      rnn_{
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
  has_vocabulary_ = true;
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

Numbering TextModel::NumberingAsRead(const Rows& rows) const {
  return has_vocabulary_ ? own_numbering() : Numbering{std::ssize(rows.summary().tokens)};
}

std::vector<int64_t> TextModel::CountTokens(const Dataset& data, const Numbering& tokens) {
  constexpr int64_t kRowsAtOnce = 256;
  std::vector<int64_t> counts(tokens.count);
  for (int64_t row = 0; row < data.size(); row += kRowsAtOnce) {
    const Tensor ids = data.Take(NumbersIn({row, std::min(row + kRowsAtOnce, data.size())})).inputs;
    for (const int32_t id : std::span(ids.data<int32_t>(), ids.elements())) ++counts[id];
  }
  return counts;
}

Numbering TextModel::SettleVocabulary(const Rows& rows, const std::vector<int64_t>& counts) {
  Numbering numbering = NumberingAsRead(rows);
  if (std::exchange(has_vocabulary_, true)) return numbering;
  vocabulary_ = Vocabulary::OfCommonest(rows.summary().tokens, counts, min_count_);
  if (vocabulary_.size() == 1) {
    throw BadInput("the vocabulary is empty: no training token is as common as model.min_count, ",
                   min_count_);
  }
  for (const std::string& token : rows.summary().tokens)
    numbering.renumbered.push_back(vocabulary_.Find(token));
  return numbering;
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

}  // namespace lockstep
