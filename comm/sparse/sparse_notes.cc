#include "comm/sparse/sparse_notes.h"

#include <algorithm>
#include <array>
#include <string>

#include "comm/group/collective_checker.h"
#include "ops/pattern/structure.h"
#include "ops/tensor/in_place.h"
#include "ops/tensor/tensor_state.h"

namespace lockstep {
namespace {

// The properties of a matrix and of the options on which all ranks must agree.
using MatrixKind = std::array<int64_t, 7>;

MatrixKind KindOf(const Tensor& matrix, const SparseOptions& options) {
  return {static_cast<int64_t>(matrix.storage()),
          static_cast<int64_t>(matrix.dtype()),
          static_cast<int64_t>(matrix.device()),
          matrix.size(0),
          matrix.size(1),
          static_cast<int64_t>(options.algorithm),
          options.bfloat16 ? 1 : 0};
}

std::string DescribeKind(const MatrixKind& kind) {
  const auto [storage, dtype, device, rows, columns, algorithm, bfloat16] = kind;
  return absl::StrCat(static_cast<Storage>(storage) == Storage::kCsr ? "CSR " : "row-sparse ",
                      NameOf(static_cast<DType>(dtype)), " [", rows, ", ", columns, "] on ",
                      NameOf(static_cast<Device>(device)), " by ",
                      NameOf(static_cast<SparseAlgorithm>(algorithm)),
                      bfloat16 != 0 ? " in bfloat16" : "");
}

size_t FirstAlike(const std::vector<Tensor>& tables, size_t i) {
  const auto rows_of = [](const Tensor& table) { return table.state().rows; };
  return std::ranges::find(tables, rows_of(tables[i]), rows_of) - tables.begin();
}

// Reads from the device, for each table: its number of stored rows, the size of its last union, and
// its owner cuts. Values that do not apply are zero.
std::vector<int64_t> ReadCounts(const std::vector<Tensor>& tables,
                                const std::vector<internal::SparseHistory>& histories, int ranks) {
  const int64_t stride = 3 + ranks;
  const Tensor all =
      Tensor::Zeros({std::ssize(tables) * stride}, {DType::kInt64, tables[0].device()});
  std::vector<Tensor> to;
  std::vector<Tensor> from;
  for (int64_t i = 0; i < std::ssize(tables); ++i) {
    const internal::RowSet& rows = *tables[i].state().rows;
    to.push_back(all.View({}, i * stride));
    from.push_back(rows.count);
    if (histories[i].total > 0) {
      to.push_back(all.View({}, i * stride + 1));
      from.push_back(histories[i].distinct);
    }
    if (histories[i].ranges.defined())
      FindLowerBounds(all.View({ranks + 1}, i * stride + 2), rows, histories[i].ranges);
  }
  CopyAll(to, from);
  return all.ToVector<int64_t>();
}

// All-gathers every rank's int64 words, in rank order. Throws unless all ranks have the same number
// of matrices.
Tensor GatherWords(internal::CollectiveChecker& checker, std::vector<int64_t> mine,
                   int64_t matrices) {
  const internal::CollectiveSignature call{.kind = internal::CollectiveSignature::kSparseAllReduce,
                                           .elements = matrices,
                                           .length = std::ssize(mine)};
  int64_t words = 0;
  std::vector<size_t> byte_sizes;
  for (const int64_t length : checker.VerifyAndGatherLengths(call)) {
    words += length;
    byte_sizes.push_back(length * sizeof(int64_t));
  }
  Tensor all;
  checker.Transfer(call, Device::kCpu, [&](Transport& transport) {
    all = Tensor::Empty({words}, {DType::kInt64});
    transport.AllGather(Tensor::FromVector(std::move(mine)), all, byte_sizes);
  });
  return all;
}

}  // namespace

SparseNotes ShareSparseNotes(Communicator& communicator, const SparseOptions& options,
                             const std::vector<Tensor>& matrices, const std::vector<Tensor>& tables,
                             std::vector<internal::SparseHistory>& histories) {
  const int ranks = communicator.size();
  const Device device = tables.front().device();
  for (size_t i = 0; i < tables.size(); ++i) {
    if (tables[i].device() != device)
      throw BadInput("SparseAllReduce: the matrices are on two devices");
    if (histories[i].table_rows != tables[i].size(0) || histories[i].device != device)
      histories[i] = {tables[i].size(0), device};
  }
  const std::vector<int64_t> counts = ReadCounts(tables, histories, ranks);
  const auto link = static_cast<int64_t>(communicator.checker().TransportFor(device).link());

  // The message holds each matrix's MatrixKind, followed by its SparseNote.
  std::vector<int64_t> words;
  for (size_t i = 0; i < tables.size(); ++i) {
    const int64_t* const read = &counts[i * (3 + ranks)];
    const internal::SparseHistory& history = histories[i];
    std::ranges::copy(KindOf(matrices[i], options), std::back_inserter(words));
    words.insert(words.end(), {read[0], static_cast<int64_t>(FirstAlike(tables, i)), link,
                               history.total, read[1], history.ranges_checksum});
    if (history.ranges_checksum != 0) words.insert(words.end(), read + 2, read + 3 + ranks);
  }
  const Tensor all = GatherWords(communicator.checker(), std::move(words), std::ssize(tables));

  const int64_t* next = all.data<int64_t>();
  std::vector<MatrixKind> kinds;
  SparseNotes notes(tables.size());
  for (int rank = 0; rank < ranks; ++rank) {
    for (size_t i = 0; i < tables.size(); ++i) {
      MatrixKind kind;
      for (int64_t& word : kind) word = *next++;
      if (rank == 0) kinds.push_back(kind);
      if (kind != kinds[i]) {
        throw Failure("ranks disagree on sparse matrix ", i, ": rank 0 sums ",
                      DescribeKind(kinds[i]), ", and rank ", rank, " sums ", DescribeKind(kind));
      }
      SparseNote& note =
          notes[i].emplace_back(next[0], next[1], next[2], next[3], next[4], next[5]);
      next += 6;
      if (note.ranges_checksum != 0) note.cuts.assign(next, next + ranks + 1);
      next += note.cuts.size();
    }
  }
  return notes;
}

}  // namespace lockstep
