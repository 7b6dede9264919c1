#ifndef LOCKSTEP_TESTS_SIMULATOR_NCCL_LINKS_H_
#define LOCKSTEP_TESTS_SIMULATOR_NCCL_LINKS_H_

#include <atomic>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep::simulator {

// Carries messages between the processes of one simulated NCCL communicator. They go by Unix
// sockets with abstract names, which stay on this host and leave no file behind.
class Links {
 public:
  // Connects to the other ranks of `group`, and blocks until all of them have joined.
  Links(std::string_view group, int rank, int ranks);
  ~Links();
  Links(const Links&) = delete;
  Links& operator=(const Links&) = delete;

  // Send, Receive and Flush never wait, and only one thread may call them.
  void Send(int peer, std::string_view message);
  std::optional<std::string> Receive(int peer);
  // Transfers as many bytes as it can without waiting, and returns whether every sent message has
  // left.
  bool Flush();

  // Whether a peer ended while a message from it was wanted.
  bool has_lost_a_peer() const { return has_lost_a_peer_; }
  // Lets the peers know that nothing more will come. Any thread may call it.
  void HangUp() const;

 private:
  struct Link {
    int socket = -1;
    std::string outgoing;
    size_t sent = 0;
    std::string incoming;
    bool has_ended = false;
  };

  std::vector<Link> links_;
  std::atomic<bool> has_lost_a_peer_ = false;
};

}  // namespace lockstep::simulator

#endif  // LOCKSTEP_TESTS_SIMULATOR_NCCL_LINKS_H_
