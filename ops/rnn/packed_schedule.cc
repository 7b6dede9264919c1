#include "ops/rnn/packed_schedule.h"

#include <omp.h>

#include <algorithm>
#include <functional>
#include <numeric>

namespace lockstep {

PackedSchedule MakePackedSchedule(std::span<const int64_t> starts, int64_t lanes) {
  const auto length_of = [&](int64_t sequence) { return starts[sequence + 1] - starts[sequence]; };
  std::vector<int64_t> longest_first(starts.size() - 1);
  std::iota(longest_first.begin(), longest_first.end(), 0);
  std::ranges::stable_sort(longest_first, std::greater<>(), length_of);

  PackedSchedule schedule{.lanes = std::vector<Lane>(lanes), .tokens = starts.back()};
  for (int64_t index = 0; index < lanes; ++index) {
    Lane& lane = schedule.lanes[index];
    lane.first_row = std::ssize(schedule.order);
    for (int64_t i = index; i < std::ssize(longest_first); i += lanes) {
      const int64_t sequence = longest_first[i];
      schedule.order.push_back(sequence);
      schedule.first_tokens.push_back(starts[sequence]);
      schedule.last_tokens.push_back(starts[sequence + 1] - 1);
      if (i == index) lane.running.resize(length_of(sequence));
      for (int64_t step = 0; step < length_of(sequence); ++step) ++lane.running[step];
    }
  }
  return schedule;
}

int64_t LanesFor(int64_t sequences, int64_t directions) {
  // With fewer rows, a product's time goes into reading the weights.
  constexpr int64_t kFewestRows = 4;
  return std::max<int64_t>(1,
                           std::min(omp_get_max_threads() / directions, sequences / kFewestRows));
}

}  // namespace lockstep
