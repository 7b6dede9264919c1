// The built-in model `gpt`.

#include "runtime/models/gpt.h"

#include <span>
#include <vector>

#include "ops/shape/shape_ops.h"
#include "ops/sparse/sparse.h"
#include "runtime/job/built_in_model.h"
#include "runtime/job/plain_text_featurizer.h"
#include "runtime/job/transformer_keys.h"

namespace lockstep {
namespace {

// The defaults are those of Transformers' GPT2Config.
TransformerOptions ReadGptConfig(const Pretrained& config) {
  for (const char* key : {"tie_word_embeddings", "scale_attn_weights"}) config.Require(key, true);
  for (const char* key : {"scale_attn_by_inverse_layer_idx", "add_cross_attention"})
    config.Require(key, false);
  return {.vocabulary = config.Size("vocab_size").value_or(50257),
          .positions = config.Size("n_positions").value_or(1024),
          .layers = config.Size("n_layer").value_or(12),
          .width = config.Size("n_embd").value_or(768),
          .heads = config.Size("n_head").value_or(12),
          .feed_forward = config.Size("n_inner"),
          .epsilon = config.Fraction("layer_norm_epsilon"),
          .has_exact_gelu = config.NamesExactGelu("activation_function"),
          .dropout = config.Fraction("resid_pdrop").value_or(0.1),
          .attention_dropout = config.Fraction("attn_pdrop").value_or(0.1),
          .embedding_dropout = config.Fraction("embd_pdrop").value_or(0.1)};
}

nlohmann::json GptConfigChanges(const TransformerOptions& options) {
  return {{"architectures", {"GPT2LMHeadModel"}},
          {"resid_pdrop", options.dropout},
          {"attn_pdrop", options.attention_dropout.value_or(options.dropout)},
          {"embd_pdrop", options.embedding_dropout.value_or(options.dropout)}};
}

// Scores a block of tokens at a time, since each has a logit for the whole vocabulary.
ScoredLabels ScoreNextTokens(const Gpt& gpt, const Batch& batch) {
  constexpr int64_t kTokensAtOnce = 256;
  const std::vector<Tensor> states = Split(gpt(batch.sequences()).values(), kTokensAtOnce);
  const std::vector<Tensor> labels = Split(batch.labels, kTokensAtOnce);
  std::vector<Tensor> losses;
  std::vector<Tensor> choices;
  for (size_t i = 0; i < states.size(); ++i) {
    const ScoredLabels block = ScoredLabels::Of(gpt.Logits(states[i]), labels[i]);
    losses.push_back(block.losses);
    choices.push_back(block.choices);
  }
  return {Concatenate(losses), Concatenate(choices)};
}

// The logits of the token after each sequence. An empty one is taken to be `start` alone.
Tensor LogitsAfter(const Gpt& gpt, const Ragged& ids, int32_t start) {
  const Device device = ids.values().device();
  const Ragged with_start(
      Concatenate({ids.values(), Tensor::FromVector<int32_t>({start}).To(device)}),
      Concatenate({ids.lengths(), Tensor::FromVector<int64_t>({1})}));
  const std::span<const int64_t> starts = ids.starts();
  std::vector<int64_t> lasts(ids.size());
  for (size_t i = 0; i < lasts.size(); ++i)
    lasts[i] = starts[i + 1] > starts[i] ? starts[i + 1] - 1 : starts.back();
  return gpt.Logits(TakeRows(gpt(with_start).values(), Tensor::FromVector(lasts).To(device)));
}

// The token that an empty text goes on from: the pretrained model's, a line end, or the commonest.
int32_t StartToken(const Pretrained* pretrained, const PlainTextFeaturizer& text) {
  const std::optional<int64_t> own =
      pretrained != nullptr ? pretrained->Size("bos_token_id", 0) : std::nullopt;
  if (own.has_value() && *own < text.token_count()) return static_cast<int32_t>(*own);
  const std::vector<int32_t> line_end = text.Encode("\n");
  return line_end.empty() || line_end[0] == Vocabulary::kUnknownRow ? 1 : line_end[0];
}

BuiltInModel MakeGpt(Settings& settings, bool trained) {
  const auto pretrained = Pretrained::Read(settings, trained, "gpt2");
  const TransformerOptions given =
      pretrained ? ReadGptConfig(*pretrained)
                 : TransformerOptions{.positions = PlainTextFeaturizer::ReadWindow(settings, {})};
  const TransformerKeys keys(settings, trained, given, pretrained);
  TextLimits limits = pretrained ? pretrained->LimitsFor(given.vocabulary) : TextLimits();
  limits.most_tokens = given.positions;
  const auto text = std::make_shared<PlainTextFeaturizer>(settings, trained, limits);

  const auto make_network = [=](const Module& module, int64_t /*classes*/) -> Network {
    const Gpt gpt(module, keys.OptionsFor(text->token_count()));
    const int32_t start = StartToken(pretrained.get(), *text);
    const auto generate = [=](const GenerateOptions& options) {
      std::vector<int32_t> prompt = text->Encode(options.prompt);
      if (prompt.empty()) prompt = {start};
      TokenSampling sampling{options.length, options.temperature, options.seed};
      if (!pretrained) sampling.excluded_token = Vocabulary::kUnknownRow;
      return text->Continue(
          options.prompt,
          gpt.Generate(prompt, sampling,
                       pretrained ? pretrained->Size("eos_token_id", 0) : std::nullopt));
    };
    return {.losses =
                [=](const Batch& batch) {
                  return gpt.Losses(batch.sequences(), batch.labels, batch.noise);
                },
            .score = [=](const Batch& batch) { return ScoreNextTokens(gpt, batch); },
            .next_logits =
                [=](const Batch& batch) { return LogitsAfter(gpt, batch.sequences(), start); },
            .generate = generate};
  };
  const auto complete_options = [=](const World& world, const BuiltInModel& model,
                                    TrainOptions& options) {
    if (!pretrained) return;
    pretrained->WarnOfUnusedRows(world, limits);
    pretrained->StartFromWeights(model.network.module, "transformer.", {}, {}, options);
    options.model_files =
        pretrained->FilesToSave(GptConfigChanges(keys.options()), given.positions);
  };
  return {.featurizer = text,
          .make_network = make_network,
          .head = NextTokenHead(),
          .keys = keys.After({{"window", nullptr}}),
          .optimizer_defaults = keys.OptimizerDefaults(),
          .undecayed = {"*.bias", "*.ln_*.weight"},
          .complete_options = complete_options};
}

constexpr ModelKind::Template kGptTemplate = {
    .purpose =
        "A GPT language model. To fine-tune one, replace its tokens and sizes with pretrained = "
        "\"FOLDER\".",
    .data = PlainTextFeaturizer::kTemplate,
    .model = R"(tokens = "char"           # or word
window = 128              # tokens to a sample
layers = 4
width = 256
heads = 4
# dropout = 0.1)",
    .learning_rate = std::nullopt,
    .batch_size = 16};

}  // namespace

ModelKind GptKind() {
  return {.name = "gpt",
          .make = MakeGpt,
          .optimizer = OptimizerKind::kAdamW,
          .defaults = {.batch_size = 16, .epochs = 3},
          .job_template = kGptTemplate,
          .proposal = {.learning_rate = std::nullopt, .largest_batch = 16}};
}

}  // namespace lockstep
