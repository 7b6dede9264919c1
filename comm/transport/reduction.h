#ifndef LOCKSTEP_COMM_TRANSPORT_REDUCTION_H_
#define LOCKSTEP_COMM_TRANSPORT_REDUCTION_H_

#include <cstdint>

namespace [[gnu::visibility("default")]] lockstep {

// How an all-reduce combines the ranks' values of each element.
enum class Reduction : uint8_t { kSum, kMaximum, kMinimum };

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_TRANSPORT_REDUCTION_H_
