#ifndef LOCKSTEP_RUNTIME_WORLD_WORLD_H_
#define LOCKSTEP_RUNTIME_WORLD_WORLD_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "comm/group/communicator.h"
#include "comm/transport/mpi_communicator.h"

namespace [[gnu::visibility("default")]] lockstep {

enum class CollectiveBackend : uint8_t { kMpi, kNccl };

struct WorldOptions {
  // By default a GPU if every rank sees one.
  std::optional<Device> device;
  // By default NCCL for GPUs. CPU tensors always go by MPI.
  std::optional<CollectiveBackend> backend;
  // How long Main lets ranks wait for one that is frozen, cut off or stuck, before it ends the job.
  // By default LOCKSTEP_TIMEOUT_SECONDS, or else 300.
  std::optional<double> timeout_seconds;
  // For this rank. By default, an equal share of its host's.
  std::optional<int> cores;
};

// This rank's place in the job: its peers, its device, and its share of the host's cores, which
// OMP_NUM_THREADS overrides. All ranks construct it together, once.
class World {
 public:
  explicit World(Communicator& communicator, const WorldOptions& options = {});

  Communicator& communicator() const { return communicator_; }
  int rank() const { return communicator_.rank(); }
  int size() const { return communicator_.size(); }
  int ranks_on_host() const { return ranks_on_host_; }
  Device device() const { return device_; }
  // Whether a stream or a core is free to communicate during backward.
  bool can_overlap() const { return can_overlap_; }
  // Such as "2 ranks on cpu, 4 threads each, over MPI".
  const std::string& description() const { return description_; }

  // Each writes a line once for the whole job: a result to standard output, or a note to standard
  // error.
  void Print(std::string_view line) const;
  void Log(std::string_view line) const;

 private:
  Communicator& communicator_;
  Device device_ = Device::kCpu;
  int ranks_on_host_ = 1;
  bool can_overlap_ = false;
  std::string description_;
};

// The body of `main`. It joins the job if `lockstep run`, mpirun or srun started this process, runs
// `program`, and returns the exit status. An exception on any rank ends all ranks with one message,
// and with status 2 for bad input or else 1. SIGTERM, SIGINT and SIGUSR1 end them with status 75,
// after a checkpoint if they are training.
int Main(const std::function<void(World&)>& program, const WorldOptions& options = {});

// For a program that starts and ends MPI itself. All of `ranks` call it, and run `program` on a
// duplicate of that communicator. It installs no signal handler and never ends the process, so it
// has no watchdog either. An exception on any rank is thrown on all, as one Error. If that cannot
// reach the others, its status is kAborted, and only MPI_Abort frees them.
void RunOn(MpiCommunicator ranks, const std::function<void(World&)>& program,
           const WorldOptions& options = {});

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_WORLD_WORLD_H_
