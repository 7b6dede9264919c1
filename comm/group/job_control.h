// What the runtime needs of a Communicator besides its collectives.

#ifndef LOCKSTEP_COMM_GROUP_JOB_CONTROL_H_
#define LOCKSTEP_COMM_GROUP_JOB_CONTROL_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "comm/group/communicator.h"
#include "comm/group/watchdog.h"
#include "comm/transport/nccl/nccl_transport.h"

namespace lockstep {

// Sets, for the object's lifetime, how long this rank may keep the others waiting before it counts
// as hung. It does nothing in a job that has no watchdog.
class TimeoutScope {
 public:
  TimeoutScope(const Communicator& communicator, TimeoutPolicy policy);

 private:
  Watchdog::Allow allow_;
};

// For messages: "rank 2", or in a job on several hosts "rank 2 on host b".
std::string NameOfRank(const Communicator& communicator, int rank);

// Sets four bits that travel with this rank's later collectives at no cost. Ranks use them to agree
// to stop or to save.
void SetRequests(Communicator& communicator, uint64_t bits);
// The bits that any rank had set at the last collective.
uint64_t RequestsOfAnyRank(const Communicator& communicator);

// How many collectives this rank has run with other ranks.
int64_t CollectivesSoFar(const Communicator& communicator);

// Whether a thread other than the one that joined the job may make collectives.
bool AllowsOtherThreads(const Communicator& communicator);

// Sends GPU tensors by NCCL from now on, and not through pinned host memory. All ranks call it.
void UseNccl(Communicator& communicator, const GpuSeat& seat);

// Makes the other ranks' next collective throw `error`. Returns the error that all ranks then hold,
// or nothing if the others cannot be reached.
std::optional<Error> ShareFailure(Communicator& communicator, const Error& error);

// An all-reduce with no check that the ranks agree, by which a benchmark finds that check's cost.
void UncheckedAllReduce(Communicator& communicator, const Tensor& tensor);

// Runs collectives whose sizes follow from what the ranks have just exchanged, and skips the check
// that they agree. An error inside counts as a failure of the transport.
void WithoutComparing(Communicator& communicator, const std::function<void()>& collectives);

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_GROUP_JOB_CONTROL_H_
