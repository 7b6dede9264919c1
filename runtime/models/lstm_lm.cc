#include "runtime/models/lstm_lm.h"

#include <cmath>
#include <utility>

#include "nlohmann/json.hpp"
#include "ops/control/control_flow.h"
#include "ops/elementwise/elementwise.h"
#include "ops/loss/loss.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/shape_ops.h"
#include "runtime/data/line_reader.h"
#include "runtime/models/text_model.h"

namespace lockstep {
namespace {

constexpr int64_t kLongestWindow = 1 << 20;

class LstmLm final : public TextModel {
 public:
  LstmLm(Settings& settings, bool trained)
      : TextModel(settings, trained, /*bidirectional=*/false),
        kind_(
            static_cast<TokenKind>(settings.Choice("model.tokens", {"char", "word"}).value_or(0))),
        window_(settings.Integer("model.window", 1, kLongestWindow).value_or(128)) {
    settings.Choice("data.format", {"text"});
  }

  DataSplit ReadTrainingData(const Files& files, double valid_fraction,
                             RandomKey /*key*/) override {
    const Tensor ids =
        ReadText(files, [&](const std::string& token) { return vocabulary_.FindOrAdd(token); });
    const int64_t held_out = std::llround(valid_fraction * static_cast<double>(ids.size(0)));
    const int64_t kept = ids.size(0) - held_out;
    if (valid_fraction > 0 && std::min(kept, held_out) < 2) {
      throw BadInput(NamesOf(files), ": a valid_fraction of ", valid_fraction,
                     " leaves fewer than two of the ", ids.size(0), " tokens for ",
                     kept < 2 ? "training" : "validation");
    }
    const Tensor train = ids.View({kept});
    counts_ = SettleVocabulary(TensorDataset(train, {}), ids);
    return {Windows(train), held_out > 0 ? Windows(ids.View({held_out}, kept)) : nullptr};
  }

  std::shared_ptr<const Dataset> ReadData(const World& /*world*/, const Files& files,
                                          bool with_labels) const override {
    if (with_labels)
      return Windows(
          ReadText(files, [&](const std::string& token) { return vocabulary_.Find(token); }));
    std::vector<std::string> prompts;
    ForEachLine(files, [&](std::string_view line) { prompts.emplace_back(line); });
    if (prompts.empty()) throw BadInput(NamesOf(files), ": there are no lines");
    return std::make_shared<SequenceDataset>(AsIds(prompts), Tensor());
  }

  // The output starts at the tokens' frequencies. Otherwise the first steps learn those by
  // saturating
  // the cells, and training takes epochs to recover.
  void Build(const Module& module) override {
    TextModel::Build(module);
    if (counts_.empty()) return;
    const Tensor counts = Cast(Tensor::FromVector(counts_), DType::kFloat32) + 1;
    output_bias().CopyFrom(Log(counts / Sum(counts)));
  }

  Tensor Losses(const Batch& batch) const override {
    return CrossEntropy(Logits(batch), batch.labels);
  }

  Metrics Evaluate(const World& world, const Dataset& data) const override {
    Metrics metrics = ClassMetrics(world, data, [&](const Batch& batch) { return Logits(batch); });
    metrics.values["perplexity"] = std::exp(metrics.values.at("loss"));
    return metrics;
  }

  void PrintPredictions(const World& world, const Dataset& data) const override {
    PrintLikeliest(
        world, data,
        [&](const Batch& batch) { return Output(TopState(Encode(batch.sequences(), {}).last)); },
        vocabulary_.tokens());
  }

  std::string Generate(const GenerateOptions& options) const override {
    RequireUtf8(options.prompt);
    const Ragged prompt = AsIds({options.prompt});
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

  static void ForEachLine(const Files& files, const std::function<void(std::string_view)>& visit) {
    for (const std::filesystem::path& file : files) {
      LineReader reader(file);
      while (const std::optional<std::string_view> line = NextUtf8Line(reader)) visit(*line);
    }
  }

  Tensor ReadText(const Files& files,
                  const std::function<int32_t(const std::string&)>& number) const {
    std::vector<int32_t> ids;
    ForEachLine(files, [&](std::string_view line) {
      ForEachToken(kind_, absl::StrCat(line, "\n"),
                   [&](const std::string& token) { ids.push_back(number(token)); });
    });
    if (ids.size() < 2)
      throw BadInput(NamesOf(files), ": a language model needs at least two tokens");
    return Tensor::FromVector(std::move(ids));
  }

  Ragged AsIds(const std::vector<std::string>& texts) const {
    std::vector<int32_t> ids;
    std::vector<int64_t> lengths;
    for (const std::string& text : texts) {
      const int64_t start = std::ssize(ids);
      ForEachToken(kind_, text,
                   [&](const std::string& token) { ids.push_back(vocabulary_.Find(token)); });
      lengths.push_back(std::ssize(ids) - start);
    }
    return {Tensor::FromVector(std::move(ids)), Tensor::FromVector(std::move(lengths))};
  }

  // Every token but the first is the label of the one before it, in exactly one window.
  std::shared_ptr<const Dataset> Windows(const Tensor& ids) const {
    const int64_t pairs = ids.size(0) - 1;
    std::vector<int64_t> lengths(pairs / window_, window_);
    if (pairs % window_ > 0) lengths.push_back(pairs % window_);
    const Ragged inputs(ids.View({pairs}), Tensor::FromVector(std::move(lengths)));
    return std::make_shared<SequenceDataset>(inputs, inputs.With(ids.View({pairs}, 1)));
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
