#include "comm/sparse_algorithms.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

#include "comm/plain_collectives.h"
#include "comm/slices.h"
#include "ops/engine/in_place.h"
#include "ops/sparse/row_merge.h"
#include "ops/sparse/sparse.h"
#include "ops/sparse/structure.h"

namespace lockstep {
namespace {

std::vector<int64_t> CutsOf(const std::vector<int64_t>& counts) {
  std::vector<int64_t> cuts(counts.size() + 1);
  std::partial_sum(counts.begin(), counts.end(), cuts.begin() + 1);
  return cuts;
}

// The rows that all ranks sent to this one, grouped by id.
class Delivery {
 public:
  // Sends rank r the rows `part_for(r)` of `mine`, and receives `counts[r]` rows from it.
  Delivery(Wire& wire, const SharedRows& mine,
           const std::function<std::pair<int64_t, int64_t>(int)>& part_for,
           const std::vector<int64_t>& counts) {
    const std::vector<int64_t> cuts = CutsOf(counts);
    const auto trade = [&](const Tensor& sent) {
      const Tensor received = Tensor::Empty(sent.shape().With(0, cuts.back()), sent.options());
      for (int peer = 0; peer < wire.ranks(); ++peer) {
        wire.Send(peer, RowsOf(sent, part_for(peer).first, part_for(peer).second));
        wire.Receive(peer, RowsOf(received, cuts[peer], cuts[peer + 1]));
      }
      return received;
    };
    const auto [own_begin, own_end] = part_for(wire.rank());
    const Tensor ids = trade(mine.ids);
    RowsOf(ids, cuts[wire.rank()], cuts[wire.rank() + 1])
        .CopyFrom(RowsOf(mine.ids, own_begin, own_end));
    for (const Tensor& values : mine.values) {
      rows_.push_back(
          {trade(values), wire.AsReceived(RowsOf(values, own_begin, own_end)), cuts[wire.rank()]});
    }
    wire.Flush();
    groups_ = GroupIds(ids, ids.elements(), mine.table_rows, wire.ranks());
  }

  const std::shared_ptr<const internal::RowSet>& ids() const { return groups_.rows; }
  void SumInto(const Tensor& sums, size_t matrix) const {
    SumGroupsInto(sums, groups_, rows_[matrix]);
  }

 private:
  std::vector<PatchedRows> rows_;
  internal::IdGroups groups_;
};

// Joins the ranks' ascending ranges of ids. `write(rows, matrix)` puts this rank's sums in their
// place.
std::vector<Tensor> ShareSums(Wire& wire, const SharedRows& mine, const Tensor& own_ids,
                              const std::function<void(const Tensor&, size_t)>& write) {
  const std::vector<int64_t> cuts =
      CutsOf(AllGatherStructs<int64_t>(wire.communicator(), {own_ids.elements()}));
  const auto own_part = [&](const Tensor& all) {
    return RowsOf(all, cuts[wire.rank()], cuts[wire.rank() + 1]);
  };
  std::vector<Tensor> parts = {Tensor::Empty({cuts.back()}, own_ids.options())};
  own_part(parts[0]).CopyFrom(own_ids);
  for (size_t i = 0; i < mine.values.size(); ++i) {
    parts.push_back(
        Tensor::Empty(mine.values[i].shape().With(0, cuts.back()), mine.values[i].options()));
    write(own_part(parts.back()), i);
  }
  ShareSlices(wire, parts, cuts);
  const auto ids = RowSetOf(parts[0]);
  std::vector<Tensor> sums;
  for (size_t i = 1; i < parts.size(); ++i)
    sums.push_back(
        internal::MakeRowSparse(parts[i].shape().With(0, mine.table_rows), ids, parts[i]));
  return sums;
}

// The first id of each rank's range, and then the table's end.
std::vector<int64_t> ChooseRanges(Wire& wire, const SharedRows& mine) {
  const int64_t samples = std::clamp(16 * wire.ranks(), 64, 1024);
  const int64_t count = mine.ids.elements();
  std::vector<int64_t> places(samples);
  for (int64_t i = 0; i < samples; ++i) places[i] = (2 * i + 1) * count / (2 * samples);
  const Tensor own =
      count == 0 ? Tensor::Zeros({samples}, {DType::kInt64})
                 : Pick(mine.ids, Tensor::FromVector(std::move(places)).To(mine.ids.device()))
                       .To(Device::kCpu);

  // A sample stands for its rank's share of the rows.
  std::vector<std::pair<int64_t, int64_t>> weighted;
  for (const int64_t id : wire.communicator().AllGather(own).ToVector<int64_t>())
    weighted.emplace_back(id, mine.counts[weighted.size() / samples]);
  std::ranges::sort(weighted);
  const int64_t total = samples * std::reduce(mine.counts.begin(), mine.counts.end());
  std::vector<int64_t> firsts = {0};
  int64_t below = 0;
  for (const auto& [id, weight] : weighted) {
    while (std::ssize(firsts) < wire.ranks() && below >= total / wire.ranks() * std::ssize(firsts))
      firsts.push_back(id);
    below += weight;
  }
  firsts.resize(wire.ranks() + 1, mine.table_rows);
  return firsts;
}

}  // namespace

std::vector<Tensor> SumByGather(Wire& wire, const SharedRows& mine) {
  const Delivery delivery(
      wire, mine, [&](int /*peer*/) { return std::pair(int64_t{0}, mine.ids.elements()); },
      mine.counts);
  std::vector<Tensor> sums;
  for (const Tensor& values : mine.values) {
    const Tensor rows =
        Tensor::Empty(values.shape().With(0, delivery.ids()->capacity()), values.options());
    delivery.SumInto(rows, sums.size());
    sums.push_back(
        internal::MakeRowSparse(values.shape().With(0, mine.table_rows), delivery.ids(), rows));
  }
  return sums;
}

std::vector<Tensor> SumByOwner(Wire& wire, const SharedRows& mine) {
  const Tensor ranges = Tensor::FromVector(ChooseRanges(wire, mine)).To(mine.ids.device());
  const std::vector<int64_t> all_cuts =
      wire.communicator()
          .AllGather(LowerBounds(mine.ids, ranges).To(Device::kCpu))
          .ToVector<int64_t>();
  const auto part = [&](int from, int to) {
    const int64_t* const cuts = &all_cuts[static_cast<size_t>(from) * (wire.ranks() + 1)];
    return std::pair(cuts[to], cuts[to + 1]);
  };
  std::vector<int64_t> counts(wire.ranks());
  for (int peer = 0; peer < wire.ranks(); ++peer)
    counts[peer] = part(peer, wire.rank()).second - part(peer, wire.rank()).first;
  const Delivery delivery(wire, mine, [&](int peer) { return part(wire.rank(), peer); }, counts);
  const Tensor own_ids = delivery.ids()->ids.View({delivery.ids()->count.ToVector<int64_t>()[0]});
  return ShareSums(wire, mine, own_ids,
                   [&](const Tensor& rows, size_t matrix) { delivery.SumInto(rows, matrix); });
}

std::vector<Tensor> SumByDense(Wire& wire, const SharedRows& mine) {
  const auto sum_own_slice = [&](const Tensor& values) {
    return SumOwnSlice(
        wire, ToDense(WithRows(values.shape().With(0, mine.table_rows), mine.ids, values)));
  };
  const Device device = mine.ids.device();
  const Tensor stored =
      NonzeroRows(sum_own_slice(Tensor::Full({mine.ids.elements(), 1}, 1, {.device = device})));
  std::vector<Tensor> slices;
  slices.reserve(mine.values.size());
  for (const Tensor& values : mine.values) slices.push_back(Lookup(sum_own_slice(values), stored));
  const std::vector<int64_t> cuts = EqualCuts(mine.table_rows, wire.ranks());
  const Tensor slice_ids =
      RowsOf(Iota(cuts[wire.rank() + 1], device), cuts[wire.rank()], cuts[wire.rank() + 1]);
  return ShareSums(wire, mine, Pick(slice_ids, stored),
                   [&](const Tensor& rows, size_t matrix) { rows.CopyFrom(slices[matrix]); });
}

}  // namespace lockstep
