// The layers of transformers, with the parameter names and layouts of their PyTorch counterparts.
// They take sequences with no padding, and CUDA graphs replay them on batches of any lengths.

#ifndef LOCKSTEP_RUNTIME_NN_TRANSFORMER_LAYERS_H_
#define LOCKSTEP_RUNTIME_NN_TRANSFORMER_LAYERS_H_

#include <cstdint>
#include <functional>

#include "ops/elementwise/elementwise.h"
#include "ops/ragged/ragged.h"
#include "runtime/nn/layers.h"

namespace [[gnu::visibility("default")]] lockstep {

// Normalizes the last axis of [..., width]. The weight starts at 1, and the bias at 0.
struct LayerNorm {
  LayerNorm(const Module& module, int64_t width, double epsilon = 1e-5);
  Tensor operator()(const Tensor& x) const;
  Ragged operator()(const Ragged& x) const;

  Tensor weight;
  Tensor bias;
  double epsilon;
};

// As nn.RMSNorm. The weight starts at 1.
struct RmsNorm {
  RmsNorm(const Module& module, int64_t width, double epsilon = 1e-6);
  Tensor operator()(const Tensor& x) const;
  Ragged operator()(const Ragged& x) const;

  Tensor weight;
  double epsilon;
};

// Learned positions: adds row i of its weight [positions, width] to token i of each sequence.
struct PositionEmbedding {
  PositionEmbedding(const Module& module, int64_t positions, int64_t width,
                    double deviation = 0.02);
  Ragged operator()(const Ragged& x) const;

  Tensor weight;
};

struct MultiheadOptions {
  int64_t width = 0;
  int64_t heads = 1;
  bool causal = false;
  // The dropout rate on the attention weights.
  double dropout = 0;
};

// As nn.MultiheadAttention, for sequences of [tokens, width].
struct MultiheadAttention {
  MultiheadAttention(const Module& module, const MultiheadOptions& options);
  // Self-attention.
  Ragged operator()(const Ragged& x, const Noise& noise = {}) const;
  // Cross-attention from each sequence of x to the same one of `memory`.
  Ragged operator()(const Ragged& x, const Ragged& memory, const Noise& noise = {}) const;

  MultiheadOptions options;
  Tensor in_proj_weight;
  Tensor in_proj_bias;
  Linear out_proj;
};

struct TransformerLayerOptions {
  int64_t width = 0;
  int64_t heads = 1;
  // The width of the hidden layer. 0 stands for four times `width`.
  int64_t feed_forward = 0;
  bool causal = false;
  // Whether each norm comes before its block, as in GPT, and not after it, as in BERT.
  bool norm_first = false;
  double dropout = 0;
  std::function<Tensor(const Tensor&)> activation = Relu;
};

// As nn.TransformerEncoderLayer: self-attention and a feed-forward block, each with a residual
// connection and a norm. Give each layer its own fork of the noise.
struct TransformerEncoderLayer {
  TransformerEncoderLayer(const Module& module, const TransformerLayerOptions& options);
  Ragged operator()(const Ragged& x, const Noise& noise = {}) const;

  TransformerLayerOptions options;
  MultiheadAttention self_attn;
  Linear linear1;
  Linear linear2;
  LayerNorm norm1;
  LayerNorm norm2;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_NN_TRANSFORMER_LAYERS_H_
