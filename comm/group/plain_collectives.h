// Collectives for structs and text, which travel in tensors on the CPU.

#ifndef LOCKSTEP_COMM_GROUP_PLAIN_COLLECTIVES_H_
#define LOCKSTEP_COMM_GROUP_PLAIN_COLLECTIVES_H_

#include <algorithm>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "comm/group/communicator.h"

namespace lockstep {

// Each rank's structs of int64 words, in rank order. All ranks pass the same number.
template <typename Words>
std::vector<Words> AllGatherStructs(Communicator& communicator, const std::vector<Words>& mine) {
  static_assert(std::is_trivially_copyable_v<Words> && sizeof(Words) % 8 == 0);
  const Tensor words = Tensor::Empty({1, std::ssize(mine), sizeof(Words) / 8}, {DType::kInt64});
  std::ranges::copy(std::as_bytes(std::span(mine)), words.bytes());
  const Tensor gathered = communicator.AllGather(words);
  std::vector<Words> all(mine.size() * communicator.size());
  std::copy_n(gathered.bytes(), gathered.byte_size(), reinterpret_cast<std::byte*>(all.data()));
  return all;
}

// Each rank's text, in rank order.
std::vector<std::string> AllGatherText(Communicator& communicator, std::string_view mine);

// Returns rank 0's text on every rank.
std::string BroadcastText(Communicator& communicator, std::string_view mine);

// Whether `mine` is true on any rank.
bool IsTrueOnAnyRank(Communicator& communicator, bool mine);

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_GROUP_PLAIN_COLLECTIVES_H_
