#include <map>

#include "comm/transport/mpi/mpi_check.h"
#include "comm/transport/mpi/mpi_world.h"

namespace lockstep {
namespace {

// Errors of MPI are ignored: they lose a heartbeat, which the HangDetector notices.
class MpiHeartbeats final : public HeartbeatChannel {
 public:
  ~MpiHeartbeats() override {
    for (auto& [peer, sent] : sent_) MPI_Wait(&sent.request, MPI_STATUS_IGNORE);
    MPI_Comm_free(&ranks_);
  }

  bool Send(int peer, const Heartbeat& heartbeat) override {
    Sent& sent = sent_[peer];
    int has_left = 0;
    MPI_Test(&sent.request, &has_left, MPI_STATUS_IGNORE);
    if (has_left == 0) return false;
    sent.heartbeat = heartbeat;
    return MPI_Isend(&sent.heartbeat, sizeof(Heartbeat), MPI_BYTE, peer, /*tag=*/0, ranks_,
                     &sent.request) == MPI_SUCCESS;
  }

  std::optional<Heartbeat> Receive() override {
    int has_come = 0;
    MPI_Message message = MPI_MESSAGE_NULL;
    // The first probe may only be what makes MPI read its queues.
    for (int tries = 0; tries < 2 && has_come == 0; ++tries)
      MPI_Improbe(MPI_ANY_SOURCE, /*tag=*/0, ranks_, &has_come, &message, MPI_STATUS_IGNORE);
    Heartbeat heartbeat;
    if (has_come == 0 || MPI_Mrecv(&heartbeat, sizeof(heartbeat), MPI_BYTE, &message,
                                   MPI_STATUS_IGNORE) != MPI_SUCCESS)
      return std::nullopt;
    return heartbeat;
  }

 private:
  struct Sent {
    Heartbeat heartbeat;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  MPI_Comm ranks_ = mpi::Duplicate(MPI_COMM_WORLD);
  std::map<int, Sent> sent_;
};

}  // namespace

std::unique_ptr<HeartbeatChannel> OpenMpiHeartbeats() {
  int level = 0;
  mpi::Check(MPI_Query_thread(&level), "report its thread level");
  if (level < MPI_THREAD_MULTIPLE)
    throw Failure("the watchdog needs MPI_THREAD_MULTIPLE, and MPI runs without it");
  return std::make_unique<MpiHeartbeats>();
}

}  // namespace lockstep
