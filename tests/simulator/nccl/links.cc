#include "tests/simulator/nccl/links.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "absl/log/absl_check.h"
#include "absl/strings/str_cat.h"

namespace lockstep::simulator {
namespace {

int NewSocket() { return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0); }

bool UseAddress(decltype(connect) use, int socket, std::string_view group, int rank) {
  sockaddr_un address{.sun_family = AF_UNIX};
  absl::StrCat(group, "-", rank).copy(address.sun_path + 1, sizeof(address.sun_path) - 1);
  return use(socket, reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0;
}

}  // namespace

Links::Links(std::string_view group, int rank, int ranks) : links_(ranks) {
  const int listener = NewSocket();
  ABSL_CHECK(UseAddress(bind, listener, group, rank) && listen(listener, ranks) == 0);
  for (int peer = 0; peer < rank; ++peer) {
    const int link = links_[peer].socket = NewSocket();
    while (!UseAddress(connect, link, group, peer)) usleep(1000);
    ABSL_CHECK(write(link, &rank, sizeof(rank)) == sizeof(rank));
  }
  for (int later = rank + 1; later < ranks; ++later) {
    const int link = TEMP_FAILURE_RETRY(accept4(listener, nullptr, nullptr, SOCK_CLOEXEC));
    int peer = 0;
    ABSL_CHECK(TEMP_FAILURE_RETRY(recv(link, &peer, sizeof(peer), MSG_WAITALL)) == sizeof(peer));
    links_.at(peer).socket = link;
  }
  close(listener);
}

Links::~Links() {
  for (const Link& link : links_) {
    if (link.socket >= 0) close(link.socket);
  }
}

void Links::Send(int peer, std::string_view message) {
  const size_t size = message.size();
  links_[peer].outgoing.append(reinterpret_cast<const char*>(&size), sizeof(size)).append(message);
}

std::optional<std::string> Links::Receive(int peer) {
  std::string& incoming = links_[peer].incoming;
  size_t size = 0;
  if (incoming.size() >= sizeof(size)) std::memcpy(&size, incoming.data(), sizeof(size));
  if (incoming.size() < sizeof(size) + size) {
    if (links_[peer].has_ended) has_lost_a_peer_ = true;
    return std::nullopt;
  }
  std::string message = incoming.substr(sizeof(size), size);
  incoming.erase(0, sizeof(size) + size);
  return message;
}

bool Links::Flush() {
  bool has_all_left = true;
  for (Link& link : links_) {
    if (link.socket < 0) continue;
    while (link.sent < link.outgoing.size()) {
      const ssize_t sent = send(link.socket, link.outgoing.data() + link.sent,
                                link.outgoing.size() - link.sent, MSG_DONTWAIT | MSG_NOSIGNAL);
      if (sent < 0) break;
      link.sent += sent;
    }
    if (link.sent == link.outgoing.size()) {
      link.outgoing.clear();
      link.sent = 0;
    }
    has_all_left = has_all_left && link.outgoing.empty();

    char buffer[1 << 16];
    ssize_t received = 0;
    while ((received = recv(link.socket, buffer, sizeof(buffer), MSG_DONTWAIT)) > 0)
      link.incoming.append(buffer, received);
    link.has_ended = received == 0 || errno == ECONNRESET;
  }
  return has_all_left;
}

void Links::HangUp() const {
  for (const Link& link : links_) {
    if (link.socket >= 0) shutdown(link.socket, SHUT_RDWR);
  }
}

}  // namespace lockstep::simulator
