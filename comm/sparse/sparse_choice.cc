#include "comm/sparse/sparse_choice.h"

#include <algorithm>

namespace lockstep {
namespace {

// An interconnect's bandwidth and latency. The figures are rough, since only their proportions
// matter, and those for GPUs come from data sheets.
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
  // When each of many ranks stores half of the table, sending ids and sorting cost more than they
  // save.
  if (work.ranks > 2 && total / ranks >= table / 2) return SparseAlgorithm::kDense;

  const InterconnectSpeed link = SpeedOf(work.link);
  const auto row_bytes = static_cast<double>(work.row_bytes);
  // The seconds that each row of a set costs to receive, given that this rank already has its own
  // share of the set.
  const double receive = row_bytes / link.bytes_per_second * (ranks - 1) / ranks;
  const double merge = row_bytes / (work.device == Device::kCuda ? 400e9 : 4e9);
  const double distinct = std::min(table, work.distinct_fraction * total);
  const double gather = total * (receive + merge);
  // `owner` takes two more rounds than `gather`: one for the sizes of the sums, and one for the
  // sums.
  const double owner = gather / ranks + distinct * receive + 2 * link.seconds_per_round;
  return owner < gather ? SparseAlgorithm::kOwner : SparseAlgorithm::kGather;
}

}  // namespace lockstep
