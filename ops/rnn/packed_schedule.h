#ifndef LOCKSTEP_OPS_RNN_PACKED_SCHEDULE_H_
#define LOCKSTEP_OPS_RNN_PACKED_SCHEDULE_H_

#include <cstdint>
#include <span>
#include <vector>

namespace lockstep {

// Sequences that step together, longest first, so that those still running are always the first.
struct Lane {
  // The lane's first row in its PackedSchedule.
  int64_t first_row = 0;
  // For each step, how many sequences are still running.
  std::vector<int64_t> running;
};

// Deals sequences out to lanes, which share no state. A thread takes a whole lane through all of
// its steps, and never waits for another.
struct PackedSchedule {
  // For each row: its sequence, and that sequence's first and last token.
  std::vector<int64_t> order;
  std::vector<int64_t> first_tokens;
  std::vector<int64_t> last_tokens;
  std::vector<Lane> lanes;
  int64_t tokens = 0;
};

// `starts` has the offset of each sequence's first token, and then the number of tokens.
PackedSchedule MakePackedSchedule(std::span<const int64_t> starts, int64_t lanes);

// How many lanes in each direction keep the threads busy.
int64_t LanesFor(int64_t sequences, int64_t directions);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_RNN_PACKED_SCHEDULE_H_
