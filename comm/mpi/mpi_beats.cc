#include <map>

#include "comm/mpi/mpi_check.h"
#include "comm/mpi/mpi_world.h"

namespace lockstep {
namespace {

// A failed call means a lost beat, which is the judge's to notice.
class MpiBeats final : public BeatChannel {
 public:
  ~MpiBeats() override {
    for (auto& [peer, sent] : sent_) MPI_Wait(&sent.request, MPI_STATUS_IGNORE);
    MPI_Comm_free(&ranks_);
  }

  bool Send(int peer, const Beat& beat) override {
    Sent& sent = sent_[peer];
    int has_left = 0;
    MPI_Test(&sent.request, &has_left, MPI_STATUS_IGNORE);
    if (has_left == 0) return false;
    sent.beat = beat;
    return MPI_Isend(&sent.beat, sizeof(Beat), MPI_BYTE, peer, /*tag=*/0, ranks_, &sent.request) ==
           MPI_SUCCESS;
  }

  std::optional<Beat> Receive() override {
    int has_come = 0;
    MPI_Message message = MPI_MESSAGE_NULL;
    // The first probe may only be what makes MPI read its queues.
    for (int tries = 0; tries < 2 && has_come == 0; ++tries)
      MPI_Improbe(MPI_ANY_SOURCE, /*tag=*/0, ranks_, &has_come, &message, MPI_STATUS_IGNORE);
    Beat beat;
    if (has_come == 0 ||
        MPI_Mrecv(&beat, sizeof(beat), MPI_BYTE, &message, MPI_STATUS_IGNORE) != MPI_SUCCESS)
      return std::nullopt;
    return beat;
  }

 private:
  struct Sent {
    Beat beat;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  MPI_Comm ranks_ = mpi::Duplicate(MPI_COMM_WORLD);
  std::map<int, Sent> sent_;
};

}  // namespace

std::unique_ptr<BeatChannel> OpenMpiBeats() {
  int level = 0;
  mpi::Check(MPI_Query_thread(&level), "report its thread level");
  if (level < MPI_THREAD_MULTIPLE)
    throw Failure("the watchdog needs MPI_THREAD_MULTIPLE, and MPI runs without it");
  return std::make_unique<MpiBeats>();
}

}  // namespace lockstep
