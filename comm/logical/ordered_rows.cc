#include "comm/logical/ordered_rows.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "comm/sharded/round.h"
#include "ops/tensor/row_merge.h"
#include "ops/tensor/shard.h"
#include "ops/tensor/storage.h"

namespace lockstep {
namespace {

using internal::ViewOfRows;

// One part's gradient of one table.
struct Term {
  // On the CPU: the rows, as their owners number them.
  Tensor ids;
  Tensor values;
  // The rows that each rank gets.
  std::vector<Range> of_rank;
};

// `keys` is FetchedIds::keys on the CPU, or undefined for a replicated table.
Term TermOf(const Tensor& table, const Tensor& gradient, const Tensor& keys, int ranks) {
  if (!gradient.defined()) return {.of_rank = std::vector<Range>(ranks)};
  const auto count = static_cast<int64_t>(internal::RowCount(gradient).item());
  Term term{internal::RowIds(gradient).View({count}).To(Device::kCpu),
            internal::StoredValues(gradient), std::vector<Range>(ranks, {0, count})};
  if (!keys.defined()) return term;

  const int64_t local_rows = internal::LocalValues(table).size(0);
  const int64_t* const key_of = keys.data<int64_t>();
  const int64_t* const slots = term.ids.data<int64_t>();
  const Tensor ids = Tensor::Empty({count}, {DType::kInt64});
  int64_t* const local = ids.data<int64_t>();
  for (int64_t owner = 0, i = 0; owner < ranks; ++owner) {
    term.of_rank[owner].begin = i;
    for (; i < count && key_of[slots[i]] < (owner + 1) * local_rows; ++i)
      local[i] = key_of[slots[i]] - owner * local_rows;
    term.of_rank[owner].end = i;
  }
  term.ids = ids;
  return term;
}

// For each table, the terms of this rank's parts.
std::vector<std::vector<Term>> TermsOf(const std::vector<TableTerms>& tables, int ranks) {
  std::vector<std::vector<Term>> terms;
  for (const auto& [table, gradients] : tables) {
    const std::shared_ptr<internal::Shard>& shard = internal::ShardIn(table);
    const Tensor keys = shard ? shard->fetched->ids->keys.To(Device::kCpu) : Tensor();
    terms.emplace_back();
    for (const Tensor& gradient : gradients)
      terms.back().push_back(TermOf(table, gradient, keys, ranks));
  }
  return terms;
}

// Returns [logical ranks, tables]: the rows that this rank is about to get.
Tensor ExchangeCounts(const LogicalRanks& ranks, const std::vector<std::vector<Term>>& terms) {
  const int size = ranks.communicator.size();
  const int64_t parts = ranks.own_parts().size();
  std::vector<int64_t> counts;
  Cuts received = {0};
  for (int peer = 0; peer < size; ++peer) {
    received.push_back(ranks.PartsOf(peer).end);
    for (int64_t part = 0; part < parts; ++part) {
      for (const std::vector<Term>& of_table : terms)
        counts.push_back(of_table[part].of_rank[peer].size());
    }
  }
  Round round(ranks.communicator, Device::kCpu);
  const Tensor all =
      round.Exchange(Tensor::FromVector(std::move(counts), {size * parts, std::ssize(terms)}),
                     EvenCuts(size, parts), received);
  round.Run();
  return all;
}

// All parts' terms for this rank's rows, in the order of the parts.
struct Joined {
  Tensor ids;
  Tensor values;
};

bool AreEqual(const Tensor& a, const Tensor& b) {
  return a.shape() == b.shape() && std::memcmp(a.bytes(), b.bytes(), a.byte_size()) == 0;
}

}  // namespace

std::vector<Tensor> SumRowsInOrder(const LogicalRanks& ranks,
                                   const std::vector<TableTerms>& tables) {
  if (tables.empty()) return {};
  Communicator& communicator = ranks.communicator;
  const Device device = tables.front().table.device();
  const std::vector<std::vector<Term>> terms = TermsOf(tables, communicator.size());
  const Tensor counts = ExchangeCounts(ranks, terms);

  Round ids(communicator, Device::kCpu);
  Round values(communicator, device);
  std::vector<Joined> joined;
  for (int64_t t = 0; t < std::ssize(tables); ++t) {
    Cuts starts = {0};
    for (int64_t part = 0; part < ranks.count; ++part)
      starts.push_back(starts.back() + counts.data<int64_t>()[part * std::ssize(tables) + t]);
    const Tensor& table = tables[t].table;
    const Joined& all =
        joined.emplace_back(Tensor::Empty({starts.back()}, {DType::kInt64}),
                            Tensor::Empty(table.shape().With(0, starts.back()), table.options()));
    for (int peer = 0; peer < communicator.size(); ++peer) {
      for (const Term& term : terms[t]) {
        if (term.of_rank[peer].size() == 0) continue;
        ids.Send(peer, ViewOfRows(term.ids, term.of_rank[peer]));
        values.Send(peer, ViewOfRows(term.values, term.of_rank[peer]));
      }
      for (int64_t part = ranks.PartsOf(peer).begin; part < ranks.PartsOf(peer).end; ++part) {
        ids.Receive(peer, ViewOfRows(all.ids, {starts[part], starts[part + 1]}));
        values.Receive(peer, ViewOfRows(all.values, {starts[part], starts[part + 1]}));
      }
    }
  }
  ids.Run();
  values.Run();

  std::vector<Tensor> sums;
  std::optional<internal::IdGroups> groups;
  for (size_t t = 0; t < tables.size(); ++t) {
    const Shape shape = internal::LocalValues(tables[t].table).shape();
    const auto& [rows, numbers] = joined[t];
    // Tables that share a feature mostly have the same rows, which are then merged once.
    if (!groups.has_value() || sums.back().size(0) != shape[0] ||
        !AreEqual(rows, joined[t - 1].ids))
      groups = GroupIds(rows.To(device), rows.size(0), shape[0], static_cast<int>(ranks.count));
    const Tensor sum = Tensor::Empty(shape.With(0, groups->rows->capacity()), numbers.options());
    SumGroupsInto(sum, *groups, {.rows = numbers, .patch = numbers.View({0})});
    sums.push_back(internal::MakeRowSparse(shape, groups->rows, sum));
  }
  return sums;
}

}  // namespace lockstep
