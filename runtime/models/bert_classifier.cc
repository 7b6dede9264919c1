#include "runtime/models/bert_classifier.h"

#include <vector>

#include "ops/attention/attend.h"
#include "ops/control/recompute.h"
#include "ops/ragged/spare_rows.h"
#include "ops/shape/shape_ops.h"
#include "runtime/models/transformer_parts.h"
#include "runtime/nn/transformer_layers.h"

namespace lockstep {
namespace internal {
namespace {

// One layer whose outputs are those of `parts` side by side, so that one product computes them all.
Projection SideBySide(const std::vector<Projection>& parts) {
  std::vector<Tensor> weights;
  std::vector<Tensor> biases;
  for (const Projection& part : parts) {
    weights.push_back(part.weight);
    biases.push_back(part.bias);
  }
  return {Concatenate(weights), Concatenate(biases)};
}

double BertEpsilon(const TransformerOptions& options) { return options.epsilon.value_or(1e-12); }

}  // namespace

struct BertLayer {
  BertLayer(const Module& module, const TransformerOptions& options, int64_t width, int64_t hidden)
      : options(options),
        query(MakeProjection(module.Child("attention.self.query"), width, width)),
        key(MakeProjection(module.Child("attention.self.key"), width, width)),
        value(MakeProjection(module.Child("attention.self.value"), width, width)),
        mix(MakeProjection(module.Child("attention.output.dense"), width, width)),
        attention_norm(module.Child("attention.output.LayerNorm"), width, BertEpsilon(options)),
        up(MakeProjection(module.Child("intermediate.dense"), width, hidden)),
        down(MakeProjection(module.Child("output.dense"), hidden, width)),
        output_norm(module.Child("output.LayerNorm"), width, BertEpsilon(options)) {}

  // The output for every token.
  Ragged operator()(const Ragged& x, const Noise& noise) const {
    const Ragged joined = x.With(Project({x.values()}, SideBySide({query, key, value})));
    const Tensor attended = SelfAttention(joined, AttentionWith(noise)).values();
    return x.With(AfterAttention(x.values(), attended, {x, options.dropout, noise}));
  }

  // The output for the first token of each sequence, for which the others are only keys and values.
  Tensor FirstOutputs(const Ragged& x, const Noise& noise) const {
    const Tensor firsts = FirstOverTime(x);
    const Tensor attended =
        Attend({Project({firsts}, query), Project({x.values()}, SideBySide({key, value}))},
               {EqualLengths(x.size(), 1, firsts.device()), x.on_device()}, AttentionWith(noise));
    return AfterAttention(firsts, attended, {std::nullopt, options.dropout, noise});
  }

  AttentionOptions AttentionWith(const Noise& noise) const {
    return {.heads = options.heads,
            .dropout = options.attention_dropout.value_or(options.dropout),
            .noise = noise.Fork("weights")};
  }

  Tensor AfterAttention(const Tensor& x, const Tensor& attended, const LayerDropout& drop) const {
    const Tensor mixed = attention_norm(drop.AddBranch(
        x, "attention", [&](const Tensor& plus) { return Project({attended}, mix, plus); }));
    return output_norm(drop.AddBranch(mixed, "output", [&](const Tensor& plus) {
      return FeedForward({mixed}, up, down, options.has_exact_gelu.value_or(true), plus);
    }));
  }

  TransformerOptions options;
  Projection query, key, value, mix;
  LayerNorm attention_norm;
  Projection up, down;
  LayerNorm output_norm;
};

struct BertWeights {
  BertWeights(const Module& module, const TransformerOptions& options, int64_t classes)
      : options(Checked("BertClassifier", options)),
        words(module.Child("bert.embeddings.word_embeddings"), options.vocabulary, options.width,
              EmbeddingOptions{.features = {"inputs"}, .deviation = kTransformerDeviation}),
        positions(module.Child("bert.embeddings.position_embeddings"), options.positions,
                  options.width, kTransformerDeviation),
        types(module.Normal("bert.embeddings.token_type_embeddings.weight",
                            {options.token_types, options.width}, kTransformerDeviation)),
        norm(module.Child("bert.embeddings.LayerNorm"), options.width, BertEpsilon(options)) {
    for (int64_t i = 0; i < options.layers; ++i) {
      layers.emplace_back(module.Child(absl::StrCat("bert.encoder.layer.", i)), options,
                          options.width, options.feed_forward.value_or(4 * options.width));
    }
    pooler = MakeProjection(module.Child("bert.pooler.dense"), options.width, options.width);
    classifier = MakeProjection(module.Child("classifier"), options.width, classes);
  }

  Ragged Embed(const Ragged& ids, const Noise& noise) const {
    const Ragged placed = positions(WithSpareRows(ids.With(words(ids.values()))));
    return Dropout(placed.With(norm(placed.values() + Slice(types, 0, 0, 1))),
                   options.embedding_dropout.value_or(options.dropout), noise.Fork("embedding"));
  }

  TransformerOptions options;
  Embedding words;
  PositionEmbedding positions;
  Tensor types;
  LayerNorm norm;
  std::vector<BertLayer> layers;
  Projection pooler, classifier;
};

}  // namespace internal

BertClassifier::BertClassifier(const Module& module, const TransformerOptions& options,
                               int64_t classes)
    : weights_(std::make_shared<internal::BertWeights>(module, options, classes)) {}

Tensor BertClassifier::operator()(const Ragged& ids, const Noise& noise) const {
  const internal::BertWeights& bert = *weights_;
  const TransformerOptions& options = bert.options;
  Ragged x = bert.Embed(ids, noise);
  for (int64_t i = 0; i + 1 < options.layers; ++i) {
    x = options.recomputes ? Recompute(bert.layers[i], x, noise.Fork(i))
                           : bert.layers[i](x, noise.Fork(i));
  }
  const Tensor firsts = bert.layers.back().FirstOutputs(x, noise.Fork(options.layers - 1));
  const Tensor pooled =
      Dropout(Tanh(Project(internal::Activation{firsts}, bert.pooler)),
              options.classifier_dropout.value_or(options.dropout), noise.Fork("pooled"));
  return Project(internal::Activation{pooled}, bert.classifier);
}

}  // namespace lockstep
