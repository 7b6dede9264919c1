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
  // In a training step, where a busy rank may be in an endless loop.
  kNone,
  // For as long as it uses the processor.
  kWhileBusy,
  // The same, with pauses of up to ten timeouts, as a slow disk causes.
  kLong,
  // While a person may be paging through its output.
  kEndless
};

// Ends this process, with a message and status 1, when the job hangs. Nothing gentler can: a
// collective cannot be cancelled. One thread exchanges beats, and another keeps the time and calls
// no library, so it acts even when MPI or CUDA blocks the first.
class Watchdog {
 public:
  // `self` names this rank in messages while it is not connected.
  Watchdog(double timeout_seconds, std::string self);
  ~Watchdog();

  // Between these two it can tell which rank is at fault. All ranks call both.
  void Connect(int rank, std::vector<std::string> hosts, std::unique_ptr<HeartbeatChannel> channel);
  void Disconnect();

  // A transport whose collectives go on after its calls return. It must live until Disconnect.
  void Watch(Transport* transport) { asynchronous_ = transport; }

  // Marks this rank as waiting for others. Here and below, a null watchdog does nothing.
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

  // Outside any of these, a rank has TimeoutPolicy::kWhileBusy.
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
  // Those that had finished by this rank's last beat.
  int64_t gpu_calls_ = 0;

  std::mutex mutex_;
  std::condition_variable_any stopped_;
  std::function<std::string()> waiting_in_;
  int64_t progress_ = 0;
  std::optional<HangDetector> detector_;
  // What the beats' thread has met. Empty if a peer gave up, and has said why.
  std::optional<std::string> failure_;

  std::jthread heartbeats_;
  std::jthread clock_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_GROUP_WATCHDOG_H_
