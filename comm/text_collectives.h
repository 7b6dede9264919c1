// Collectives for what is no tensor.

#ifndef LOCKSTEP_COMM_TEXT_COLLECTIVES_H_
#define LOCKSTEP_COMM_TEXT_COLLECTIVES_H_

#include <string>
#include <string_view>
#include <vector>

#include "comm/communicator.h"

namespace lockstep {

// Each rank's text, in rank order.
std::vector<std::string> AllGatherText(Communicator& communicator, std::string_view mine);

// Rank 0's text.
inline std::string BroadcastText(Communicator& communicator, std::string_view mine) {
  return AllGatherText(communicator, communicator.rank() == 0 ? mine : "").front();
}

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_TEXT_COLLECTIVES_H_
