#include "comm/sparse_choice.h"

#include <algorithm>

namespace lockstep {

SparseAlgorithm ChooseAlgorithm(const SparseWorkload& work) {
  const auto ranks = static_cast<double>(work.ranks);
  const auto total = static_cast<double>(work.total_rows);
  const auto table = static_cast<double>(work.table_rows);
  // With half of the rows on each of many ranks, ids and sorting save too little to pay for
  // themselves.
  if (work.ranks > 2 && total / ranks >= table / 2) return SparseAlgorithm::kDense;

  // Costs are in rows merged. `owner` has four more rounds, each as slow as merging this many
  // bytes.
  constexpr double kRoundBytes = 64 << 10;
  const double receive = work.shares_memory ? 1 : 8;
  const double from_others = receive * (ranks - 1) / ranks;
  const double distinct = std::min(table, work.distinct_fraction * total);
  const double gather = total * from_others + total;
  const double owner = (total / ranks + distinct) * from_others + total / ranks +
                       4 * kRoundBytes * receive / static_cast<double>(work.row_bytes);
  return owner < gather ? SparseAlgorithm::kOwner : SparseAlgorithm::kGather;
}

}  // namespace lockstep
