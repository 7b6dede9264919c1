#include "runtime/job/lstm_classifier.h"

#include <utility>

#include "nlohmann/json.hpp"
#include "ops/loss/loss.h"
#include "runtime/ingest/text/tabular_source.h"
#include "runtime/job/text_model.h"

namespace lockstep {
namespace {

enum class Pooling : uint8_t { kMax, kMean, kLast };

class LstmClassifier final : public TextModel {
 public:
  LstmClassifier(Settings& settings, bool trained)
      : TextModel(settings, trained, settings.Boolean("model.bidirectional").value_or(true),
                  /*reads_tables=*/true),
        pooling_(static_cast<Pooling>(
            settings.Choice("model.pooling", {"max", "mean", "last"}).value_or(0))),
        text_column_(settings.Word("data.text_column").value_or("text")),
        label_column_(settings.Word("data.label_column").value_or("label")) {
    const auto format = [&](const char* key) {
      return settings.Choice(key, {"csv", "tsv", "jsonl"});
    };
    data_.tables.overrides_extension = settings.Has("data.format");
    data_.tables.format = static_cast<TabularFormat>(
        format("data.format").value_or(trained ? format("model.format").value_or(0) : 0));
    if (FoldCase(text_column_) == FoldCase(label_column_))
      throw settings.Problem("data.label_column", "and data.text_column name the same column");
    if (trained && labels_.size() < 2)
      throw settings.Problem("model.labels", "must list at least two labels");
  }

  RowFormat TrainingFormat(const Source& source) override {
    data_.tables.format = data_.tables.OptionsFor(source.files().front()).format;
    RowFormat format = Format(/*with_labels=*/true);
    format.check = [&source](const RowSummary& summary) { RequireFewLabels(source, summary); };
    return format;
  }

  DataSplit Fit(const Source& source, const std::shared_ptr<const Rows>& rows,
                double valid_fraction, RandomKey key) override {
    const RowLabels labels{DType::kInt32,
                           FitLabels(source, rows->summary(), LabelKind::kText, labels_)};
    const auto split = [&](const Numbering& tokens) {
      return HoldOut(TokenDataset(rows, tokens, labels), valid_fraction, key);
    };
    const Numbering as_read = NumberingAsRead(*rows);
    return split(SettleVocabulary(*rows, CountTokens(*split(as_read).train, as_read)));
  }

  RowFormat Format(bool with_labels) const override {
    return LabelledTextFormat({data_.tables,
                               text_column_,
                               label_column_,
                               {with_labels ? LabelKind::kText : LabelKind::kIgnored, labels_}},
                              known_tokens());
  }

  std::shared_ptr<const Dataset> Samples(const std::shared_ptr<const Rows>& rows,
                                         bool with_labels) const override {
    const RowLabels labels{DType::kInt32, Numbering{OutputCount()}};
    return TokenDataset(rows, own_numbering(), with_labels ? std::optional(labels) : std::nullopt);
  }

  Tensor Losses(const Batch& batch) const override {
    return CrossEntropy(Logits(batch), batch.labels);
  }

  Metrics Evaluate(const World& world, const Parts<Dataset>& data) const override {
    return EvaluateClasses(world, data, [&](const Batch& batch) { return Logits(batch); });
  }

  std::vector<Prediction> Predictions(const World& world, const Dataset& data) const override {
    return PredictClasses(world, data, [&](const Batch& batch) { return Logits(batch); }, labels_);
  }

  void Describe(nlohmann::ordered_json& description) const override {
    constexpr const char* kFormats[] = {"csv", "tsv", "jsonl"};
    constexpr const char* kPoolings[] = {"max", "mean", "last"};
    description.update({{"kind", "lstm_classifier"},
                        {"format", kFormats[static_cast<int>(data_.tables.format)]},
                        {"text_column", text_column_},
                        {"label_column", label_column_},
                        {"bidirectional", directions() == 2},
                        {"pooling", kPoolings[static_cast<int>(pooling_)]},
                        {"labels", labels_}});
    DescribeLayers(description);
  }

 private:
  int64_t OutputCount() const override { return std::ssize(labels_); }

  Tensor Logits(const Batch& batch) const {
    const auto [outputs, last] = Encode(batch.sequences(), batch.noise);
    const Tensor pooled = pooling_ == Pooling::kLast  ? TopState(last)
                          : pooling_ == Pooling::kMax ? MaxOverTime(outputs)
                                                      : MeanOverTime(outputs);
    return Output(Dropout(pooled, dropout(), batch.noise.Fork("pooled")));
  }

  const Pooling pooling_;
  const std::string text_column_;
  const std::string label_column_;
};

}  // namespace

std::unique_ptr<BuiltInModel> MakeLstmClassifier(Settings& settings, bool trained) {
  return std::make_unique<LstmClassifier>(settings, trained);
}

}  // namespace lockstep
