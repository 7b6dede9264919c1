#ifndef LOCKSTEP_COMM_GROUP_COLLECTIVE_CHECKER_H_
#define LOCKSTEP_COMM_GROUP_COLLECTIVE_CHECKER_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "comm/group/watchdog.h"
#include "comm/transport/membership.h"
#include "comm/transport/transport.h"

namespace lockstep::internal {

// Describes the collective that one rank is about to run. It is sent as int64 words.
struct CollectiveSignature {
  // NOLINTNEXTLINE(performance-enum-size)
  enum Kind : int64_t {
    kAllReduce,
    kBroadcast,
    kAllGather,
    kReduceScatter,
    kAllToAll,
    kSparseAllReduce,
    kBarrier,
    kFailure
  };

  Kind kind;
  int64_t dtype = 0;
  int64_t device = 0;
  // The tensor's elements. An all-gather gives those of one row, and a sparse all-reduce the number
  // of its matrices.
  int64_t elements = 0;
  // A broadcast's root, an all-reduce's Reduction, or a hash of a reduce-scatter's row counts.
  int64_t argument = 0;

  // Ranks may differ in the fields below.

  // An all-gather's rows, an all-to-all's checksum, or the size of what this rank sends next: the
  // description of its sparse matrices, or its error message.
  int64_t length = 0;
  int64_t status_code = 0;

  static CollectiveSignature On(Kind kind, const Tensor& tensor);
  bool Matches(const CollectiveSignature& other) const;
  // The call in words, for error messages: "an all-reduce of 10 float32 on cpu".
  std::string Describe() const;
};

// What the ranks' signatures of one call have in common.
struct Agreement {
  // The sum of CollectiveSignature::length.
  int64_t total_length = 0;
  bool has_equal_lengths = true;
};

// Checks that a Communicator's ranks all run the same collective. Before each one they add up
// hashes of its signature, in a few words whatever their number. A rank's error, and requests to
// stop or to save, travel in the same sum. Only ranks that disagree gather their whole signatures.
class CollectiveChecker {
 public:
  // A checker for a job of this process alone.
  CollectiveChecker() = default;
  CollectiveChecker(Membership membership, std::unique_ptr<Transport> host_transport,
                    Watchdog* watchdog = nullptr);

  const Membership& membership() const { return membership_; }
  // For messages: "rank 2", or in a job on several hosts "rank 2 on host b".
  std::string NameOfRank(int rank) const;
  // The watchdog that puts a deadline on collectives, or null if there is none.
  Watchdog* watchdog() const { return watchdog_; }

  // Throws if the ranks' signatures differ, or if a rank has failed.
  Agreement Verify(const CollectiveSignature& mine);
  // Verifies a call, and returns each rank's CollectiveSignature::length.
  std::vector<int64_t> VerifyAndGatherLengths(const CollectiveSignature& mine);
  // Calls `send` with the device's transport, under the watchdog's deadline.
  template <typename Send>
  void Transfer(const CollectiveSignature& call, Device device, const Send& send) {
    const Watchdog::Wait wait(watchdog_, [&call] { return call.Describe(); });
    // Stays set if `send` throws: the other ranks are then somewhere that no message reaches.
    mid_transfer_ = true;
    send(TransportFor(device));
    mid_transfer_ = !compares_calls_;
  }
  // Runs `collectives` without checking that the ranks' calls match, for calls that follow from
  // data that the ranks have just exchanged. Verify then assumes that all ranks make this rank's
  // call, so an all-gather's parts must be equal. An error inside counts as a failure of the
  // transport.
  void WithoutComparing(const std::function<void()>& collectives);
  bool compares_calls() const { return compares_calls_; }
  // How many collectives this rank has run with other ranks.
  int64_t calls() const { return calls_; }

  // Two bits that travel with each later call at no cost, by which ranks agree to stop or to save.
  void Request(uint64_t bits) { request_ = bits; }
  // The bits that any rank had passed to Request, as of the last collective.
  uint64_t requested() const { return membership_.size == 1 ? request_ : requested_; }

  // Gives this rank's error to the others, whose next call throws it. Returns the error that all
  // ranks then hold: that of the lowest rank that failed. Empty if a transport itself has failed,
  // or the GPU under it, since the others may then be waiting where no message reaches.
  std::optional<Error> ShareFailure(const Error& error);

  // GPU tensors go through pinned host memory until this is called.
  void UseGpuTransport(std::unique_ptr<Transport> transport);
  // The transport for tensors on this device. Needs more than one rank.
  Transport& TransportFor(Device device);
  bool AllowsOtherThreads() const {
    return !host_transport_ || host_transport_->AllowsOtherThreads();
  }

 private:
  struct Digest;

  Digest SumDigests(const CollectiveSignature& mine);
  std::vector<CollectiveSignature> GatherCalls(const CollectiveSignature& mine);
  Error Disagreement(std::span<const CollectiveSignature> calls) const;
  bool HasGpuFailed();
  Error ReceiveFailure(std::span<const CollectiveSignature> calls, const Error* mine);

  Membership membership_;
  std::unique_ptr<Transport> host_transport_;
  std::unique_ptr<Transport> gpu_transport_;
  Watchdog* watchdog_ = nullptr;
  std::optional<Error> shared_failure_;
  uint64_t request_ = 0;
  uint64_t requested_ = 0;
  bool mid_transfer_ = false;
  bool compares_calls_ = true;
  int64_t calls_ = 0;
  // Reused, since allocating it would slow small collectives.
  Tensor digest_;
};

}  // namespace lockstep::internal

#endif  // LOCKSTEP_COMM_GROUP_COLLECTIVE_CHECKER_H_
