#ifndef LOCKSTEP_COMM_TRANSPORT_HEARTBEAT_H_
#define LOCKSTEP_COMM_TRANSPORT_HEARTBEAT_H_

#include <array>
#include <cstdint>
#include <optional>

namespace lockstep {

// What a rank regularly sends to show that it is alive and what it is doing. It travels as bytes.
struct Heartbeat {
  enum class Farewell : uint8_t { kNone, kFinished, kGaveUp };

  int32_t rank = 0;
  // Changes whenever the rank begins or ends a wait.
  int64_t progress = 0;
  // Whether the rank's TimeoutPolicy lets it keep the others waiting now.
  bool is_working = false;
  // Whether one call to the GPU has blocked since the last heartbeat, outside any collective.
  bool waits_for_gpu = false;
  // Why the rank is leaving. Only its last heartbeat sets this.
  Farewell farewell = Farewell::kNone;
  // Describes the collective that the rank is waiting in. Empty if it is not waiting.
  std::array<char, 128> waiting_in{};

  bool is_waiting() const { return waiting_in[0] != '\0'; }
};

// Carries heartbeats apart from the collectives. One thread uses it, and no call waits or throws.
class HeartbeatChannel {
 public:
  virtual ~HeartbeatChannel() = default;

  // False if the last heartbeat to `peer` has not left yet, and this one was dropped.
  virtual bool Send(int peer, const Heartbeat& heartbeat) = 0;
  virtual std::optional<Heartbeat> Receive() = 0;
};

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_TRANSPORT_HEARTBEAT_H_
