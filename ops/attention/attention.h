// Scaled dot-product attention. It works in blocks and computes the scores again in backward, so
// its memory follows the number of tokens, and not their square.

#ifndef LOCKSTEP_OPS_ATTENTION_ATTENTION_H_
#define LOCKSTEP_OPS_ATTENTION_ATTENTION_H_

#include <cstdint>
#include <optional>

#include "ops/ragged/ragged.h"
#include "ops/random/random.h"
#include "ops/tensor/tensor.h"

namespace [[gnu::visibility("default")]] lockstep {

struct AttentionOptions {
  int64_t heads = 1;
  // The heads of the keys and of the values, which must divide `heads`. Each serves a group of
  // neighbouring query heads. By default there are as many as `heads`.
  std::optional<int64_t> key_heads;
  // Whether a query sees only the keys up to its own place. If a sequence has fewer queries than
  // keys, its queries are the last ones, as when earlier keys come from a cache.
  bool causal = false;
  // The factor on each product of a query and a key. By default it is 1 / sqrt(head width).
  std::optional<double> scale;
  // The dropout rate on the attention weights, for which `noise` has a position for each sequence.
  double dropout = 0;
  Noise noise;
};

// softmax(scale * queries keys') values, for each head of each sequence. A token's row holds its
// heads side by side: `queries` and the result have heads x head width columns, and `keys` and
// `values` key_heads x head width. A query that sees no key gives zeros.
Ragged Attention(const Ragged& queries, const Ragged& keys, const Ragged& values,
                 const AttentionOptions& options = {});
// Attention for dense batches [sequences, steps, columns].
Tensor Attention(const Tensor& queries, const Tensor& keys, const Tensor& values,
                 const AttentionOptions& options = {});

// Attention among the tokens of each sequence, where a row holds its query, key and value in turn,
// as one linear layer gives them.
Ragged SelfAttention(const Ragged& joined, const AttentionOptions& options = {});

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_ATTENTION_ATTENTION_H_
