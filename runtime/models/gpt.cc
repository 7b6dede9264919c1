#include "runtime/models/gpt.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "ops/attention/attend.h"
#include "ops/control/recompute.h"
#include "ops/linalg/gemm.h"
#include "ops/linalg/matmul.h"
#include "ops/loss/loss.h"
#include "ops/norm/residual_branch.h"
#include "ops/shape/shape_ops.h"
#include "ops/sparse/sparse.h"
#include "runtime/models/transformer_parts.h"
#include "runtime/nn/transformer_layers.h"

namespace lockstep {
namespace internal {
namespace {

// Each of these layers adds to the residual stream, whose variance would grow with their number.
Projection MakeBranchEnd(const Module& module, int64_t inputs, const TransformerOptions& options) {
  return MakeProjection(module, inputs, options.width, /*is_transposed=*/true,
                        kTransformerDeviation / std::sqrt(2 * options.layers));
}

double GptEpsilon(const TransformerOptions& options) { return options.epsilon.value_or(1e-5); }

}  // namespace

struct GptLayer {
  GptLayer(const Module& module, const TransformerOptions& options, int64_t width, int64_t hidden)
      : options(options),
        attention_norm(module.Child("ln_1"), width, GptEpsilon(options)),
        joined(
            MakeProjection(module.Child("attn.c_attn"), width, 3 * width, /*is_transposed=*/true)),
        mix(MakeBranchEnd(module.Child("attn.c_proj"), width, options)),
        mlp_norm(module.Child("ln_2"), width, GptEpsilon(options)),
        up(MakeProjection(module.Child("mlp.c_fc"), width, hidden, /*is_transposed=*/true)),
        down(MakeBranchEnd(module.Child("mlp.c_proj"), hidden, options)) {}

  Ragged operator()(const Ragged& x, const Noise& noise) const {
    const AttentionOptions attention{.heads = options.heads,
                                     .causal = true,
                                     .dropout = options.attention_dropout.value_or(options.dropout),
                                     .noise = noise.Fork("weights")};
    return x.With(Apply(x.values(), {x, options.dropout, noise}, [&](const Tensor& rows) {
      return SelfAttention(x.With(rows), attention).values();
    }));
  }

  // The output for the tokens of one text from step `first`. Their keys and values join the earlier
  // ones in `cache` [positions, 2 x width].
  Tensor Continue(const Tensor& x, const Tensor& cache, int64_t first) const {
    return Apply(x, {}, [&](const Tensor& rows) {
      const int64_t count = rows.size(0);
      BlockOfRows(cache, first, count)
          .CopyFrom(Slice(rows, 1, options.width, rows.size(1)).Detach());
      return Attend(
          {Slice(rows, 1, 0, options.width), BlockOfRows(cache, 0, first + count)},
          {EqualLengths(1, count, x.device()), EqualLengths(1, first + count, x.device())},
          {.heads = options.heads, .causal = true});
    });
  }

  // `attend` maps the tokens' queries, keys and values, side by side, to attention's result.
  template <typename AttendRows>
  Tensor Apply(const Tensor& x, const LayerDropout& drop, const AttendRows& attend) const {
    const auto branch_off = [](const Tensor& stream, const LayerNorm& norm) {
      return NormalizeBranch(stream, norm.weight, norm.bias, norm.epsilon);
    };
    const ResidualBranch first = branch_off(x, attention_norm);
    const Tensor mixed = drop.AddBranch(first.residual, "attention", [&](const Tensor& plus) {
      return Project({attend(Project(first.normalized, joined))}, mix, plus);
    });
    const ResidualBranch second = branch_off(mixed, mlp_norm);
    return drop.AddBranch(second.residual, "output", [&](const Tensor& plus) {
      return FeedForward(second.normalized, up, down, options.has_exact_gelu.value_or(false), plus);
    });
  }

  TransformerOptions options;
  LayerNorm attention_norm;
  Projection joined, mix;
  LayerNorm mlp_norm;
  Projection up, down;
};

struct GptWeights {
  GptWeights(const Module& module, const TransformerOptions& options)
      : options(Checked("Gpt", options)),
        // The output layer gives every row a gradient, so this is no table.
        tokens(module.Normal("wte.weight", {options.vocabulary, options.width},
                             kTransformerDeviation)),
        positions(module.Child("wpe"), options.positions, options.width, kTransformerDeviation),
        norm(module.Child("ln_f"), options.width, GptEpsilon(options)) {
    for (int64_t i = 0; i < options.layers; ++i) {
      layers.emplace_back(module.Child(absl::StrCat("h.", i)), options, options.width,
                          options.feed_forward.value_or(4 * options.width));
    }
  }

  // The final state [1, width] of the last of `ids`, which are a text's tokens from step `first`.
  Tensor LastState(std::span<const int32_t> ids, const std::vector<Tensor>& caches,
                   int64_t first) const {
    const int64_t count = std::ssize(ids);
    const Tensor rows = Tensor::FromVector(std::vector(ids.begin(), ids.end())).To(tokens.device());
    Tensor x = Lookup(tokens, rows) + Slice(positions.weight, 0, first, first + count);
    for (size_t i = 0; i < layers.size(); ++i) x = layers[i].Continue(x, caches[i], first);
    return norm(Slice(x, 0, count - 1, count));
  }

  TransformerOptions options;
  Tensor tokens;
  PositionEmbedding positions;
  LayerNorm norm;
  std::vector<GptLayer> layers;
};

}  // namespace internal

Gpt::Gpt(const Module& module, const TransformerOptions& options)
    : weights_(std::make_shared<internal::GptWeights>(module.Child("transformer"), options)) {}

Ragged Gpt::operator()(const Ragged& ids, const Noise& noise) const {
  const internal::GptWeights& gpt = *weights_;
  const TransformerOptions& options = gpt.options;
  return MapTokens(ids.With(Lookup(gpt.tokens, ids.values())), [&](const Ragged& embedded) {
    Ragged x = Dropout(gpt.positions(embedded), options.embedding_dropout.value_or(options.dropout),
                       noise.Fork("embedding"));
    for (int64_t i = 0; i < options.layers; ++i) {
      x = options.recomputes ? Recompute(gpt.layers[i], x, noise.Fork(i))
                             : gpt.layers[i](x, noise.Fork(i));
    }
    return gpt.norm(x.values());
  });
}

Tensor Gpt::Logits(const Tensor& states) const { return Affine(states, weights_->tokens); }

Tensor Gpt::Losses(const Ragged& ids, const Tensor& labels, const Noise& noise) const {
  return LinearCrossEntropy((*this)(ids, noise).values(), weights_->tokens, {}, labels);
}

std::vector<int64_t> Gpt::Generate(const std::vector<int32_t>& prompt,
                                   const TokenSampling& sampling,
                                   std::optional<int64_t> end_token) const {
  if (prompt.empty()) throw BadInput("Generate: the prompt needs at least one token");
  const internal::GptWeights& gpt = *weights_;
  const int64_t room = gpt.options.positions;
  std::vector<Tensor> caches(gpt.layers.size());
  for (Tensor& cache : caches)
    cache = Tensor::Empty({room, 2 * gpt.options.width}, gpt.tokens.options());
  // The tokens that the model sees, of which the first `cached` are in the caches.
  std::vector<int32_t> context(prompt.end() - std::min(room, std::ssize(prompt)), prompt.end());
  int64_t cached = 0;
  std::vector<int64_t> drawn;
  while (std::ssize(drawn) < sampling.length) {
    if (std::ssize(context) > room) {
      context.erase(context.begin(), context.end() - (room + 1) / 2);
      cached = 0;
    }
    const Tensor state = gpt.LastState(std::span(context).subspan(cached), caches, cached);
    const int64_t token =
        DrawToken(Logits(state), sampling, std::ssize(drawn)).ToVector<int64_t>()[0];
    if (token == end_token) break;
    cached = std::ssize(context);
    context.push_back(static_cast<int32_t>(drawn.emplace_back(token)));
  }
  return drawn;
}

}  // namespace lockstep
