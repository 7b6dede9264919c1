#include "comm/sparse/owner_ranges.h"

#include <algorithm>
#include <numeric>

#include "ops/pattern/structure.h"

namespace lockstep {

bool OwnerCuts::AreEven() const {
  // Merging this many extra rows takes less time than a round of communication.
  constexpr int64_t kSlackRows = 1024;
  std::vector<int64_t> loads(ranks);
  for (int from = 0; from < ranks; ++from) {
    for (int owner = 0; owner < ranks; ++owner)
      loads[owner] += Part(from, owner).second - Part(from, owner).first;
  }
  const int64_t share = std::reduce(loads.begin(), loads.end()) / ranks;
  return std::ranges::max(loads) <= share + share / 4 + kSlackRows;
}

std::vector<int64_t> ChooseOwnerRanges(Communicator& communicator, const Tensor& ids,
                                       const std::vector<int64_t>& counts, int64_t table_rows) {
  const int ranks = communicator.size();
  const int64_t samples = std::clamp(16 * ranks, 64, 1024);
  const int64_t count = ids.elements();
  std::vector<int64_t> places(samples);
  for (int64_t i = 0; i < samples; ++i) places[i] = (2 * i + 1) * count / (2 * samples);
  const Tensor own =
      count == 0
          ? Tensor::Zeros({samples}, {DType::kInt64})
          : Pick(ids, Tensor::FromVector(std::move(places)).To(ids.device())).To(Device::kCpu);

  // Each sampled id is weighted by the number of rows on its rank.
  std::vector<std::pair<int64_t, int64_t>> weighted;
  for (const int64_t id : communicator.AllGather(own).ToVector<int64_t>())
    weighted.emplace_back(id, counts[weighted.size() / samples]);
  std::ranges::sort(weighted);
  const int64_t total = samples * std::reduce(counts.begin(), counts.end());
  std::vector<int64_t> firsts = {0};
  int64_t below = 0;
  for (const auto& [id, weight] : weighted) {
    while (std::ssize(firsts) < ranks && below >= total / ranks * std::ssize(firsts))
      firsts.push_back(id);
    below += weight;
  }
  firsts.resize(ranks + 1, table_rows);
  return firsts;
}

}  // namespace lockstep
