#ifndef LOCKSTEP_COMM_TRANSPORT_PACKED_TRANSPORT_H_
#define LOCKSTEP_COMM_TRANSPORT_PACKED_TRANSPORT_H_

#include <cstdint>
#include <vector>

#include "comm/transport/transport.h"

namespace lockstep {

// A Transport for a library whose all-to-all takes one buffer each way, as all_to_all_single does
// in PyTorch. It packs all messages for a peer together, so an exchange is a single collective.
class PackedTransport : public Transport {
 public:
  // One direction of an all-to-all: an int32 vector, and how many of its words each rank has.
  struct Packed {
    Tensor words;
    std::vector<int64_t> counts;
  };

  PackedTransport(int rank, int size, Device device) : rank_(rank), size_(size), device_(device) {}

  void AllGather(const Tensor& mine, const Tensor& all,
                 const std::vector<size_t>& byte_sizes) final;
  void AllToAll(const std::vector<Message>& sends, const std::vector<Message>& receives) final;

 private:
  virtual void AllToAllPacked(const Packed& sent, const Packed& received) = 0;

  Packed RoomFor(const std::vector<Message>& messages) const;

  const int rank_;
  const int size_;
  const Device device_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_TRANSPORT_PACKED_TRANSPORT_H_
