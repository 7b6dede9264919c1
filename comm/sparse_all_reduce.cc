#include "comm/sparse_all_reduce.h"

#include <algorithm>
#include <utility>

#include "ops/engine/tensor_state.h"
#include "ops/shape/shape_ops.h"
#include "ops/sparse/row_merge.h"

namespace lockstep {
namespace {

// The one read from the device that an exchange needs.
std::vector<int64_t> StoredCounts(const std::vector<Tensor>& matrices) {
  std::vector<Tensor> counts;
  counts.reserve(matrices.size());
  for (const Tensor& matrix : matrices) counts.push_back(matrix.state().rows->count);
  return Stack(counts).ToVector<int64_t>();
}

// For each matrix, the first one that has the same ids on every rank, which may be itself.
std::vector<int64_t> FindIdOwners(Communicator& communicator, const std::vector<Tensor>& matrices,
                                  const std::vector<int64_t>& counts) {
  const int64_t count = std::ssize(matrices);
  std::vector<int64_t> differences(count * count);
  for (int64_t a = 0; a < count; ++a) {
    for (int64_t b = 0; b < a; ++b) {
      const bool same_ids =
          matrices[a].state().rows == matrices[b].state().rows || counts[a] + counts[b] == 0;
      differences[a * count + b] = same_ids && matrices[a].size(0) == matrices[b].size(0) ? 0 : 1;
    }
  }
  const Tensor votes = Tensor::FromVector(std::move(differences));
  communicator.AllReduce(votes);

  std::vector<int64_t> owners;
  for (int64_t a = 0; a < count; ++a) {
    const int64_t* row = votes.data<int64_t>() + a * count;
    owners.push_back(std::find(row, row + a, 0) - row);
  }
  return owners;
}

}  // namespace

std::vector<Tensor> AllReduceRowSparse(Communicator& communicator,
                                       const std::vector<Tensor>& matrices) {
  for (const Tensor& matrix : matrices) {
    if (matrix.storage() != Storage::kRowSparse) {
      throw BadInput("AllReduceRowSparse: ", matrix.Describe(), " is not row-sparse");
    }
  }
  if (communicator.size() == 1 || matrices.empty()) return matrices;

  const std::vector<int64_t> counts = StoredCounts(matrices);
  const std::vector<int64_t> owners = FindIdOwners(communicator, matrices, counts);
  std::vector<internal::IdGroups> groups(matrices.size());
  std::vector<Tensor> sums;
  for (int64_t i = 0; i < std::ssize(matrices); ++i) {
    const internal::TensorState& matrix = matrices[i].state();
    if (owners[i] == i) {
      const Tensor ids = communicator.AllGather(matrix.rows->ids.View({counts[i]}));
      groups[i] = GroupIds(ids, ids.elements(), matrix.shape[0], communicator.size());
    }
    const Tensor rows = communicator.AllGather(matrix.values.View(matrix.shape.With(0, counts[i])));
    sums.push_back(SumGroups(groups[owners[i]], rows, matrix.shape[0]));
  }
  return sums;
}

}  // namespace lockstep
