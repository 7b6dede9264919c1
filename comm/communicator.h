#ifndef LOCKSTEP_COMM_COMMUNICATOR_H_
#define LOCKSTEP_COMM_COMMUNICATOR_H_

#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "ops/engine/error.h"
#include "ops/engine/tensor.h"

namespace lockstep {

class Transport;
class Watchdog;

struct Membership {
  int rank = 0;
  int size = 1;
  // The lowest rank on this rank's host.
  int host = 0;
  // Of each rank, for messages.
  std::vector<std::string> host_names;
};

struct Message {
  int peer;
  Tensor tensor;
};

// The ranks of a job. All of them make the same calls in the same order, one thread at a time. Each
// call first compares notes, so ranks that disagree get an error and never a hang or a wrong sum.
// Tensors are dense, on either device.
class Communicator {
 public:
  // This process alone, which needs no MPI.
  Communicator();
  Communicator(Membership membership, std::unique_ptr<Transport> host_transport,
               Watchdog* watchdog = nullptr);
  ~Communicator();
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;

  int rank() const { return membership_.rank; }
  int size() const { return membership_.size; }
  int host() const { return membership_.host; }
  // For messages: "rank 2", or in a job on several hosts "rank 2 on host b".
  std::string NameOfRank(int rank) const;

  // Sums in place. Every rank gets the same bits.
  void AllReduce(const Tensor& tensor);
  void Broadcast(const Tensor& tensor, int root = 0);
  // Joins the ranks' tensors along axis 0, on which they may differ.
  Tensor AllGather(const Tensor& mine);
  // The same for plain structs of int64 words, of which all ranks pass the same number.
  template <typename Words>
  std::vector<Words> AllGatherStructs(const std::vector<Words>& mine) {
    static_assert(std::is_trivially_copyable_v<Words> && sizeof(Words) % 8 == 0);
    const Tensor words = Tensor::Empty({1, std::ssize(mine), sizeof(Words) / 8}, {DType::kInt64});
    std::memcpy(words.bytes(), mine.data(), words.byte_size());
    const Tensor gathered = AllGather(words);
    std::vector<Words> all(mine.size() * size());
    std::memcpy(all.data(), gathered.bytes(), gathered.byte_size());
    return all;
  }
  // Sends tensors on `device` to other ranks, and fills others from them. The messages between two
  // ranks match in their order and sizes.
  void AllToAll(Device device, std::vector<Message> sends, std::vector<Message> receives);
  void Barrier();

  // Bits that travel with each later call at no cost, by which ranks agree to stop or to save.
  void Request(uint64_t bits) { request_ = bits; }
  // Those that any rank had set at the last call.
  uint64_t requested() const { return size() == 1 ? request_ : requested_; }

  // Of tensors so far. An all-reduce counts as a ring would move it.
  int64_t bytes_received() const { return bytes_received_; }
  // The calls so far that reached another rank.
  int64_t calls() const { return calls_; }

  // Gives this rank's error to the others, whose next call throws it. Returns the error that all
  // ranks then hold: that of the lowest rank that failed. Empty if the transport itself has failed.
  std::optional<Error> ShareFailure(const Error& error);

  // GPU tensors go through pinned host memory until this is called.
  void UseGpuTransport(std::unique_ptr<Transport> transport);
  // With none of the checks above, to measure what they cost. There are several ranks.
  Transport& TransportFor(Device device);
  // Null if nothing puts a deadline on the calls.
  Watchdog* watchdog() const { return watchdog_; }

 private:
  struct Call;

  // Valid until the next call.
  std::span<const Call> Exchange(const Call& mine);
  std::span<const Call> Agree(const Call& mine);
  Error ReceiveFailure(std::span<const Call> calls, const Error* mine);
  template <typename Send>
  void Transfer(const Call& call, Device device, const Send& send);

  Membership membership_;
  std::unique_ptr<Transport> host_transport_;
  std::unique_ptr<Transport> gpu_transport_;
  Watchdog* watchdog_ = nullptr;
  std::optional<Error> shared_failure_;
  uint64_t request_ = 0;
  uint64_t requested_ = 0;
  bool mid_transfer_ = false;
  int64_t bytes_received_ = 0;
  int64_t calls_ = 0;
  // Kept, since small collectives would spend much of their time making them.
  Tensor own_call_;
  Tensor all_calls_;
  std::vector<size_t> call_sizes_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_COMMUNICATOR_H_
