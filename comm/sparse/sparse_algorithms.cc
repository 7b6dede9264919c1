#include "comm/sparse/sparse_algorithms.h"

#include <functional>
#include <numeric>
#include <utility>

#include "comm/sparse/slices.h"
#include "ops/pattern/structure.h"
#include "ops/sparse/sparse.h"
#include "ops/tensor/in_place.h"
#include "ops/tensor/row_merge.h"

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

// All-gathers each rank's number of summed rows, and returns where each rank's rows begin in the
// result. The counts are gathered on the device, so that the host waits only once.
std::vector<int64_t> CutsOfSums(Wire& wire, const Tensor& own_count) {
  return CutsOf(wire.communicator().AllGather(own_count.View({1})).ToVector<int64_t>());
}

// All-gathers the ranks' summed rows, whose ranges of ids ascend with the rank. `write(rows,
// matrix)` must fill `rows` with this rank's sums for that matrix.
std::vector<Tensor> ShareSums(Wire& wire, const SharedRows& mine, const std::vector<int64_t>& cuts,
                              const Tensor& own_ids,
                              const std::function<void(const Tensor&, size_t)>& write) {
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
  AllGatherSlices(wire, parts, cuts);
  const auto ids = RowSetOf(parts[0]);
  std::vector<Tensor> sums;
  for (size_t i = 1; i < parts.size(); ++i)
    sums.push_back(
        internal::MakeRowSparse(parts[i].shape().With(0, mine.table_rows), ids, parts[i]));
  return sums;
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

std::vector<Tensor> SumByOwner(Wire& wire, const SharedRows& mine, const OwnerCuts& cuts) {
  std::vector<int64_t> counts(wire.ranks());
  for (int peer = 0; peer < wire.ranks(); ++peer)
    counts[peer] = cuts.Part(peer, wire.rank()).second - cuts.Part(peer, wire.rank()).first;
  const Delivery delivery(
      wire, mine, [&](int peer) { return cuts.Part(wire.rank(), peer); }, counts);
  const std::vector<int64_t> sum_cuts = CutsOfSums(wire, delivery.ids()->count);
  const int64_t own_sums = sum_cuts[wire.rank() + 1] - sum_cuts[wire.rank()];
  return ShareSums(wire, mine, sum_cuts, delivery.ids()->ids.View({own_sums}),
                   [&](const Tensor& rows, size_t matrix) { delivery.SumInto(rows, matrix); });
}

std::vector<Tensor> SumByDense(Wire& wire, const SharedRows& mine) {
  const auto reduce_scatter = [&](const Tensor& values) {
    return ReduceScatter(
        wire, ToDense(WithRows(values.shape().With(0, mine.table_rows), mine.ids, values)));
  };
  const Device device = mine.ids.device();
  const Tensor scan = ScanNonzeroRows(
      reduce_scatter(Tensor::Full({mine.ids.elements(), 1}, 1, {.device = device})));
  const std::vector<int64_t> sum_cuts = CutsOfSums(wire, scan.View({}, scan.size(0) - 1));
  const Tensor stored = ListScannedRows(scan, sum_cuts[wire.rank() + 1] - sum_cuts[wire.rank()]);
  std::vector<Tensor> slices;
  slices.reserve(mine.values.size());
  for (const Tensor& values : mine.values) slices.push_back(Lookup(reduce_scatter(values), stored));
  const std::vector<int64_t> cuts = EqualCuts(mine.table_rows, wire.ranks());
  const Tensor slice_ids =
      RowsOf(Iota(cuts[wire.rank() + 1], device), cuts[wire.rank()], cuts[wire.rank() + 1]);
  return ShareSums(wire, mine, sum_cuts, Pick(slice_ids, stored),
                   [&](const Tensor& rows, size_t matrix) { rows.CopyFrom(slices[matrix]); });
}

}  // namespace lockstep
