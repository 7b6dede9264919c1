#ifndef LOCKSTEP_COMM_GROUP_WATCHDOG_H_
#define LOCKSTEP_COMM_GROUP_WATCHDOG_H_

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "comm/group/hang_detector.h"
#include "comm/transport/heartbeat.h"

namespace lockstep {

class Transport;

// How long a live rank may keep the others waiting, beyond the timeout.
enum class TimeoutPolicy : uint8_t {
  // No longer than the timeout. For a training step, where a busy rank may be in an endless loop.
  kNone,
  // No limit while the rank uses the processor.
  kWhileBusy,
  // As kWhileBusy, and the rank may also be idle for ten times the timeout, as on a slow disk.
  kLong,
  // No limit at all, for when a person may be paging through the rank's output.
  kEndless
};

// Ends this process, with a message and status 1, when the job hangs. Nothing gentler can: a
// collective cannot be cancelled. One thread exchanges heartbeats, and another keeps the time and
// calls no library, so it acts even when MPI or CUDA blocks the first.
class Watchdog {
 public:
  // `self` names this rank in messages while it is not connected.
  Watchdog(double timeout_seconds, std::string self);
  ~Watchdog();

  // While connected, it exchanges heartbeats and can name the rank at fault. All ranks call both.
  void Connect(int rank, std::vector<std::string> hosts, std::unique_ptr<HeartbeatChannel> channel);
  void Disconnect();

  // Also watches a transport whose collectives are asynchronous. It must live until Disconnect.
  void Watch(Transport* transport) { asynchronous_ = transport; }

  // Marks this rank as waiting for others, for the object's lifetime. `watchdog` may be null.
  class Wait {
   public:
    // `describe` names the collective, and is called from another thread.
    Wait(Watchdog* watchdog, std::function<std::string()> describe);
    ~Wait();
    Wait(const Wait&) = delete;
    Wait& operator=(const Wait&) = delete;

   private:
    void Swap();

    Watchdog* watchdog_;
    std::function<std::string()> describe_;
  };

  // Sets the TimeoutPolicy for the object's lifetime, in place of kWhileBusy. `watchdog` may be
  // null.
  class Allow {
   public:
    Allow(Watchdog* watchdog, TimeoutPolicy policy);
    ~Allow();
    Allow(const Allow&) = delete;
    Allow& operator=(const Allow&) = delete;

   private:
    Watchdog* watchdog_;
    TimeoutPolicy previous_ = TimeoutPolicy::kWhileBusy;
  };

 private:
  void KeepTime(const std::stop_token& stop);
  void ExchangeHeartbeats(const std::stop_token& stop, int rank, const std::vector<int>& peers,
                          HeartbeatChannel& channel);
  Heartbeat OwnHeartbeat(int rank, double idle_for);
  void ReceiveHeartbeats(HeartbeatChannel& channel);
  [[noreturn]] void GiveUp(const std::string& message);

  const double timeout_;
  const std::string self_;
  std::atomic<TimeoutPolicy> policy_ = TimeoutPolicy::kWhileBusy;
  std::atomic<Transport*> asynchronous_ = nullptr;
  std::atomic<bool> gave_up_ = false;
  // How many calls to the GPU had returned by this rank's last heartbeat.
  int64_t gpu_calls_ = 0;

  std::mutex mutex_;
  std::condition_variable_any stopped_;
  std::function<std::string()> waiting_in_;
  int64_t progress_ = 0;
  std::optional<HangDetector> detector_;
  // An error that the heartbeat thread met. The text is empty if a peer gave up and printed why.
  std::optional<std::string> failure_;

  std::jthread heartbeats_;
  std::jthread clock_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_GROUP_WATCHDOG_H_
