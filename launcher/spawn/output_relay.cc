#include "launcher/spawn/output_relay.h"

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>

#include "ops/base/error.h"

namespace lockstep {

void OutputRelay::Start() {
  std::signal(SIGPIPE, SIG_IGN);
  // The thread does not wait for the pipe to close, since a daemon of ssh's may hold it open.
  thread_ = std::jthread([this](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      if (!Copy()) WaitForInput({pipe_.reader()}, 20);
    }
    while (Copy()) continue;
  });
}

bool OutputRelay::Copy() {
  const std::string text = pipe_.Read(1 << 16);
  if (kept_ != nullptr) *kept_ += text;
  if (text.empty() || kept_ != nullptr || write_error_ != 0) return !text.empty();
  is_blocked_ = true;
  if (std::fwrite(text.data(), text.size(), 1, stdout) != 1 || std::fflush(stdout) != 0)
    write_error_ = errno;
  is_blocked_ = false;
  return true;
}

void OutputRelay::RequireAllWritten() const {
  if (write_error_ != 0)
    throw Failure("cannot write to standard output: ", std::strerror(write_error_));
}

}  // namespace lockstep
