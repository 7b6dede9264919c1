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
  // The device to compute on. The default is a GPU if every rank sees one, and otherwise the CPU.
  std::optional<Device> device;
  // The library that carries GPU tensors between ranks, by default NCCL. CPU tensors always use
  // MPI.
  std::optional<CollectiveBackend> backend;
  // How long ranks wait for one that is frozen, cut off or stuck before Main ends the job. The
  // default is LOCKSTEP_TIMEOUT_SECONDS, or else 300.
  std::optional<double> timeout_seconds;
  // The number of cores for this rank. The default is an equal share of its host's.
  std::optional<int> cores;
};

// This rank's place in the job: its communicator, its device and its share of the host's cores,
// which OMP_NUM_THREADS overrides. All ranks construct their World together, once.
class World {
 public:
  explicit World(Communicator& communicator, const WorldOptions& options = {});

  Communicator& communicator() const { return communicator_; }
  int rank() const { return communicator_.rank(); }
  int size() const { return communicator_.size(); }
  int ranks_on_host() const { return ranks_on_host_; }
  Device device() const { return device_; }
  // Whether gradients can be all-reduced during backward, on a GPU's side stream or on a spare
  // core.
  bool can_overlap() const { return can_overlap_; }
  // A summary for logs, such as "2 ranks on cpu, 4 threads each, over MPI".
  const std::string& description() const { return description_; }

  // Print writes a line to standard output, and Log to standard error. Both write on rank 0 only.
  void Print(std::string_view line) const;
  void Log(std::string_view line) const;

 private:
  Communicator& communicator_;
  Device device_ = Device::kCpu;
  int ranks_on_host_ = 1;
  bool can_overlap_ = false;
  std::string description_;
};

// The body of a program's `main`. It joins the job if `lockstep run`, mpirun or srun started this
// process, runs `program`, and returns the exit status. An exception on any rank ends all ranks
// with one message, and with status 2 for bad input or else 1. SIGTERM, SIGINT and SIGUSR1 end the
// ranks with status 75, after a checkpoint if they are training.
int Main(const std::function<void(World&)>& program, const WorldOptions& options = {});

// The alternative to Main for a program that starts and ends MPI itself. All of `ranks` call it,
// and run `program` on a duplicate of that communicator. It installs no signal handler, has no
// watchdog and never ends the process. An exception on any rank is thrown on all, as one Error. An
// error that cannot reach the other ranks has the status kAborted, and only MPI_Abort frees them.
void RunOn(MpiCommunicator ranks, const std::function<void(World&)>& program,
           const WorldOptions& options = {});

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_WORLD_WORLD_H_
