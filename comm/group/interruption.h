#ifndef LOCKSTEP_COMM_GROUP_INTERRUPTION_H_
#define LOCKSTEP_COMM_GROUP_INTERRUPTION_H_

#include <atomic>

namespace lockstep::internal {

// A signal handler sets this to a message. Each later collective of this process then throws it as
// an Error with the status Cancelled, which ends all ranks in good order.
inline std::atomic<const char*> interruption = nullptr;

}  // namespace lockstep::internal

#endif  // LOCKSTEP_COMM_GROUP_INTERRUPTION_H_
