// The kernels of tiled attention, which run between its batched matrix products.

#ifndef LOCKSTEP_OPS_ATTENTION_TILE_KERNELS_H_
#define LOCKSTEP_OPS_ATTENTION_TILE_KERNELS_H_

#include <cmath>
#include <cstdint>

#include "ops/attention/arguments.h"

namespace lockstep::kernels {

// Each sequence's queries are cut into tiles of `height`. In round r, a tile meets the `breadth`
// keys of its sequence from r * breadth. A tiled tensor is [tiles, heads, height or breadth, ...].
struct Tiling {
  // Where a row of a tiled tensor belongs. Its `step` may be past the sequence's end.
  struct Place {
    int64_t sequence;
    int64_t head;
    int64_t step;
    bool is_token;
  };

  LOCKSTEP_INLINE Place QueryAt(int64_t row) const {
    const int64_t tile = row / height / problem.heads;
    const int64_t sequence = sequence_of[tile];
    const int64_t step = (tile - tile_starts[sequence]) * height + row % height;
    return {sequence, row / height % problem.heads, step,
            sequence < problem.sequences && step < problem.QueriesOf(sequence)};
  }
  LOCKSTEP_INLINE Place KeyAt(int64_t row) const {
    const int64_t sequence = sequence_of[row / breadth / problem.heads];
    const int64_t step = round * breadth + row % breadth;
    return {sequence, row / breadth % problem.heads / problem.group(), step,
            sequence < problem.sequences && step < problem.KeysOf(sequence)};
  }
  // How many of this round's keys a query sees.
  LOCKSTEP_INLINE int64_t KeysSeenBy(Place query) const {
    if (!query.is_token) return 0;
    const int64_t seen = problem.KeysSeenBy(query.sequence, query.step) - round * breadth;
    return seen < 0 ? 0 : seen < breadth ? seen : breadth;
  }
  LOCKSTEP_INLINE int64_t query_rows() const { return tiles * problem.heads * height; }
  LOCKSTEP_INLINE int64_t key_rows() const { return tiles * problem.heads * breadth; }

  AttentionProblem problem;
  // Each sequence's first tile, and after them the number in use: [sequences + 1].
  int64_t* tile_starts;
  // Each tile's sequence, which is `sequences` for a tile that is not in use.
  int64_t* sequence_of;
  int64_t tiles;
  int64_t height;
  int64_t breadth;
  int64_t round;
};

// Writes each sequence's number of tiles to `tile_starts`, for a scan.
struct CountTiles {
  Tiling tiling;
};

struct AssignTiles {
  Tiling tiling;
};

enum class TileMove : uint8_t {
  // Both gather into a tiled tensor, with zeros past a sequence's end.
  kGatherQueries,
  kGatherKeys,
  kScatterQueries,
  // Writes to each of the round's keys the sum over all tiles and heads that met it.
  kSumIntoKeys
};

template <typename T>
struct MoveTiles {
  Tiling tiling;
  TileMove move;
  Heads<T> tokens;
  T* tiled;
};

// A softmax's denominator is exp(largest + log_sum). For large scores, adding the two would round
// the second away.
template <typename T>
struct Normalizer {
  LOCKSTEP_INLINE T LogWeightOf(T score) const { return (score - largest) - log_sum; }

  T largest;
  T log_sum;
};

// Takes a round's products of queries and keys into a running softmax. The products become their
// weights in the softmax so far, and `out` is rescaled to match.
template <typename T>
struct SoftmaxRound {
  Tiling tiling;
  T* scores;
  const Normalizer<T>* before;
  Normalizer<T>* after;
  T* out;
};

// Writes each query's sum of out * d_out, which is its weights' mean gradient, by those weights.
template <typename T>
struct MeanSlopes {
  const T* out;
  const T* d_out;
  T* mean_slopes;
  int64_t rows;
  int64_t width;
};

// Turns a round's products into weights, and the weights' gradient into that of the products.
template <typename T>
struct SoftmaxRoundGradient {
  Tiling tiling;
  T* scores;
  T* d_scores;
  const Normalizer<T>* normalizers;
  const T* mean_slopes;
};

}  // namespace lockstep::kernels

#ifdef LOCKSTEP_TARGET

#include "ops/primitives/kernel.h"

namespace lockstep::LOCKSTEP_TARGET {

using kernels::TileMove;
using kernels::Tiling;

void Run(Queue queue, const kernels::CountTiles& k) {
  const Tiling t = k.tiling;
  ParallelFor(queue, t.problem.sequences + 1, [=] LOCKSTEP_DEVICE(int64_t i) {
    t.tile_starts[i] =
        i < t.problem.sequences ? DivideRoundingUp(t.problem.QueriesOf(i), t.height) : 0;
  });
}

void Run(Queue queue, const kernels::AssignTiles& k) {
  const Tiling t = k.tiling;
  ParallelFor(queue, t.tiles, [=] LOCKSTEP_DEVICE(int64_t tile) {
    t.sequence_of[tile] = SegmentOf(t.tile_starts, t.problem.sequences, tile);
  });
}

template <typename T>
void SumIntoKeys(Queue queue, const kernels::MoveTiles<T>& k) {
  const Tiling t = k.tiling;
  const kernels::AttentionProblem p = t.problem;
  const auto sum = [=] LOCKSTEP_DEVICE(int64_t row, auto columns) {
    const int64_t sequence = row / t.breadth / p.key_heads;
    const int64_t key_head = row / t.breadth % p.key_heads;
    const int64_t step = t.round * t.breadth + row % t.breadth;
    if (step >= p.KeysOf(sequence)) return;
    auto total = columns.Splat(0);
    for (int64_t tile = t.tile_starts[sequence]; tile < t.tile_starts[sequence + 1]; ++tile) {
      for (int64_t head = key_head * p.group(); head < (key_head + 1) * p.group(); ++head) {
        total += columns.Load(k.tiled + ((tile * p.heads + head) * t.breadth + row % t.breadth) *
                                            p.head_width);
      }
    }
    columns.Store(
        k.tokens.data + (p.key_starts[sequence] + step) * k.tokens.pitch + key_head * p.head_width,
        total);
  };
  ForEachTile<T>(queue, p.sequences * p.key_heads * t.breadth, p.head_width, sum, /*cost=*/4);
}

template <typename T>
void Run(Queue queue, const kernels::MoveTiles<T>& k) {
  if (k.move == TileMove::kSumIntoKeys) return SumIntoKeys(queue, k);
  const Tiling t = k.tiling;
  const int64_t width = t.problem.head_width;
  const bool of_keys = k.move == TileMove::kGatherKeys;
  const auto move = [=] LOCKSTEP_DEVICE(int64_t row, auto columns) {
    const Tiling::Place at = of_keys ? t.KeyAt(row) : t.QueryAt(row);
    const int64_t start = (of_keys ? t.problem.key_starts : t.problem.query_starts)[at.sequence];
    const int64_t token = (start + at.step) * k.tokens.pitch + at.head * width;
    if (k.move != TileMove::kScatterQueries) {
      columns.Store(k.tiled + row * width,
                    at.is_token ? columns.Load(k.tokens.data + token) : columns.Splat(0));
    } else if (at.is_token) {
      columns.Store(k.tokens.data + token, columns.Load(k.tiled + row * width));
    }
  };
  ForEachWideTile<T>(queue, of_keys ? t.key_rows() : t.query_rows(), width, move);
}

// Dropout's factor on the weight of a query for one of the round's keys.
LOCKSTEP_INLINE double DropoutFactor(const Tiling& t, Tiling::Place query, int64_t key) {
  const kernels::AttentionProblem& p = t.problem;
  if (p.dropped_below == 0) return 1;
  return p.FactorOf(p.WordsFor(query.sequence, query.head, query.step, t.round * t.breadth + key)
                        .word[query.step % 4]);
}

template <typename T>
void Run(Queue queue, const kernels::SoftmaxRound<T>& k) {
  const Tiling t = k.tiling;
  const auto scale = static_cast<T>(t.problem.scale);
  const auto add_up = [=] LOCKSTEP_DEVICE(int64_t row, auto team) {
    const int64_t seen = t.KeysSeenBy(t.QueryAt(row));
    const kernels::Normalizer<T> before = k.before[row];
    const auto score = [&](auto tile) {
      return tile.Load(k.scores + row * t.breadth) * tile.Splat(scale);
    };
    const T largest =
        math::Max(before.largest, team.Reduce(seen, -INFINITY, math::Larger(), score));
    const T sum = team.Reduce(seen, 0, math::Plus(), [&](auto tile) {
      return math::Exp(score(tile) - tile.Splat(largest));
    });
    if (!team.is_leader()) return;
    const T earlier = math::Exp((before.largest - largest) + before.log_sum);
    k.after[row] = seen == 0 ? before : kernels::Normalizer<T>{largest, math::Log(sum + earlier)};
  };
  ForEachRow<T>(queue, t.query_rows(), t.breadth, add_up, /*cost=*/4);

  const auto weigh = [=] LOCKSTEP_DEVICE(int64_t i) {
    const Tiling::Place query = t.QueryAt(i / t.breadth);
    const int64_t key = i % t.breadth;
    k.scores[i] = key >= t.KeysSeenBy(query)
                      ? 0
                      : math::Exp(k.after[i / t.breadth].LogWeightOf(k.scores[i] * scale)) *
                            static_cast<T>(DropoutFactor(t, query, key));
  };
  const auto rescale = [=] LOCKSTEP_DEVICE(int64_t i) {
    const int64_t row = i / t.problem.head_width;
    if (t.KeysSeenBy(t.QueryAt(row)) == 0) return;
    const kernels::Normalizer<T> before = k.before[row];
    k.out[i] *= math::Exp(k.after[row].LogWeightOf(before.largest) + before.log_sum);
  };
  ParallelForAll(queue, Loop{t.query_rows() * t.breadth, weigh},
                 Loop{t.query_rows() * t.problem.head_width, rescale});
}

template <typename T>
void Run(Queue queue, const kernels::MeanSlopes<T>& k) {
  ForEachRow<T>(queue, k.rows, k.width, [=] LOCKSTEP_DEVICE(int64_t row, auto team) {
    const T sum = team.Reduce(k.width, 0, math::Plus(), [&](auto tile) {
      return tile.Load(k.out + row * k.width) * tile.Load(k.d_out + row * k.width);
    });
    if (team.is_leader()) k.mean_slopes[row] = sum;
  });
}

template <typename T>
void Run(Queue queue, const kernels::SoftmaxRoundGradient<T>& k) {
  const Tiling t = k.tiling;
  const auto scale = static_cast<T>(t.problem.scale);
  const auto differentiate = [=] LOCKSTEP_DEVICE(int64_t i) {
    const int64_t row = i / t.breadth;
    const Tiling::Place query = t.QueryAt(row);
    if (i % t.breadth >= t.KeysSeenBy(query)) {
      k.scores[i] = k.d_scores[i] = 0;
      return;
    }
    const T weight = math::Exp(k.normalizers[row].LogWeightOf(k.scores[i] * scale));
    const auto factor = static_cast<T>(DropoutFactor(t, query, i % t.breadth));
    k.d_scores[i] = weight * (factor * k.d_scores[i] - k.mean_slopes[row]) * scale;
    k.scores[i] = weight * factor;
  };
  ParallelFor(queue, t.query_rows() * t.breadth, differentiate, /*cost=*/20);
}

LOCKSTEP_EXPORT(kernels::CountTiles);
LOCKSTEP_EXPORT(kernels::AssignTiles);
LOCKSTEP_EXPORT_FLOATING(kernels::MoveTiles);
LOCKSTEP_EXPORT_FLOATING(kernels::SoftmaxRound);
LOCKSTEP_EXPORT_FLOATING(kernels::MeanSlopes);
LOCKSTEP_EXPORT_FLOATING(kernels::SoftmaxRoundGradient);

}  // namespace lockstep::LOCKSTEP_TARGET

#endif  // LOCKSTEP_TARGET
#endif  // LOCKSTEP_OPS_ATTENTION_TILE_KERNELS_H_
