#ifndef LOCKSTEP_OPS_SPARSE_SPARSE_KERNELS_H_
#define LOCKSTEP_OPS_SPARSE_SPARSE_KERNELS_H_

#include <cstdint>

#include "ops/device/fault.h"
#include "ops/primitives/arguments.h"
#include "ops/primitives/groups.h"
#include "ops/primitives/shard_map.h"

namespace lockstep::kernels {

template <typename T>
struct Csr {
  const int64_t* offsets;
  Indices columns;
  const T* values;
  int64_t rows;
  int64_t capacity;
};

// The columns of a CSR matrix that hold anything. For each member i of group g, column
// `columns[g]` has `values[entries[i]]` in row `rows[i]`.
template <typename T>
struct CsrByColumn {
  Groups<T> groups;
  const int64_t* columns;
  const int64_t* entries;
  const int64_t* rows;
  const T* values;
  int64_t members;  // An upper bound, for prefetching.
};

// member_rows[i] = the row that holds entry members[i].
struct FindMemberRows {
  const int64_t* offsets;
  int64_t rows;
  const int64_t* members;
  Count entries;
  int64_t* member_rows;
};

template <typename T>
struct CsrTimes {
  Csr<T> x;
  const T* table;
  int64_t width;
  T* out;
};

// The rows of x' dy for the columns that x stores anything in, where x' is the transpose of x.
template <typename T>
struct CsrTransposeTimes {
  CsrByColumn<T> x;
  const T* dy;
  int64_t width;
  T* out;
};

// pooled = s = xV, and scores = xw + the sum over the factors of (s² - x²V²) / 2.
template <typename T>
struct Factorize {
  Csr<T> x;
  const T* linear;
  const T* factors;
  int64_t width;
  T* pooled;
  T* pairs;  // Scratch, like `pooled`.
  T* scores;
};

// The row-sparse gradients of Factorize's tables: x' d_scores, and x' through_s - V * (x²)'
// d_scores, where through_s = d_scores * pooled + d_pooled.
template <typename T>
struct FactorizeGradient {
  CsrByColumn<T> x;
  const T* factors;
  int64_t width;
  int64_t rows;
  const T* pooled;    // Null for zeros.
  const T* d_pooled;  // Null for zeros.
  const T* d_scores;
  T* through_s;  // Scratch, like `pooled`.
  T* d_linear;
  T* d_factors;
};

// out[entry] = row `rows[entry]` of a, dotted with row `columns[entry]` of b.
template <typename T>
struct SampledProduct {
  const int64_t* rows;
  Indices columns;
  int64_t entries;
  const T* a;
  const T* b;
  int64_t width;
  T* out;
};

// out[i] = table[ids[i]]. A bad id gives zeros and raises `fault`. Rows past the count are zeros.
template <typename T>
struct GatherRows {
  const T* table;
  int64_t limit;
  int64_t width;
  Indices ids;
  Count count;
  T* out;
  FaultReport fault;
};

// slots[i] = the position of the key of ids[i] among `keys`: see FetchedIds. An id that is not
// there raises `fault`, and gives slot 0.
struct FindSlots {
  Indices ids;
  Count count;
  ShardMap map;
  const int64_t* keys;
  const int64_t* key_count;
  int64_t* slots;
  FaultReport fault;
};

// The lengths of `count` chosen rows, and a 0 after them.
struct RowLengths {
  const int64_t* offsets;
  int64_t limit;
  Indices rows;
  int64_t count;
  int64_t* lengths;
  FaultReport fault;
};

// Copies the entries of chosen rows of a CSR matrix. `columns` has the index type of `from`.
template <typename T>
struct CopyCsrRows {
  Csr<T> from;
  Indices rows;
  int64_t count;
  const int64_t* offsets;
  void* columns;
  T* values;
};

}  // namespace lockstep::kernels

#ifdef LOCKSTEP_TARGET

#include "ops/primitives/group_sums.h"
#include "ops/primitives/kernel.h"

namespace lockstep::LOCKSTEP_TARGET {

constexpr int64_t kRandomReadCost = 32;

template <typename T>
int64_t EntriesPerRow(const kernels::Csr<T>& x) {
  return 1 + x.capacity / (x.rows + 1);
}

// Calls visit(value, column) for each entry of one row of x, and request(column) some entries
// before.
template <typename T, typename Request, typename Visit>
LOCKSTEP_DEVICE void ForEachEntry(const kernels::Csr<T>& x, int64_t row, const Request& request,
                                  const Visit& visit) {
  const int64_t entries = x.offsets[x.rows];
  const int64_t end = x.offsets[row + 1];
  for (int64_t i = x.offsets[row]; i < end; ++i) {
    LookAhead(i, entries, [&](int64_t later) { request(x.columns[later]); });
    visit(x.values[i], x.columns[i]);
  }
}

void Run(Queue queue, const kernels::FindMemberRows& k) {
  ParallelFor(queue, k.entries, [=] LOCKSTEP_DEVICE(int64_t i) {
    k.member_rows[i] = SegmentOf(k.offsets, k.rows, k.members[i]);
  });
}

template <typename T>
void Run(Queue queue, const kernels::CsrTimes<T>& k) {
  const auto pool_row = [=] LOCKSTEP_DEVICE(int64_t row, auto tile) {
    auto sum = tile.Splat(0);
    ForEachEntry(
        k.x, row, [&](int64_t id) { Prefetch(k.table + id * k.width + tile.column); },
        [&](T value, int64_t id) { sum += tile.Splat(value) * tile.Load(k.table + id * k.width); });
    tile.Store(k.out + row * k.width, sum);
  };
  ForEachWideTile<T>(queue, k.x.rows, k.width, pool_row, EntriesPerRow(k.x));
}

// Returns the value of member i, and prefetches that of a later one with its row of `by_row`. Both
// were written in this step, so they are in the cache, and one prefetch is enough.
template <typename T>
LOCKSTEP_DEVICE T ValueOfMember(const kernels::CsrByColumn<T>& x, int64_t i, const T* by_row,
                                int64_t width) {
  if (const int64_t later = i + 16; !kIsGpu && later < x.members) {
    Prefetch(x.values + x.entries[later]);
    Prefetch(by_row + x.rows[later] * width);
  }
  return x.values[x.entries[i]];
}

template <typename T>
struct TransposeTerms {
  kernels::CsrTransposeTimes<T> k;

  template <typename Sum, typename Tile>
  LOCKSTEP_DEVICE void Add(Sum& sum, int64_t i, Tile tile) const {
    sum.row += tile.Splat(ValueOfMember(k.x, i, k.dy + tile.column, k.width)) *
               tile.Load(k.dy + k.x.rows[i] * k.width);
  }
  template <typename Sum, typename Tile>
  LOCKSTEP_DEVICE void Store(const Sum& sum, int64_t group, Tile tile) const {
    tile.Store(k.out + group * k.width, sum.row);
  }
};

template <typename T>
void Run(Queue queue, const kernels::CsrTransposeTimes<T>& k) {
  SumByGroup(queue, k.x.groups, k.width, TransposeTerms<T>{k});
}

template <typename T>
void Run(Queue queue, const kernels::Factorize<T>& k) {
  const auto pool_row = [=] LOCKSTEP_DEVICE(int64_t row, auto tile) {
    auto pooled = tile.Splat(0);
    auto pairs = tile.Splat(0);
    T sum = 0;
    const auto request = [&](int64_t id) {
      Prefetch(k.factors + id * k.width + tile.column);
      Prefetch(k.linear + id);
    };
    // Each entry pairs with the sum of those before it, which avoids the cancellation in s² - x²V².
    ForEachEntry(k.x, row, request, [&](T value, int64_t id) {
      const auto term = tile.Splat(value) * tile.Load(k.factors + id * k.width);
      pairs += term * pooled;
      pooled += term;
      sum += value * k.linear[id];
    });
    tile.Store(k.pooled + row * k.width, pooled);
    tile.Store(k.pairs + row * k.width, pairs);
    if (tile.column == 0) k.scores[row] = sum;
  };
  ForEachWideTile<T>(queue, k.x.rows, k.width, pool_row, EntriesPerRow(k.x));
  ForEachRow<T>(queue, k.x.rows, k.width, [=] LOCKSTEP_DEVICE(int64_t row, auto team) {
    const T pairs = team.Reduce(k.width, 0, math::Plus(),
                                [&](auto tile) { return tile.Load(k.pairs + row * k.width); });
    if (team.is_leader()) k.scores[row] += pairs;
  });
}

// The sums are x' through_s, then (x²)' d_scores, and then x' d_scores.
template <typename T>
struct FactorizeTerms {
  kernels::FactorizeGradient<T> k;

  template <typename Sum, typename Tile>
  LOCKSTEP_DEVICE void Add(Sum& sum, int64_t i, Tile tile) const {
    const T value = ValueOfMember(k.x, i, k.through_s + tile.column, k.width);
    const T term = value * k.d_scores[k.x.rows[i]];
    sum.row += tile.Splat(value) * tile.Load(k.through_s + k.x.rows[i] * k.width);
    sum.first += value * term;
    sum.second += term;
  }
  template <typename Sum, typename Tile>
  LOCKSTEP_DEVICE void Store(const Sum& sum, int64_t group, Tile tile) const {
    // The forward pass has just read these rows, so they are in the cache.
    if (!kIsGpu && group + 16 < k.x.groups.count.get())
      Prefetch(k.factors + k.x.columns[group + 16] * k.width + tile.column);
    const auto factors = tile.Load(k.factors + k.x.columns[group] * k.width);
    tile.Store(k.d_factors + group * k.width, sum.row - factors * tile.Splat(sum.first));
    if (tile.column == 0) k.d_linear[group] = sum.second;
  }
};

template <typename T>
void Run(Queue queue, const kernels::FactorizeGradient<T>& k) {
  ForEachWideTile<T>(queue, k.rows, k.width, [=] LOCKSTEP_DEVICE(int64_t row, auto tile) {
    auto through_s = k.pooled == nullptr
                         ? tile.Splat(0)
                         : tile.Splat(k.d_scores[row]) * tile.Load(k.pooled + row * k.width);
    if (k.d_pooled != nullptr) through_s += tile.Load(k.d_pooled + row * k.width);
    tile.Store(k.through_s + row * k.width, through_s);
  });
  SumByGroup(queue, k.x.groups, k.width, FactorizeTerms<T>{k});
}

template <typename T>
void Run(Queue queue, const kernels::SampledProduct<T>& k) {
  const auto dot = [=] LOCKSTEP_DEVICE(int64_t entry) {
    const T* const a = k.a + k.rows[entry] * k.width;
    const T* const b = k.b + k.columns[entry] * k.width;
    // A fixed number of running sums vectorises, and has one order on every instruction set.
    constexpr int kSums = 16;
    T sums[kSums] = {};
    int64_t at = 0;
    for (; at + kSums <= k.width; at += kSums) {
      for (int i = 0; i < kSums; ++i) sums[i] += a[at + i] * b[at + i];
    }
    T total = 0;
    for (const T sum : sums) total += sum;
    for (; at < k.width; ++at) total += a[at] * b[at];
    k.out[entry] = total;
  };
  ParallelFor(queue, k.entries, dot, k.width);
}

template <typename T>
void Run(Queue queue, const kernels::GatherRows<T>& k) {
  ForEachWideTile<T>(
      queue, k.count.capacity, k.width,
      [=] LOCKSTEP_DEVICE(int64_t i, auto tile) {
        LookAhead(i, k.count.get(),
                  [&](int64_t later) { Prefetch(k.table + k.ids[later] * k.width + tile.column); });
        const int64_t id = k.ids[i];
        const bool valid = i < k.count.get() && InRange(id, k.limit, k.fault);
        tile.Store(k.out + i * k.width, valid ? tile.Load(k.table + id * k.width) : tile.Splat(0));
      },
      /*cost=*/DivideRoundingUp(kRandomReadCost, k.width + 1));
}

void Run(Queue queue, const kernels::FindSlots& k) {
  const auto find = [=] LOCKSTEP_DEVICE(int64_t i) {
    k.slots[i] = 0;
    if (i >= k.count.get()) return;
    const int64_t id = k.ids[i];
    if (id >= 0 && id < k.map.rows && *k.key_count > 0) {
      const ShardMap::Place place = k.map.PlaceOf(id);
      const int64_t key = place.owner * k.map.local_rows() + place.local_row;
      k.slots[i] = SegmentOf(k.keys, *k.key_count - 1, key);
      if (k.keys[k.slots[i]] == key) return;
    }
    InRange(id, /*limit=*/-1, k.fault);
  };
  ParallelFor(queue, k.count.capacity, find, kRandomReadCost);
}

void Run(Queue queue, const kernels::RowLengths& k) {
  ParallelFor(
      queue, k.count + 1,
      [=] LOCKSTEP_DEVICE(int64_t i) {
        const bool valid = i < k.count && InRange(k.rows[i], k.limit, k.fault);
        k.lengths[i] = valid ? k.offsets[k.rows[i] + 1] - k.offsets[k.rows[i]] : 0;
      },
      kRandomReadCost);
}

template <typename Index, typename T>
void CopyRowsWith(Queue queue, const kernels::CopyCsrRows<T>& k) {
  const auto* from_columns = static_cast<const Index*>(k.from.columns.data);
  auto* columns = static_cast<Index*>(k.columns);
  const auto copy_row = [=] LOCKSTEP_DEVICE(int64_t i) {
    const int64_t ahead = k.from.offsets[k.rows[math::Min(i + 8, k.count - 1)]];
    for (int64_t line = 0; line < 3; ++line) {
      Prefetch(from_columns + ahead + line * 16);
      Prefetch(k.from.values + ahead + line * 16);
    }
    const int64_t from = k.from.offsets[k.rows[i]];
    const int64_t to = k.offsets[i];
    const int64_t length = k.offsets[i + 1] - to;
    for (int64_t j = 0; j < length; ++j) columns[to + j] = from_columns[from + j];
    for (int64_t j = 0; j < length; ++j) k.values[to + j] = k.from.values[from + j];
  };
  ParallelFor(queue, k.count, copy_row, 2 * EntriesPerRow(k.from));
}

template <typename T>
void Run(Queue queue, const kernels::CopyCsrRows<T>& k) {
  if (k.from.columns.wide) return CopyRowsWith<int64_t>(queue, k);
  CopyRowsWith<int32_t>(queue, k);
}

LOCKSTEP_EXPORT(kernels::FindMemberRows);
LOCKSTEP_EXPORT_FLOATING(kernels::CsrTimes);
LOCKSTEP_EXPORT_FLOATING(kernels::CsrTransposeTimes);
LOCKSTEP_EXPORT_FLOATING(kernels::Factorize);
LOCKSTEP_EXPORT_FLOATING(kernels::FactorizeGradient);
LOCKSTEP_EXPORT_FLOATING(kernels::SampledProduct);
LOCKSTEP_EXPORT_FLOATING(kernels::GatherRows);
LOCKSTEP_EXPORT(kernels::FindSlots);
LOCKSTEP_EXPORT(kernels::RowLengths);
LOCKSTEP_EXPORT_FLOATING(kernels::CopyCsrRows);

}  // namespace lockstep::LOCKSTEP_TARGET

#endif  // LOCKSTEP_TARGET
#endif  // LOCKSTEP_OPS_SPARSE_SPARSE_KERNELS_H_
