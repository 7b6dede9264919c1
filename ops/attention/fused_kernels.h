// Attention in float32 on a CPU. Scores are kept with a row for each key and a SIMD lane for each
// query, so that a softmax needs no sum across lanes.

#ifndef LOCKSTEP_OPS_ATTENTION_FUSED_KERNELS_H_
#define LOCKSTEP_OPS_ATTENTION_FUSED_KERNELS_H_

#include <cstdint>

#include "ops/attention/arguments.h"

namespace lockstep::kernels {

struct FusedAttention {
  AttentionProblem problem;
  Heads<float> queries;
  Heads<float> keys;
  Heads<float> values;
  Heads<float> out;
  // The logarithm of each softmax's denominator: [heads, query_rows].
  float* log_sums;
  int64_t query_rows;
};

struct FusedAttentionGradient {
  FusedAttention forward;
  Heads<float> d_out;
  Heads<float> d_queries;
  Heads<float> d_keys;
  Heads<float> d_values;
};

}  // namespace lockstep::kernels

#if defined(LOCKSTEP_TARGET) && !defined(__CUDACC__)

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "ops/attention/highway_product.h"
#include "ops/primitives/kernel.h"

namespace lockstep::LOCKSTEP_TARGET {

constexpr int64_t kBlockQueries = 32;
// A block's keys and values fit the first-level cache.
constexpr int64_t kBlockKeys = 96;
constexpr int64_t kRowsAhead = 6;

// A type of this instruction set's own, so that the linker shares no vector's code with another's.
struct alignas(64) CacheLine {
  float values[16];
};

// One thread's work on one head of keys of one sequence, and on that head's queries.
class HeadWorker {
 public:
  HeadWorker(const kernels::FusedAttention& k, int64_t most_keys, bool is_backward)
      : k_(k),
        p_(k.problem),
        pitch_(DivideRoundingUp(p_.head_width, 16) * 16),
        memory_((most_keys * (is_backward ? 4 * pitch_ : 2 * pitch_ + kBlockQueries) +
                 kBlockQueries * (5 * pitch_ + 3 * kBlockKeys + 2)) /
                16) {
    float* next = memory_.front().values;
    const auto take = [&](int64_t count) { return (next += count) - count; };
    for (float** rows : {&keys_, &values_}) *rows = take(most_keys * pitch_);
    for (float** rows : {&d_keys_, &d_values_}) *rows = take(is_backward ? most_keys * pitch_ : 0);
    for (float** rows : {&queries_, &query_columns_, &d_out_, &d_out_columns_, &sums_})
      *rows = take(kBlockQueries * pitch_);
    for (float** lanes : {&log_sums_, &mean_slopes_}) *lanes = take(kBlockQueries);
    for (float** block : {&d_scores_, &factors_}) *block = take(kBlockKeys * kBlockQueries);
    scores_ = next;
  }

  [[gnu::flatten]] void Forward(int64_t sequence, int64_t key_head) {
    Begin(sequence, key_head);
    ForEachBlock(key_head, [&] {
      LoadBlock(k_.queries, static_cast<float>(p_.scale), queries_, query_columns_);
      Score(0, seen_);
      float totals[kBlockQueries];
      Exponentiate(totals);
      std::fill_n(sums_, count_ * pitch_, 0.0F);
      for (int64_t first = 0; first < seen_; first += kBlockKeys) {
        const int64_t keys = std::min(kBlockKeys, seen_ - first);
        float* const weights = scores_ + first * kBlockQueries;
        if (DrawFactors(first, keys)) {
          ForEachPack(keys, [&](int64_t at, PackTile tile) {
            tile.Store(weights + at, tile.Load(weights + at) * tile.Load(factors_ + at));
          });
        }
        AddToQueries(weights, values_ + first * pitch_, keys);
      }
      for (int64_t i = 0; i < count_; ++i) {
        const bool sees_none = totals[i] == 0;
        *LogSumAt(i) = sees_none ? 0 : log_sums_[i] + std::log(totals[i]);
        CopyRow(RowOf(k_.out, i), sums_ + i * pitch_, sees_none ? 0 : 1 / totals[i]);
      }
    });
  }

  [[gnu::flatten]] void Backward(const kernels::FusedAttentionGradient& g, int64_t sequence,
                                 int64_t key_head) {
    Begin(sequence, key_head);
    const int64_t all_keys = p_.KeysOf(sequence);
    for (float* sums : {d_keys_, d_values_}) std::fill_n(sums, all_keys * pitch_, 0.0F);
    ForEachBlock(key_head, [&] {
      for (int64_t i = 0; i < count_; ++i) PrefetchRow(RowOf(k_.out, i));
      LoadBlock(k_.queries, static_cast<float>(p_.scale), queries_, query_columns_);
      LoadBlock(g.d_out, 1, d_out_, d_out_columns_);
      const Team<float> team{kWarpLanes};
      for (int64_t i = 0; i < count_; ++i) {
        log_sums_[i] = *LogSumAt(i);
        mean_slopes_[i] = team.Reduce(p_.head_width, 0, math::Plus(), [&](PackTile tile) {
          return tile.Load(d_out_ + i * pitch_) * tile.Load(RowOf(k_.out, i));
        });
      }
      std::fill_n(sums_, count_ * pitch_, 0.0F);
      for (int64_t first = 0; first < seen_; first += kBlockKeys)
        BackwardThroughKeys(first, std::min(kBlockKeys, seen_ - first));
      for (int64_t i = 0; i < count_; ++i)
        CopyRow(RowOf(g.d_queries, i), sums_ + i * pitch_, static_cast<float>(p_.scale));
    });
    for (int64_t key = 0; key < all_keys; ++key) {
      CopyRow(KeyRowOf(g.d_keys, key_head, key), d_keys_ + key * pitch_, 1);
      CopyRow(KeyRowOf(g.d_values, key_head, key), d_values_ + key * pitch_, 1);
    }
  }

 private:
  float* RowOf(kernels::Heads<float> of, int64_t query) const {
    return of.data + (p_.query_starts[sequence_] + first_ + query) * of.pitch +
           head_ * p_.head_width;
  }
  float* KeyRowOf(kernels::Heads<float> of, int64_t key_head, int64_t key) const {
    return of.data + (p_.key_starts[sequence_] + key) * of.pitch + key_head * p_.head_width;
  }
  float* LogSumAt(int64_t query) const {
    return k_.log_sums + head_ * k_.query_rows + p_.query_starts[sequence_] + first_ + query;
  }

  void PrefetchRow(const float* row) const {
    for (int64_t column = 0; column < p_.head_width; column += 16) Prefetch(row + column);
  }

  void CopyRow(float* to, const float* from, float factor) const {
    Team<float>{}.ForEach(p_.head_width, [&](PackTile tile) {
      tile.Store(to, tile.Load(from) * PackTile::Splat(factor));
    });
  }

  // Calls visit(offset of a row, tile) for the lanes in use of `keys` rows of scores.
  template <typename Visit>
  LOCKSTEP_INLINE void ForEachPack(int64_t keys, const Visit& visit) const {
    for (int64_t key = 0; key < keys; ++key) {
      for (int64_t lane = 0; lane < lanes_; lane += Pack::kLanes)
        visit(key * kBlockQueries, PackTile{lane, Pack::kLanes});
    }
  }

  // Copies the keys and values, since rows that are far apart would share few sets of the cache.
  void Begin(int64_t sequence, int64_t key_head) {
    sequence_ = sequence;
    for (int64_t key = 0, count = p_.KeysOf(sequence); key < count; ++key) {
      if (key + kRowsAhead < count) {
        PrefetchRow(KeyRowOf(k_.keys, key_head, key + kRowsAhead));
        PrefetchRow(KeyRowOf(k_.values, key_head, key + kRowsAhead));
      }
      CopyRow(keys_ + key * pitch_, KeyRowOf(k_.keys, key_head, key), 1);
      CopyRow(values_ + key * pitch_, KeyRowOf(k_.values, key_head, key), 1);
    }
  }

  template <typename Visit>
  void ForEachBlock(int64_t key_head, const Visit& visit) {
    const int64_t queries = p_.QueriesOf(sequence_);
    for (head_ = key_head * p_.group(); head_ < (key_head + 1) * p_.group(); ++head_) {
      for (first_ = 0; first_ < queries; first_ += kBlockQueries) {
        count_ = std::min(kBlockQueries, queries - first_);
        lanes_ = DivideRoundingUp(count_, Pack::kLanes) * Pack::kLanes;
        seen_ = std::max<int64_t>(p_.KeysSeenBy(sequence_, first_ + count_ - 1), 0);
        visit();
      }
    }
  }

  // Copies the block's rows of `from`, times `factor`, both as rows and as columns.
  void LoadBlock(kernels::Heads<float> from, float factor, float* rows, float* columns) const {
    for (int64_t i = 0; i < count_; ++i) PrefetchRow(RowOf(from, i));
    for (int64_t i = 0; i < count_; ++i) CopyRow(rows + i * pitch_, RowOf(from, i), factor);
    std::fill(rows + count_ * pitch_, rows + lanes_ * pitch_, 0.0F);
    for (int64_t i = 0; i < lanes_; i += 4) {
      for (int64_t column = 0; column < p_.head_width; column += 4)
        TransposeFour(rows + i * pitch_ + column, pitch_, columns + column * kBlockQueries + i,
                      kBlockQueries);
    }
  }

  // Writes the scores of `keys` keys from `first`, with -infinity where a query does not see one.
  void Score(int64_t first, int64_t keys) const {
    MultiplyByColumns(keys_ + first * pitch_, query_columns_, scores_, keys);
    const int64_t seen_by_all = p_.KeysSeenBy(sequence_, first_);
    for (int64_t key = std::max(first, seen_by_all); key < first + keys; ++key) {
      std::fill_n(scores_ + (key - first) * kBlockQueries, key + 1 - seen_by_all,
                  -std::numeric_limits<float>::infinity());
    }
  }

  // Replaces each score by exp(score - the query's largest). The largest are left in log_sums_.
  void Exponentiate(float* totals) const {
    for (int64_t lane = 0; lane < lanes_; lane += Pack::kLanes) {
      const PackTile tile{lane, Pack::kLanes};
      float* const end = scores_ + seen_ * kBlockQueries;
      Pack largest = std::numeric_limits<float>::lowest();
      for (const float* row = scores_; row < end; row += kBlockQueries)
        largest = Pack::Select(tile.Load(row) > largest, tile.Load(row), largest);
      Pack total = 0;
      for (float* row = scores_; row < end; row += kBlockQueries) {
        const Pack weight = math::Exp(tile.Load(row) - largest);
        tile.Store(row, weight);
        total += weight;
      }
      tile.Store(log_sums_, largest);
      tile.Store(totals, total);
    }
  }

  // Writes dropout's factors for `keys` keys from `first`, and returns whether there is dropout.
  bool DrawFactors(int64_t first, int64_t keys) const {
    if (p_.dropped_below == 0) return false;
    for (int64_t key = 0; key < keys; ++key) {
      for (int64_t query = 0; query < count_; query += 4) {
        const RandomWords words = p_.WordsFor(sequence_, head_, first_ + query, first + key);
        for (int i = 0; i < 4; ++i)
          factors_[key * kBlockQueries + query + i] =
              static_cast<float>(p_.FactorOf(words.word[i]));
      }
    }
    return true;
  }

  void BackwardThroughKeys(int64_t first, int64_t keys) const {
    Score(first, keys);
    MultiplyByColumns(values_ + first * pitch_, d_out_columns_, d_scores_, keys);
    const bool drops = DrawFactors(first, keys);
    ForEachPack(keys, [&](int64_t at, PackTile tile) {
      const Pack weight = math::Exp(tile.Load(scores_ + at) - tile.Load(log_sums_));
      const Pack factor = drops ? tile.Load(factors_ + at) : Pack(1);
      tile.Store(d_scores_ + at,
                 weight * (factor * tile.Load(d_scores_ + at) - tile.Load(mean_slopes_)));
      tile.Store(scores_ + at, weight * factor);
    });
    AddToKeys(scores_, d_out_, d_values_ + first * pitch_, keys);
    AddToKeys(d_scores_, queries_, d_keys_ + first * pitch_, keys);
    AddToQueries(d_scores_, keys_ + first * pitch_, keys);
  }

  // scores[keys, queries] = rows[keys, width] columns[width, queries]
  void MultiplyByColumns(const float* rows, const float* columns, float* scores,
                         int64_t keys) const {
    Multiply({rows, pitch_, 1, columns, kBlockQueries, scores, kBlockQueries, keys, lanes_,
              p_.head_width, /*adds=*/false});
  }
  // sums[keys, width] += scores[keys, queries] rows[queries, width]
  void AddToKeys(const float* scores, const float* rows, float* sums, int64_t keys) const {
    Multiply({scores, kBlockQueries, 1, rows, pitch_, sums, pitch_, keys, pitch_, count_,
              /*adds=*/true});
  }
  // sums_[queries, width] += scores'[queries, keys] rows[keys, width]
  void AddToQueries(const float* scores, const float* rows, int64_t keys) const {
    Multiply({scores, 1, kBlockQueries, rows, pitch_, sums_, pitch_, count_, pitch_, keys,
              /*adds=*/true});
  }

  const kernels::FusedAttention k_;
  const kernels::AttentionProblem p_;
  // The head's width, rounded up to whole cache lines. The spare columns stay 0.
  const int64_t pitch_;
  std::vector<CacheLine> memory_;

  // The block: `count_` queries from step `first_`, in `lanes_` lanes, which see `seen_` keys.
  int64_t sequence_ = 0, head_ = 0, first_ = 0, count_ = 0, lanes_ = 0, seen_ = 0;

  // A row for each key of the sequence.
  float *keys_, *values_, *d_keys_, *d_values_;
  // A row, or a column, for each query of the block.
  float *queries_, *query_columns_, *d_out_, *d_out_columns_, *sums_;
  // A lane for each query. A query's mean slope is its weights' mean gradient, by those weights.
  float *log_sums_, *mean_slopes_;
  // A row for each key, and a lane for each query.
  float *d_scores_, *factors_, *scores_;
};

// Calls visit(worker, sequence, key head) for all of them. One thread takes all sums of each, so
// the bits do not depend on the threads.
template <typename Visit>
void ForEachKeyHead(const kernels::FusedAttention& k, bool is_backward, const Visit& visit) {
  const kernels::AttentionProblem& p = k.problem;
  int64_t most_keys = 0;
  int64_t pairs = 0;
  for (int64_t i = 0; i < p.sequences; ++i) {
    most_keys = std::max(most_keys, p.KeysOf(i));
    pairs += p.KeysOf(i) * (p.QueriesOf(i) + 1);
  }
  const int64_t parts = p.sequences * p.key_heads;
  const int threads = static_cast<int>(
      std::clamp<int64_t>(parts, 1, cpu::ThreadsFor(pairs * p.heads * p.head_width / 8)));
  // Workers allocate here, since no exception may leave a parallel region.
  std::vector<HeadWorker> workers;
  workers.reserve(threads);
  for (int i = 0; i < threads; ++i) workers.emplace_back(k, most_keys, is_backward);
#pragma omp parallel for schedule(dynamic) num_threads(threads)
  for (int64_t part = 0; part < parts; ++part)
    visit(workers[omp_get_thread_num()], part / p.key_heads, part % p.key_heads);
}

void Run(Queue /*queue*/, const kernels::FusedAttention& k) {
  ForEachKeyHead(k, /*is_backward=*/false, [](HeadWorker& worker, int64_t sequence, int64_t head) {
    worker.Forward(sequence, head);
  });
}

void Run(Queue /*queue*/, const kernels::FusedAttentionGradient& k) {
  ForEachKeyHead(k.forward, /*is_backward=*/true,
                 [&](HeadWorker& worker, int64_t sequence, int64_t head) {
                   worker.Backward(k, sequence, head);
                 });
}

LOCKSTEP_EXPORT(kernels::FusedAttention);
LOCKSTEP_EXPORT(kernels::FusedAttentionGradient);

}  // namespace lockstep::LOCKSTEP_TARGET

#endif  // LOCKSTEP_TARGET
#endif  // LOCKSTEP_OPS_ATTENTION_FUSED_KERNELS_H_
