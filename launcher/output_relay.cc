#include "launcher/output_relay.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>

#include "ops/engine/error.h"

namespace lockstep {

OutputRelay::OutputRelay() {
  if (pipe2(pipe_, O_CLOEXEC) != 0) throw Failure("cannot create a pipe: ", std::strerror(errno));
}

void OutputRelay::RedirectThisChild() const { dup2(pipe_[1], STDOUT_FILENO); }

void OutputRelay::Start() {
  close(pipe_[1]);
  std::signal(SIGPIPE, SIG_IGN);
  thread_ = std::jthread([this] { Copy(); });
}

void OutputRelay::Copy() {
  std::array<char, 1 << 16> buffer{};
  for (ssize_t bytes = 0; (bytes = read(pipe_[0], buffer.data(), buffer.size())) > 0;) {
    if (write_error_ != 0) continue;
    if (std::fwrite(buffer.data(), bytes, 1, stdout) == 1 && std::fflush(stdout) == 0) continue;
    write_error_ = errno;
    kill(getpid(), SIGTERM);
  }
  close(pipe_[0]);
}

void OutputRelay::Finish() {
  thread_.join();
  if (write_error_ != 0)
    throw Failure("cannot write to standard output: ", std::strerror(write_error_));
}

}  // namespace lockstep
