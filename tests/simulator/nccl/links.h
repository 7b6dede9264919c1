#ifndef LOCKSTEP_TESTS_SIMULATOR_NCCL_LINKS_H_
#define LOCKSTEP_TESTS_SIMULATOR_NCCL_LINKS_H_

#include <atomic>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep::simulator {

// Messages between the processes of one NCCL communicator. They go by Unix sockets with abstract
// names, which stay on this host and leave nothing behind.
class Links {
 public:
  // Blocks until all ranks of the group with this name have come.
  Links(std::string_view group, int rank, int ranks);
  ~Links();
  Links(const Links&) = delete;
  Links& operator=(const Links&) = delete;

  // One thread calls these three, and none of them waits.
  void Send(int peer, std::string_view message);
  std::optional<std::string> Receive(int peer);
  // Moves what bytes it can, and returns whether all that was sent has left.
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
