#ifndef LOCKSTEP_COMM_TRANSPORT_HEARTBEAT_H_
#define LOCKSTEP_COMM_TRANSPORT_HEARTBEAT_H_

#include <array>
#include <cstdint>
#include <optional>

namespace lockstep {

// A rank's sign of life. It travels as bytes.
struct Heartbeat {
  enum class Farewell : uint8_t { kNone, kFinished, kGaveUp };

  int32_t rank = 0;
  // Changes whenever the rank begins or ends a wait.
  int64_t progress = 0;
  // Whether it has a good reason to keep others waiting.
  bool is_working = false;
  // Whether its GPU has held one call up since its last beat, and is not inside a collective.
  bool waits_for_gpu = false;
  // Set in its last beat.
  Farewell farewell = Farewell::kNone;
  // The collective, or empty if it is not waiting.
  std::array<char, 128> waiting_in{};

  bool is_waiting() const { return waiting_in[0] != '\0'; }
};

// Carries beats beside the collectives, on one thread. Neither call waits or throws.
class HeartbeatChannel {
 public:
  virtual ~HeartbeatChannel() = default;

  // False if the last beat to `peer` has not left yet, and this one was dropped.
  virtual bool Send(int peer, const Heartbeat& heartbeat) = 0;
  virtual std::optional<Heartbeat> Receive() = 0;
};

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_TRANSPORT_HEARTBEAT_H_
