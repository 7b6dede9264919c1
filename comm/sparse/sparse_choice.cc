#include "comm/sparse/sparse_choice.h"

#include <algorithm>

namespace lockstep {
namespace {

// Rough figures, since only their proportions matter. Those for GPUs are from data sheets.
struct InterconnectSpeed {
  double bytes_per_second;
  double seconds_per_round;
};

InterconnectSpeed SpeedOf(Interconnect link) {
  switch (link) {
    case Interconnect::kNvLink:
      return {300e9, 75e-6};
    case Interconnect::kRdma:
      return {25e9, 75e-6};
    case Interconnect::kPcie:
      return {20e9, 75e-6};
    case Interconnect::kSharedMemory:
      return {4e9, 32e-6};
    case Interconnect::kTcp:
      return {0.5e9, 250e-6};
  }
  return {};
}

}  // namespace

SparseAlgorithm ChooseAlgorithm(const SparseWorkload& work) {
  const auto ranks = static_cast<double>(work.ranks);
  const auto total = static_cast<double>(work.total_rows);
  const auto table = static_cast<double>(work.table_rows);
  // With half of the rows on each of many ranks, ids and sorting save too little to pay for
  // themselves.
  if (work.ranks > 2 && total / ranks >= table / 2) return SparseAlgorithm::kDense;

  const InterconnectSpeed link = SpeedOf(work.link);
  const auto row_bytes = static_cast<double>(work.row_bytes);
  // The seconds for each row of a set, of which the other ranks hold all but this rank's share.
  const double receive = row_bytes / link.bytes_per_second * (ranks - 1) / ranks;
  const double merge = row_bytes / (work.device == Device::kCuda ? 400e9 : 4e9);
  const double distinct = std::min(table, work.distinct_fraction * total);
  const double gather = total * (receive + merge);
  // Its two further rounds share the sizes of the sums, and then the sums.
  const double owner = gather / ranks + distinct * receive + 2 * link.seconds_per_round;
  return owner < gather ? SparseAlgorithm::kOwner : SparseAlgorithm::kGather;
}

}  // namespace lockstep
