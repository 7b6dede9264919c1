#include "comm/sparse_all_reduce.h"

#include <algorithm>
#include <numeric>
#include <string>

#include "comm/plain_collectives.h"
#include "comm/slices.h"
#include "comm/sparse_algorithms.h"
#include "comm/sparse_choice.h"
#include "ops/engine/tensor_state.h"
#include "ops/shape/shape_ops.h"
#include "ops/sparse/row_merge.h"
#include "ops/sparse/sparse.h"
#include "ops/sparse/structure.h"

namespace lockstep {
namespace {

// What one rank says of one matrix. It travels as int64 words.
struct Note {
  // What ranks must agree on.
  struct Kind {
    int64_t storage, dtype, device, rows, columns, algorithm, bfloat16;
    bool operator==(const Kind&) const = default;

    std::string Describe() const {
      return absl::StrCat(static_cast<Storage>(storage) == Storage::kCsr ? "CSR " : "row-sparse ",
                          NameOf(static_cast<DType>(dtype)), " [", rows, ", ", columns, "] on ",
                          NameOf(static_cast<Device>(device)), " by ",
                          NameOf(static_cast<SparseAlgorithm>(algorithm)),
                          bfloat16 != 0 ? " in bfloat16" : "");
    }
  };
  Kind kind;
  int64_t count;
  // The first matrix with the same ids.
  int64_t first_alike;
  int64_t host;
};

// For each matrix, every rank's note.
using Notes = std::vector<std::vector<Note>>;

// A CSR matrix travels as a column, with a row for each position.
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

Notes CompareNotes(Communicator& communicator, const std::vector<Note>& mine) {
  const std::vector<Note> all = AllGatherStructs(communicator, mine);
  Notes notes(mine.size());
  for (size_t i = 0; i < all.size(); ++i) {
    const size_t matrix = i % mine.size();
    if (all[i].kind != all[matrix].kind) {
      throw Failure("ranks disagree on sparse matrix ", matrix, ": rank 0 sums ",
                    all[matrix].kind.Describe(), ", and rank ", i / mine.size(), " sums ",
                    all[i].kind.Describe());
    }
    notes[matrix].push_back(all[i]);
  }
  return notes;
}

// The matrices of each exchange: those that have the same ids on every rank.
std::vector<std::vector<size_t>> PlanExchanges(const Notes& notes,
                                               const std::vector<Tensor>& tables) {
  const auto same_ids = [](const Note& a, const Note& b) {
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

std::vector<Tensor> SumBy(SparseAlgorithm algorithm, Wire& wire, const SharedRows& rows) {
  if (algorithm == SparseAlgorithm::kGather) return SumByGather(wire, rows);
  if (algorithm == SparseAlgorithm::kOwner) return SumByOwner(wire, rows);
  return SumByDense(wire, rows);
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
    sums.push_back(matrix.Detach());
  }
  if (communicator_.size() == 1 || matrices.empty()) return sums;
  const Device device = matrices.front().device();

  // One read from the device gives this call's counts, and the sizes of the last call's unions.
  overlaps_.resize(matrices.size());
  std::vector<Tensor> tables;
  std::vector<Tensor> on_device;
  for (size_t i = 0; i < matrices.size(); ++i) {
    const Tensor& count = tables.emplace_back(AsRowSparse(sums[i])).state().rows->count;
    on_device.insert(on_device.end(),
                     {count, overlaps_[i].total > 0 ? overlaps_[i].distinct.To(device) : count});
  }
  const std::vector<int64_t> counts = Stack(on_device).ToVector<int64_t>();

  std::vector<Note> mine;
  for (size_t i = 0; i < matrices.size(); ++i) {
    const Tensor& matrix = matrices[i];
    const auto alike = std::ranges::find(tables, tables[i].state().rows,
                                         [](const Tensor& table) { return table.state().rows; });
    mine.push_back({{static_cast<int64_t>(matrix.storage()), static_cast<int64_t>(matrix.dtype()),
                     static_cast<int64_t>(device), matrix.size(0), matrix.size(1),
                     static_cast<int64_t>(options_.algorithm), options_.bfloat16 ? 1 : 0},
                    counts[2 * i],
                    alike - tables.begin(),
                    communicator_.host()});
  }
  const Notes notes = CompareNotes(communicator_, mine);

  Wire wire(communicator_, device, options_.bfloat16);
  for (const std::vector<size_t>& members : PlanExchanges(notes, tables)) {
    const size_t first = members.front();
    SharedRows rows{tables[first].size(0),
                    tables[first].state().rows->ids.View({mine[first].count})};
    for (const Note& note : notes[first]) rows.counts.push_back(note.count);
    SparseWorkload work{
        .ranks = wire.ranks(),
        .table_rows = rows.table_rows,
        .row_bytes = sizeof(int64_t),
        .total_rows = std::reduce(rows.counts.begin(), rows.counts.end()),
        .distinct_fraction = overlaps_[first].total > 0
                                 ? static_cast<double>(counts[2 * first + 1]) /
                                       static_cast<double>(overlaps_[first].total)
                                 : 1,
        .shares_memory = device == Device::kCpu &&
                         std::ranges::count(notes[first], 0, &Note::host) == wire.ranks()};
    for (const size_t i : members) {
      rows.values.push_back(RowsOf(tables[i].state().values, 0, mine[i].count));
      work.row_bytes += tables[i].size(1) * static_cast<int64_t>(SizeOf(tables[i].dtype()));
    }
    AddVolume(work, volume_);
    // Rounded sums differ by algorithm, so the choice must not rest on what a resumed run forgot.
    if (options_.bfloat16) work.distinct_fraction = 0.5;
    const SparseAlgorithm algorithm = algorithms_.emplace_back(
        options_.algorithm == SparseAlgorithm::kAuto ? ChooseAlgorithm(work) : options_.algorithm);
    const std::vector<Tensor> merged = SumBy(algorithm, wire, rows);
    for (size_t i = 0; i < members.size(); ++i) {
      sums[members[i]] = InStorageOf(matrices[members[i]], merged[i]);
      overlaps_[members[i]] = {work.total_rows, merged[i].state().rows->count};
    }
  }
  return sums;
}

}  // namespace lockstep
