#include "runtime/checkpoint/background_writes.h"

#include <chrono>
#include <utility>

#include "ops/base/error.h"
#include "ops/device/backend.h"

namespace lockstep {

std::shared_ptr<char> RoomForCopy(size_t bytes) {
  Backend& host = BackendOf(Device::kCpu);
  char* const memory = static_cast<char*>(host.Allocate(bytes + 1));
  if (memory == nullptr) throw Failure("out of memory for a checkpoint's ", bytes >> 20, " MiB");
  return {memory, [&host](char* freed) { host.Free(freed); }};
}

void BackgroundWrites::Start() {
  if (queued_.empty()) return;
  running_ = std::async(std::launch::async, [writes = std::exchange(queued_, {})]() mutable {
    // Each write gives up its copy as it ends.
    for (std::function<void()>& write : writes) std::exchange(write, nullptr)();
  });
}

bool BackgroundWrites::IsRunning() {
  if (running_.valid() && running_.wait_for(std::chrono::seconds(0)) == std::future_status::ready)
    Wait();
  return running_.valid();
}

void BackgroundWrites::Wait() {
  if (running_.valid()) running_.get();
}

}  // namespace lockstep
