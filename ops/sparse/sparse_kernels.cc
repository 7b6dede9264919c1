#include "ops/sparse/sparse_kernels.h"

#include "ops/primitives/kernel.h"

namespace lockstep::LOCKSTEP_TARGET {

// Tables are far larger than a CPU's caches, so loops ask for the row that they need this many
// steps later.
constexpr int64_t kLookAhead = 32;

template <typename T>
int64_t EntriesPerRow(const kernels::Csr<T>& x) {
  return 1 + x.capacity / (x.rows + 1);
}

// Calls visit(value, the table's row) for each entry of one row of x.
template <typename T, typename Tile, typename Visit>
LOCKSTEP_DEVICE void ForEachTableRow(const kernels::Csr<T>& x, int64_t row, const T* table,
                                     int64_t width, Tile tile, const Visit& visit) {
  const int64_t last = x.offsets[x.rows] - 1;
  for (int64_t i = x.offsets[row]; i < x.offsets[row + 1]; ++i) {
    Prefetch(table + x.columns[math::Min(i + kLookAhead, last)] * width + tile.column);
    visit(tile.Splat(x.values[i]), tile.Load(table + x.columns[i] * width));
  }
}

void Run(Queue queue, const kernels::FindMemberRows& k) {
  const auto label_entries = [=] LOCKSTEP_DEVICE(int64_t row) {
    const int64_t end = k.offsets[row + 1];
    for (int64_t i = k.offsets[row]; i < end; ++i) k.entry_rows[i] = row;
  };
  ParallelFor(queue, k.rows, label_entries, k.entries.capacity / (k.rows + 1));
  ParallelFor(queue, k.entries,
              [=] LOCKSTEP_DEVICE(int64_t i) { k.member_rows[i] = k.entry_rows[k.members[i]]; });
}

template <typename T>
void Run(Queue queue, const kernels::CsrTimes<T>& k) {
  const auto pool_row = [=] LOCKSTEP_DEVICE(int64_t row, auto tile) {
    auto sum = tile.Splat(0);
    ForEachTableRow(k.x, row, k.table, k.width, tile,
                    [&](auto value, auto weights) { sum += value * weights; });
    tile.Store(k.out + row * k.width, sum);
  };
  ForEachTile<T>(queue, k.x.rows, k.width, pool_row, EntriesPerRow(k.x));
}

template <typename T>
void Run(Queue queue, const kernels::CsrTransposeTimes<T>& k) {
  const auto sum_column = [=] LOCKSTEP_DEVICE(int64_t group, auto tile) {
    auto sum = tile.Splat(0);
    for (int64_t i = k.x.starts[group]; i < k.x.starts[group + 1]; ++i) {
      sum += tile.Splat(k.x.values[k.x.entries[i]]) * tile.Load(k.dy + k.x.rows[i] * k.width);
    }
    tile.Store(k.out + group * k.width, sum);
  };
  ForEachTile<T>(queue, k.x.count, k.width, sum_column, /*cost=*/4);
}

template <typename T>
void Run(Queue queue, const kernels::Factorize<T>& k) {
  const auto pool_row = [=] LOCKSTEP_DEVICE(int64_t row, auto tile) {
    auto sum = tile.Splat(0);
    auto pairs = tile.Splat(0);
    // Each entry pairs with the sum of those before it, which avoids the cancellation in s² - x²V².
    ForEachTableRow(k.x, row, k.table, k.width, tile, [&](auto value, auto factors) {
      const auto term = value * factors;
      pairs += term * sum;
      sum += term;
    });
    tile.Store(k.pooled + row * k.width, sum);
    tile.Store(k.pairs + row * k.width, pairs);
  };
  ForEachTile<T>(queue, k.x.rows, k.width, pool_row, EntriesPerRow(k.x));
}

template <typename T>
void Run(Queue queue, const kernels::FactorizeGradient<T>& k) {
  const auto sum_column = [=] LOCKSTEP_DEVICE(int64_t group, auto tile) {
    const int64_t ahead = math::Min(group + kLookAhead, k.x.count.get() - 1);
    Prefetch(k.table + k.x.columns[ahead] * k.width + tile.column);
    auto with_others = tile.Splat(0);
    auto with_itself = tile.Splat(0);
    for (int64_t i = k.x.starts[group]; i < k.x.starts[group + 1]; ++i) {
      const auto value = tile.Splat(k.x.values[k.x.entries[i]]);
      const int64_t start = k.x.rows[i] * k.width;
      with_others += value * tile.Load(k.through_s + start);
      with_itself += value * value * tile.Load(k.d_pairs + start);
    }
    const auto factors = tile.Load(k.table + k.x.columns[group] * k.width);
    tile.Store(k.out + group * k.width, with_others - factors * with_itself);
  };
  ForEachTile<T>(queue, k.x.count, k.width, sum_column, /*cost=*/4);
}

template <typename T>
void Run(Queue queue, const kernels::ScatterCsr<T>& k) {
  const auto scatter_row = [=] LOCKSTEP_DEVICE(int64_t row) {
    for (int64_t i = k.x.offsets[row]; i < k.x.offsets[row + 1]; ++i) {
      k.dense[row * k.width + k.x.columns[i]] = k.x.values[i];
    }
  };
  ParallelFor(queue, k.x.rows, scatter_row, EntriesPerRow(k.x));
}

template <typename T>
void Run(Queue queue, const kernels::GatherRows<T>& k) {
  ForEachTile<T>(queue, k.count, k.width, [=] LOCKSTEP_DEVICE(int64_t i, auto tile) {
    const int64_t id = k.ids[i];
    const bool valid = InRange(id, k.limit, "Lookup: id", k.fault);
    tile.Store(k.out + i * k.width, valid ? tile.Load(k.table + id * k.width) : tile.Splat(0));
  });
}

void Run(Queue queue, const kernels::RowLengths& k) {
  ParallelFor(queue, k.count + 1, [=] LOCKSTEP_DEVICE(int64_t i) {
    const bool valid = i < k.count && InRange(k.rows[i], k.limit, "TakeRows: row", k.fault);
    k.lengths[i] = valid ? k.offsets[k.rows[i] + 1] - k.offsets[k.rows[i]] : 0;
  });
}

template <typename Index, typename T>
void CopyRowsWith(Queue queue, const kernels::CopyCsrRows<T>& k) {
  const auto* from_columns = static_cast<const Index*>(k.from.columns.data);
  auto* columns = static_cast<Index*>(k.columns);
  const auto copy_row = [=] LOCKSTEP_DEVICE(int64_t i) {
    const int64_t ahead = k.from.offsets[k.rows[math::Min(i + kLookAhead / 4, k.count - 1)]];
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
LOCKSTEP_EXPORT_FLOATING(kernels::ScatterCsr);
LOCKSTEP_EXPORT_FLOATING(kernels::GatherRows);
LOCKSTEP_EXPORT(kernels::RowLengths);
LOCKSTEP_EXPORT_FLOATING(kernels::CopyCsrRows);

}  // namespace lockstep::LOCKSTEP_TARGET
