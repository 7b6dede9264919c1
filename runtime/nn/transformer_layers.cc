#include "runtime/nn/transformer_layers.h"

#include <cmath>

#include "ops/attention/attention.h"
#include "ops/device/graph.h"
#include "ops/linalg/matmul.h"
#include "ops/norm/layer_norm.h"
#include "ops/ragged/device_lengths.h"
#include "ops/shape/shape_ops.h"
#include "ops/sparse/sparse.h"

namespace lockstep {
namespace {

template <typename Layer>
Ragged OnEachToken(const Layer& layer, const Ragged& x) {
  return MapTokens(x, [&](const Ragged& tokens) { return layer(tokens.values()); });
}

MultiheadOptions WithWholeHeads(const MultiheadOptions& options) {
  if (options.heads < 1 || options.width < 1 || options.width % options.heads != 0) {
    throw BadInput("MultiheadAttention: a width of ", options.width, " cannot be shared among ",
                   options.heads, " heads");
  }
  return options;
}

AttentionOptions AttentionOptionsOf(const MultiheadOptions& options, const Noise& noise) {
  return {
      .heads = options.heads, .causal = options.causal, .dropout = options.dropout, .noise = noise};
}

int64_t FeedForwardWidth(const TransformerLayerOptions& options) {
  return options.feed_forward != 0 ? options.feed_forward : 4 * options.width;
}

}  // namespace

LayerNorm::LayerNorm(const Module& module, int64_t width, double epsilon)
    : weight(module.Parameter("weight", Tensor::Full({width}, 1))),
      bias(module.Zeros("bias", {width})),
      epsilon(epsilon) {}

Tensor LayerNorm::operator()(const Tensor& x) const {
  return LayerNormalize(x, weight, bias, epsilon);
}

Ragged LayerNorm::operator()(const Ragged& x) const { return OnEachToken(*this, x); }

RmsNorm::RmsNorm(const Module& module, int64_t width, double epsilon)
    : weight(module.Parameter("weight", Tensor::Full({width}, 1))), epsilon(epsilon) {}

Tensor RmsNorm::operator()(const Tensor& x) const { return RmsNormalize(x, weight, epsilon); }

Ragged RmsNorm::operator()(const Ragged& x) const { return OnEachToken(*this, x); }

PositionEmbedding::PositionEmbedding(const Module& module, int64_t positions, int64_t width,
                                     double deviation)
    : weight(module.Normal("weight", {positions, width}, deviation)) {}

Ragged PositionEmbedding::operator()(const Ragged& x) const {
  return MapTokens(x, [&](const Ragged& tokens) {
    // A graph's bound on the steps is rounded up. There Lookup reports a position that is too late.
    if (const int64_t steps = tokens.on_device().bounds.steps;
        !IsCapturing() && steps > weight.size(0)) {
      throw BadInput("PositionEmbedding: a sequence has ", steps, " tokens, and the model has ",
                     weight.size(0), " positions");
    }
    return tokens.values() + Lookup(weight, TokenPositions(tokens).values());
  });
}

MultiheadAttention::MultiheadAttention(const Module& module, const MultiheadOptions& options)
    : options(WithWholeHeads(options)),
      // Xavier's uniform bound.
      in_proj_weight(module.Uniform("in_proj_weight", {3 * options.width, options.width},
                                    std::sqrt(1.5 / static_cast<double>(options.width)))),
      in_proj_bias(module.Zeros("in_proj_bias", {3 * options.width})),
      out_proj(module.Child("out_proj"), options.width, options.width) {}

Ragged MultiheadAttention::operator()(const Ragged& x, const Noise& noise) const {
  return MapTokens(x, [&](const Ragged& tokens) {
    const Ragged joined = tokens.With(Affine(tokens.values(), in_proj_weight, in_proj_bias));
    return out_proj(SelfAttention(joined, AttentionOptionsOf(options, noise)).values());
  });
}

Ragged MultiheadAttention::operator()(const Ragged& x, const Ragged& memory,
                                      const Noise& noise) const {
  const std::vector<Tensor> weights = Split(in_proj_weight, options.width);
  const std::vector<Tensor> biases = Split(in_proj_bias, options.width);
  const auto project = [&](const Ragged& from, int part) {
    return OnEachToken(
        [&](const Tensor& rows) { return Affine(rows, weights[part], biases[part]); }, from);
  };
  const Ragged queries = project(x, 0);
  const Ragged keys = project(memory, 1);
  return OnEachToken(
      out_proj, Attention(queries, keys, project(memory, 2), AttentionOptionsOf(options, noise)));
}

TransformerEncoderLayer::TransformerEncoderLayer(const Module& module,
                                                 const TransformerLayerOptions& options)
    : options(options),
      self_attn(module.Child("self_attn"),
                {options.width, options.heads, options.causal, options.dropout}),
      linear1(module.Child("linear1"), options.width, FeedForwardWidth(options)),
      linear2(module.Child("linear2"), FeedForwardWidth(options), options.width),
      norm1(module.Child("norm1"), options.width),
      norm2(module.Child("norm2"), options.width) {}

Ragged TransformerEncoderLayer::operator()(const Ragged& x, const Noise& noise) const {
  return MapTokens(x, [&](const Ragged& tokens) {
    const auto drop = [&](const Tensor& rows, std::string_view use) {
      return Dropout(tokens.With(rows), options.dropout, noise.Fork(use)).values();
    };
    const auto attend = [&](const Tensor& rows) {
      return drop(self_attn(tokens.With(rows), noise.Fork("weights")).values(), "attention");
    };
    const auto feed_forward = [&](const Tensor& rows) {
      return drop(linear2(drop(options.activation(linear1(rows)), "hidden")), "output");
    };
    const auto block = [&](const Tensor& rows, const LayerNorm& norm, const auto& branch) {
      return options.norm_first ? rows + branch(norm(rows)) : norm(rows + branch(rows));
    };
    return block(block(tokens.values(), norm1, attend), norm2, feed_forward);
  });
}

}  // namespace lockstep
