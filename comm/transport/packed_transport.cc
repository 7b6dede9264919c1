#include "comm/transport/packed_transport.h"

#include <numeric>

#include "ops/device/stream.h"

namespace lockstep {
namespace {

int64_t WordsIn(size_t bytes) { return static_cast<int64_t>(bytes / sizeof(int32_t)); }

// Calls `visit` with each message's tensor and its address in the packed words.
template <typename Visit>
void ForEachPlace(const std::vector<Message>& messages, const PackedTransport::Packed& packed,
                  const Visit& visit) {
  std::vector<int64_t> next(packed.counts.size());
  std::exclusive_scan(packed.counts.begin(), packed.counts.end(), next.begin(), int64_t{0});
  for (const auto& [peer, tensor] : messages) {
    visit(tensor, packed.words.data<int32_t>() + next[peer]);
    next[peer] += WordsIn(tensor.byte_size());
  }
}

}  // namespace

PackedTransport::Packed PackedTransport::RoomFor(const std::vector<Message>& messages) const {
  std::vector<int64_t> counts(size_);
  for (const auto& [peer, tensor] : messages) counts[peer] += WordsIn(tensor.byte_size());
  return {Tensor::Empty({std::reduce(counts.begin(), counts.end())}, {DType::kInt32, device_}),
          counts};
}

void PackedTransport::AllToAll(const std::vector<Message>& sends,
                               const std::vector<Message>& receives) {
  const Packed sent = RoomFor(sends);
  const Packed received = RoomFor(receives);
  ForEachPlace(sends, sent, [&](const Tensor& tensor, int32_t* place) {
    CopyBytes(place, device_, tensor.bytes(), device_, tensor.byte_size());
  });
  AllToAllPacked(sent, received);
  ForEachPlace(receives, received, [&](const Tensor& tensor, const int32_t* place) {
    CopyBytes(tensor.bytes(), device_, place, device_, tensor.byte_size());
  });
}

void PackedTransport::AllGather(const Tensor& mine, const Tensor& all,
                                const std::vector<size_t>& byte_sizes) {
  std::vector<Message> sends;
  std::vector<Message> receives;
  int64_t offset = 0;
  for (int peer = 0; peer < size_; ++peer) {
    const Tensor part =
        all.View({static_cast<int64_t>(byte_sizes[peer] / SizeOf(all.dtype()))}, offset);
    offset += part.elements();
    if (peer == rank_) {
      CopyBytes(part.bytes(), device_, mine.bytes(), device_, part.byte_size());
      continue;
    }
    sends.push_back({peer, mine});
    receives.push_back({peer, part});
  }
  AllToAll(sends, receives);
}

}  // namespace lockstep
