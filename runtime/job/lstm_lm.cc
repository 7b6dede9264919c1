#include "runtime/job/lstm_lm.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "nlohmann/json.hpp"
#include "ops/control/control_flow.h"
#include "ops/elementwise/elementwise.h"
#include "ops/loss/loss.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/shape_ops.h"
#include "runtime/ingest/text/plain_text_source.h"
#include "runtime/job/text_model.h"

namespace lockstep {
namespace {

constexpr int64_t kLongestWindow = 1 << 20;
constexpr std::string_view kTooShort = "a language model needs at least two tokens";

class LstmLm final : public TextModel {
 public:
  LstmLm(Settings& settings, bool trained)
      : TextModel(settings, trained, /*bidirectional=*/false, /*reads_tables=*/false),
        kind_(
            static_cast<TokenKind>(settings.Choice("model.tokens", {"char", "word"}).value_or(0))),
        window_(settings.Integer("model.window", 1, kLongestWindow).value_or(128)) {
    settings.Choice("data.format", {"text"});
  }

  RowFormat TrainingFormat(const Source& /*source*/) override {
    return Format(/*with_labels=*/true);
  }

  DataSplit Fit(const Source& source, const std::shared_ptr<const Rows>& rows,
                double valid_fraction, RandomKey /*key*/) override {
    const int64_t all = rows->IdsBefore(rows->size());
    if (all < 2) throw BadInput(source.Names(), ": ", kTooShort);
    const int64_t held_out = std::llround(valid_fraction * static_cast<double>(all));
    const int64_t kept = all - held_out;
    if (valid_fraction > 0 && std::min(kept, held_out) < 2) {
      throw BadInput(source.Names(), ": a valid_fraction of ", valid_fraction,
                     " leaves fewer than two of the ", all, " tokens for ",
                     kept < 2 ? "training" : "validation");
    }
    const Numbering as_read = NumberingAsRead(*rows);
    std::vector<int64_t> counts =
        CountTokens(*WindowDataset(rows, as_read, {0, kept}, window_), as_read);
    // The last token is no window's input.
    ++counts[static_cast<size_t>(
        WindowDataset(rows, as_read, {kept - 2, kept}, 1)->Take(NumbersIn({0, 1})).labels.item())];
    const Numbering tokens = SettleVocabulary(*rows, counts);
    counts_.assign(vocabulary_.size(), 0);
    for (size_t i = 0; i < counts.size(); ++i)
      counts_[tokens.renumbered.empty() ? i : tokens.renumbered[i]] += counts[i];
    return {WindowDataset(rows, tokens, {0, kept}, window_),
            held_out > 0 ? WindowDataset(rows, tokens, {kept, all}, window_) : nullptr};
  }

  RowFormat Format(bool with_labels) const override {
    return PlainTextFormat(kind_, /*with_line_ends=*/with_labels, known_tokens());
  }

  std::shared_ptr<const Dataset> Samples(const std::shared_ptr<const Rows>& rows,
                                         bool with_labels) const override {
    if (!with_labels) return TokenDataset(rows, own_numbering(), std::nullopt);
    const int64_t all = rows->IdsBefore(rows->size());
    if (all < 2) throw BadInput(kTooShort, " to be evaluated");
    return WindowDataset(rows, own_numbering(), {0, all}, window_);
  }

  // Windows run across chunks, so the tokens past the last whole one wait for the next.
  Parts<Dataset> LabelledSamples(const Parts<std::shared_ptr<const Rows>>& chunks) const override {
    return [this, chunks](const auto& visit) {
      std::vector<int32_t> waiting;
      bool has_visited = false;
      const auto visit_first = [&](int64_t count) {
        RowBuilder text;
        for (const int32_t id : std::span(waiting).first(count)) text.Add(id);
        text.EndRow(/*label=*/0);
        visit(*Samples(std::make_shared<Rows>(text.chunk(/*with_checksum=*/true)),
                       /*with_labels=*/true));
        waiting.erase(waiting.begin(), waiting.begin() + count - 1);
        has_visited = true;
      };
      chunks([&](const std::shared_ptr<const Rows>& rows) {
        for (int64_t i = 0; i < rows->size(); ++i)
          std::ranges::copy((*rows)[i].ids, std::back_inserter(waiting));
        if (std::ssize(waiting) > window_)
          visit_first((std::ssize(waiting) - 1) / window_ * window_ + 1);
      });
      if (waiting.size() > 1 || !has_visited) visit_first(std::ssize(waiting));
    };
  }

  // The output starts at the tokens' frequencies. Otherwise the first steps learn those by
  // saturating the cells, and training takes epochs to recover.
  void Build(const Module& module) override {
    TextModel::Build(module);
    if (counts_.empty()) return;
    const Tensor counts = Cast(Tensor::FromVector(counts_), DType::kFloat32) + 1;
    output_bias().CopyFrom(Log(counts / Sum(counts)));
  }

  Tensor Losses(const Batch& batch) const override {
    return CrossEntropy(Logits(batch), batch.labels);
  }

  Metrics Evaluate(const World& world, const Parts<Dataset>& data) const override {
    Metrics metrics =
        EvaluateClasses(world, data, [&](const Batch& batch) { return Logits(batch); });
    metrics.values["perplexity"] = std::exp(metrics.values.at("loss"));
    return metrics;
  }

  std::vector<Prediction> Predictions(const World& world, const Dataset& data) const override {
    return PredictClasses(
        world, data,
        [&](const Batch& batch) { return Output(TopState(Encode(batch.sequences(), {}).last)); },
        vocabulary_.tokens());
  }

  std::string Generate(const GenerateOptions& options) const override {
    RequireUtf8(options.prompt);
    const Ragged prompt = AsIds(options.prompt);
    const Tensor one = Tensor::FromVector<int64_t>({1});
    // The loop carries the hidden state and, for an LSTM, the cell state.
    const auto carried = [](const RecurrentState& state) {
      return state.cell.defined() ? LoopState{state.hidden, state.cell} : LoopState{state.hidden};
    };
    int64_t step = 0;
    const auto decode = [&](const LoopState& carry) -> LoopStep {
      const RecurrentState state{carry[0], carry.size() > 1 ? carry[1] : Tensor()};
      const Tensor token = DrawToken(Output(TopState(state)), options.temperature,
                                     RandomKey(options.seed).Fork(step++));
      return {carried(Encode(Ragged(token, one), {}, state).last), {token}};
    };
    const LoopResult loop =
        WhileLoop([](const LoopState& /*carry*/) { return true; }, decode,
                  carried(Encode(prompt.With(prompt.values().To(output_bias().device())), {}).last),
                  options.length, {{{1}, DType::kInt64}});

    std::string text = options.prompt;
    for (const int64_t row : loop.outputs[0].ToVector<int64_t>()) {
      if (kind_ == TokenKind::kWord && !text.empty() && text.back() != ' ') text += ' ';
      text += vocabulary_.tokens()[row];
    }
    return text;
  }

  void Describe(nlohmann::ordered_json& description) const override {
    description.update({{"kind", "lstm_lm"},
                        {"tokens", kind_ == TokenKind::kChar ? "char" : "word"},
                        {"window", window_},
                        {"labels", nlohmann::ordered_json::array()}});
    DescribeLayers(description);
  }

 private:
  int64_t OutputCount() const override { return vocabulary_.size(); }

  Ragged AsIds(const std::string& text) const {
    std::vector<int32_t> ids;
    ForEachToken(kind_, text,
                 [&](const std::string& token) { ids.push_back(vocabulary_.Find(token)); });
    const Tensor length = Tensor::FromVector<int64_t>({std::ssize(ids)});
    return {Tensor::FromVector(std::move(ids)), length};
  }

  Tensor Logits(const Batch& batch) const {
    return Output(Dropout(Encode(batch.sequences(), batch.noise).outputs, dropout(),
                          batch.noise.Fork("outputs"))
                      .values());
  }

  // Adding Gumbel noise and taking the largest is a draw from the softmax. "<unk>" is never drawn.
  Tensor DrawToken(const Tensor& logits, double temperature, RandomKey key) const {
    const Tensor scores = Cast(logits, DType::kFloat64);
    const Tensor noisy =
        scores -
        temperature * Log(-Log(RandomUniform(key, scores.shape(), 0, 1, scores.options())));
    noisy.View({}, Vocabulary::kUnknownRow).CopyFrom(ScalarLike(noisy, -HUGE_VAL));
    return ArgMax(noisy, 1);
  }

  const TokenKind kind_;
  const int64_t window_;
  std::vector<int64_t> counts_;
};

}  // namespace

std::unique_ptr<BuiltInModel> MakeLstmLm(Settings& settings, bool trained) {
  return std::make_unique<LstmLm>(settings, trained);
}

}  // namespace lockstep
