#include "runtime/models/lstm_classifier.h"

#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "nlohmann/json.hpp"
#include "ops/loss/loss.h"
#include "runtime/data/line_reader.h"
#include "runtime/data/table.h"
#include "runtime/models/text_model.h"

namespace lockstep {
namespace {

enum class Pooling : uint8_t { kMax, kMean, kLast };

class LstmClassifier final : public TextModel {
 public:
  // A saved model keeps the [data] keys beside its own.
  LstmClassifier(Settings& settings, bool trained, bool bidirectional, const std::string& data)
      : TextModel(settings, trained, bidirectional),
        bidirectional_(bidirectional),
        pooling_(static_cast<Pooling>(
            settings.Choice("model.pooling", {"max", "mean", "last"}).value_or(0))),
        text_column_(settings.Name(data + "text_column").value_or("text")),
        label_column_(settings.Name(data + "label_column").value_or("label")) {
    if (const std::optional<size_t> format =
            settings.Choice(data + "format", {"csv", "tsv", "jsonl"})) {
      format_ = static_cast<TableFormat>(*format);
      format_overrides_extension_ = !trained;
    }
    if (absl::EqualsIgnoreCase(text_column_, label_column_)) {
      throw settings.Problem(data + "label_column", "and ", data,
                             "text_column name the same column");
    }
    if (trained && labels_.size() < 2)
      throw settings.Problem("model.labels", "must list at least two labels");
  }

  DataSplit ReadTrainingData(const Files& files, double valid_fraction, RandomKey key) override {
    format_ = FormatOf(files.front());
    const Numbering add_word = [&](const std::string& word) { return vocabulary_.FindOrAdd(word); };
    const auto data = labels_.empty() ? ReadAndLearnLabels(files, add_word)
                                      : Read(files, add_word, KnownLabels());
    DataSplit split = HoldOut(data, valid_fraction, key);
    SettleVocabulary(*split.train, data->inputs().values());
    return split;
  }

  std::shared_ptr<const Dataset> ReadData(const World& /*world*/, const Files& files,
                                          bool with_labels) const override {
    return Read(
        files, [&](const std::string& word) { return vocabulary_.Find(word); },
        with_labels ? KnownLabels() : nullptr);
  }

  Tensor Losses(const Batch& batch) const override {
    return CrossEntropy(Logits(batch), batch.labels);
  }

  Metrics Evaluate(const World& world, const Dataset& data) const override {
    return ClassMetrics(world, data, [&](const Batch& batch) { return Logits(batch); });
  }

  void PrintPredictions(const World& world, const Dataset& data) const override {
    PrintLikeliest(world, data, [&](const Batch& batch) { return Logits(batch); }, labels_);
  }

  void Describe(nlohmann::ordered_json& description) const override {
    constexpr const char* kFormats[] = {"csv", "tsv", "jsonl"};
    constexpr const char* kPoolings[] = {"max", "mean", "last"};
    description.update({{"kind", "lstm_classifier"},
                        {"format", kFormats[static_cast<int>(format_)]},
                        {"text_column", text_column_},
                        {"label_column", label_column_},
                        {"bidirectional", bidirectional_},
                        {"pooling", kPoolings[static_cast<int>(pooling_)]},
                        {"labels", labels_}});
    DescribeLayers(description);
  }

 private:
  using Numbering = std::function<int32_t(const std::string&)>;

  int64_t OutputCount() const override { return std::ssize(labels_); }

  TableFormat FormatOf(const std::filesystem::path& file) const {
    return format_overrides_extension_ ? format_ : FormatByExtension(file).value_or(format_);
  }

  Numbering KnownLabels() const {
    std::map<std::string, int32_t> rows;
    for (const std::string& label : labels_) rows.try_emplace(label, rows.size());
    return [rows](const std::string& label) {
      if (!rows.contains(label))
        throw BadInput("the label ", Quoted(label), " is not among the ", rows.size(),
                       " that the model is trained on");
      return rows.at(label);
    };
  }

  std::shared_ptr<SequenceDataset> ReadAndLearnLabels(const Files& files,
                                                      const Numbering& number_word) {
    std::map<std::string, int32_t> seen;
    auto data = Read(files, number_word, [&](const std::string& label) {
      return seen.try_emplace(label, seen.size()).first->second;
    });
    if (seen.size() < 2) {
      throw BadInput(NamesOf(files), ": every row has the label ", Quoted(seen.begin()->first),
                     ", and classification needs two");
    }
    // They were numbered as they came, and are kept sorted.
    std::vector<int32_t> sorted_rows(seen.size());
    for (const auto& [label, number] : seen) {
      sorted_rows[number] = static_cast<int32_t>(labels_.size());
      labels_.push_back(label);
    }
    for (int32_t& label : std::span(data->labels().data<int32_t>(), data->size()))
      label = sorted_rows[label];
    return data;
  }

  // With no `number_label`, labels are not read.
  std::shared_ptr<SequenceDataset> Read(const Files& files, const Numbering& number_word,
                                        const Numbering& number_label) const {
    const bool with_labels = number_label != nullptr;
    std::vector<int32_t> ids;
    std::vector<int64_t> lengths;
    std::vector<int32_t> labels;
    const auto add_row = [&](const std::vector<std::string>& cells) {
      const int64_t start = std::ssize(ids);
      ForEachToken(TokenKind::kWord, cells[0],
                   [&](const std::string& word) { ids.push_back(number_word(word)); });
      lengths.push_back(std::ssize(ids) - start);
      if (!with_labels) return;
      const std::string label = ComposeAccents(absl::StripAsciiWhitespace(cells[1]));
      if (label.empty()) throw BadInput("the row has no label");
      labels.push_back(number_label(label));
    };
    for (const std::filesystem::path& file : files) {
      ReadTable(
          file, FormatOf(file),
          {{text_column_, "data.text_column"}, {label_column_, "data.label_column", with_labels}},
          add_row);
    }
    if (lengths.empty()) throw BadInput(NamesOf(files), ": there are no rows");
    return std::make_shared<SequenceDataset>(
        Ragged(Tensor::FromVector(std::move(ids)), Tensor::FromVector(std::move(lengths))),
        with_labels ? Tensor::FromVector(std::move(labels)) : Tensor());
  }

  Tensor Logits(const Batch& batch) const {
    const auto [outputs, last] = Encode(batch.sequences(), batch.noise);
    const Tensor pooled = pooling_ == Pooling::kLast  ? TopState(last)
                          : pooling_ == Pooling::kMax ? MaxOverTime(outputs)
                                                      : MeanOverTime(outputs);
    return Output(Dropout(pooled, dropout(), batch.noise.Fork("pooled")));
  }

  const bool bidirectional_;
  const Pooling pooling_;
  const std::string text_column_;
  const std::string label_column_;
  TableFormat format_ = TableFormat::kCsv;
  bool format_overrides_extension_ = false;
};

}  // namespace

std::unique_ptr<BuiltInModel> MakeLstmClassifier(Settings& settings, bool trained) {
  const bool bidirectional = settings.Boolean("model.bidirectional").value_or(true);
  return std::make_unique<LstmClassifier>(settings, trained, bidirectional,
                                          trained ? "model." : "data.");
}

}  // namespace lockstep
