#ifndef LOCKSTEP_COMM_TRANSPORT_MESSAGE_H_
#define LOCKSTEP_COMM_TRANSPORT_MESSAGE_H_

#include "ops/tensor/tensor.h"

namespace [[gnu::visibility("default")]] lockstep {

// A tensor that is sent to, or received from, the rank `peer`.
struct Message {
  int peer;
  Tensor tensor;
};

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_TRANSPORT_MESSAGE_H_
