#ifndef LOCKSTEP_COMM_TRANSPORT_TRANSPORT_H_
#define LOCKSTEP_COMM_TRANSPORT_TRANSPORT_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "comm/transport/message.h"
#include "comm/transport/reduction.h"
#include "ops/tensor/tensor.h"

namespace [[gnu::visibility("default")]] lockstep {

// What carries a transport's bytes, from the fastest to the slowest.
enum class Interconnect : uint8_t { kNvLink, kRdma, kPcie, kSharedMemory, kTcp };

// Moves dense tensors between ranks, and checks nothing: Communicator has made sure that all ranks
// agree. All ranks make each call, also with nothing to send. For a GPU, the work is ordered on the
// current stream. Implement it to run a Communicator over a library of your own.
class Transport {
 public:
  virtual ~Transport() = default;

  // Reduces in place. Every rank gets the same bits. A maximum or minimum takes only integers,
  // because MPI and NCCL do not define one of NaN.
  virtual void AllReduce(const Tensor& tensor, Reduction reduction) = 0;
  virtual void Broadcast(const Tensor& tensor, int root) = 0;
  // Fills `all` with each rank's `mine` in rank order. Rank r has `byte_sizes[r]`.
  virtual void AllGather(const Tensor& mine, const Tensor& all,
                         const std::vector<size_t>& byte_sizes) = 0;
  // Messages between two ranks match in their order. None is empty, or to the rank itself.
  virtual void AllToAll(const std::vector<Message>& sends,
                        const std::vector<Message>& receives) = 0;

  // The slowest kind of link between this rank and another, as far as this rank can tell.
  virtual Interconnect link() const = 0;

  // Whether a thread other than the one that made it may call it.
  virtual bool AllowsOtherThreads() const { return true; }

  // Whether the device has begun a collective and not finished it, for transports whose calls are
  // asynchronous. It throws if a collective or the device has failed. Any thread may call it.
  virtual bool IsBusy() { return false; }
  // Cancels the collectives in progress, just before the process ends. Any thread may call it.
  virtual void Abort() {}
};

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_TRANSPORT_TRANSPORT_H_
