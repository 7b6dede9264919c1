#include "comm/sparse/sparse_all_reduce.h"

#include <algorithm>
#include <numeric>
#include <string_view>

#include "comm/group/collective_checker.h"
#include "comm/sparse/slices.h"
#include "comm/sparse/sparse_algorithms.h"
#include "comm/sparse/sparse_choice.h"
#include "comm/sparse/sparse_notes.h"
#include "ops/pattern/structure.h"
#include "ops/sparse/sparse.h"
#include "ops/tensor/open_tape.h"
#include "ops/tensor/row_merge.h"
#include "ops/tensor/tensor_state.h"

namespace lockstep {
namespace {

using internal::SparseHistory;

// A CSR matrix is all-reduced as a row-sparse matrix of one column, with a row for each position.
Tensor AsRowSparse(const Tensor& matrix) {
  if (matrix.storage() == Storage::kRowSparse) return matrix;
  const Tensor& values = internal::ValuesOf(matrix);
  return WithRows({matrix.elements(), 1}, PositionsOf(matrix), values.View({values.elements(), 1}));
}

Tensor InStorageOf(const Tensor& matrix, const Tensor& sum) {
  if (matrix.storage() == Storage::kRowSparse) return sum;
  const auto [positions, values] = PartsOfRowSparse(sum);
  return CsrOf(matrix.shape(), {positions, values.View(positions.shape())});
}

// Groups the matrices into exchanges. Matrices share one if they have the same ids on every rank.
std::vector<std::vector<size_t>> PlanExchanges(const SparseNotes& notes,
                                               const std::vector<Tensor>& tables) {
  const auto same_ids = [](const SparseNote& a, const SparseNote& b) {
    return a.first_alike == b.first_alike || a.count + b.count == 0;
  };
  std::vector<std::vector<size_t>> exchanges;
  for (size_t i = 0; i < notes.size(); ++i) {
    const auto shared = std::ranges::find_if(exchanges, [&](const std::vector<size_t>& members) {
      return tables[members[0]].size(0) == tables[i].size(0) &&
             std::ranges::equal(notes[members[0]], notes[i], same_ids);
    });
    (shared == exchanges.end() ? exchanges.emplace_back() : *shared).push_back(i);
  }
  return exchanges;
}

void AddVolume(const SparseWorkload& work, internal::SparseVolume& volume) {
  const auto total = static_cast<double>(work.total_rows * work.row_bytes);
  volume.local += total / work.ranks;
  volume.merged += total * work.distinct_fraction;
  volume.whole += static_cast<double>(work.table_rows) * static_cast<double>(work.row_bytes);
}

SharedRows RowsOfExchange(const std::vector<size_t>& members, const std::vector<Tensor>& tables,
                          const SparseNotes& notes, int rank) {
  const Tensor& first = tables[members.front()];
  SharedRows rows{first.size(0)};
  for (const SparseNote& note : notes[members.front()]) rows.counts.push_back(note.count);
  rows.ids = first.state().rows->ids.View({rows.counts[rank]});
  for (const size_t i : members)
    rows.values.push_back(RowsOf(tables[i].state().values, 0, rows.counts[rank]));
  return rows;
}

// The workload is computed from the exchanged notes alone, so that all ranks choose the same
// algorithm even if their own histories differ.
SparseWorkload WorkloadOf(const SharedRows& rows, const std::vector<SparseNote>& notes) {
  const SparseNote& first = notes.front();
  SparseWorkload work{
      .ranks = static_cast<int>(notes.size()),
      .table_rows = rows.table_rows,
      .row_bytes = sizeof(int64_t),
      .total_rows = std::reduce(rows.counts.begin(), rows.counts.end()),
      .distinct_fraction = first.last_total > 0 ? static_cast<double>(first.last_distinct) /
                                                      static_cast<double>(first.last_total)
                                                : 1,
      .device = rows.ids.device(),
      .link = static_cast<Interconnect>(std::ranges::max(notes, {}, &SparseNote::link).link)};
  for (const Tensor& values : rows.values)
    work.row_bytes += values.size(1) * static_cast<int64_t>(SizeOf(values.dtype()));
  return work;
}

// Cuts the ids by the last exchange's owner ranges, if all ranks have those and they still spread
// the rows evenly. Otherwise it chooses new ranges, which takes two more rounds.
OwnerCuts CutsForOwners(Communicator& communicator, const SharedRows& rows,
                        const std::vector<SparseNote>& notes, SparseHistory& history) {
  OwnerCuts cuts{communicator.size()};
  const int64_t checksum = notes.front().ranges_checksum;
  if (checksum != 0 &&
      std::ranges::count(notes, checksum, &SparseNote::ranges_checksum) == cuts.ranks) {
    for (const SparseNote& note : notes)
      std::ranges::copy(note.cuts, std::back_inserter(cuts.places));
    if (cuts.AreEven()) return cuts;
  }
  const std::vector<int64_t> ranges =
      ChooseOwnerRanges(communicator, rows.ids, rows.counts, rows.table_rows);
  history.ranges = Tensor::FromVector(ranges).To(rows.ids.device());
  const std::string_view bytes(reinterpret_cast<const char*>(ranges.data()),
                               history.ranges.byte_size());
  history.ranges_checksum = static_cast<int64_t>(std::hash<std::string_view>()(bytes) | 1);
  const Tensor mine = LowerBounds(rows.ids, history.ranges);
  cuts.places = communicator.AllGather(mine.To(Device::kCpu)).ToVector<int64_t>();
  return cuts;
}

}  // namespace

std::vector<Tensor> SparseAllReduce::operator()(const std::vector<Tensor>& matrices) {
  algorithms_.clear();
  volume_ = {};
  std::vector<Tensor> sums;
  for (const Tensor& matrix : matrices) {
    if (matrix.storage() == Storage::kDense)
      throw BadInput("SparseAllReduce: ", matrix.Describe(),
                     " is dense; see Communicator::AllReduce");
    internal::RequireNoGradient("SparseAllReduce", matrix);
    sums.push_back(matrix.Detach());
  }
  if (communicator_.size() == 1 || matrices.empty()) return sums;

  std::vector<Tensor> tables;
  std::ranges::transform(sums, std::back_inserter(tables), AsRowSparse);
  histories_.resize(tables.size());
  const SparseNotes notes = ShareSparseNotes(communicator_, options_, matrices, tables, histories_);

  // The notes determine every message that follows, so the ranks need not compare their calls
  // again.
  communicator_.checker().WithoutComparing([&] {
    Wire wire(communicator_, matrices.front().device(), options_.bfloat16);
    for (const std::vector<size_t>& members : PlanExchanges(notes, tables)) {
      const size_t first = members.front();
      const SharedRows rows = RowsOfExchange(members, tables, notes, wire.rank());
      SparseWorkload work = WorkloadOf(rows, notes[first]);
      AddVolume(work, volume_);
      // In bfloat16 the bits depend on the algorithm, so the choice must not use the history, which
      // a resumed run lacks.
      if (options_.bfloat16) work.distinct_fraction = 0.5;
      const SparseAlgorithm algorithm = algorithms_.emplace_back(
          options_.algorithm == SparseAlgorithm::kAuto ? ChooseAlgorithm(work)
                                                       : options_.algorithm);

      SparseHistory history = histories_[first];
      std::vector<Tensor> merged;
      if (algorithm == SparseAlgorithm::kOwner) {
        merged = SumByOwner(wire, rows, CutsForOwners(communicator_, rows, notes[first], history));
      } else {
        merged = (algorithm == SparseAlgorithm::kGather ? SumByGather : SumByDense)(wire, rows);
      }
      history.total = work.total_rows;
      history.distinct = merged.front().state().rows->count;
      for (size_t i = 0; i < members.size(); ++i) {
        tables[members[i]] = merged[i];
        histories_[members[i]] = history;
        // Only the first matrix of an exchange keeps the owner ranges.
        history.ranges = {};
        history.ranges_checksum = 0;
      }
    }
  });
  for (size_t i = 0; i < sums.size(); ++i) sums[i] = InStorageOf(matrices[i], tables[i]);
  return sums;
}

}  // namespace lockstep
