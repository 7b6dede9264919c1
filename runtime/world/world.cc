#include "runtime/world/world.h"

#include <omp.h>

#include <cstdlib>
#include <iostream>

#include "absl/cleanup/cleanup.h"
#include "comm/group/job_control.h"
#include "ops/device/backend.h"
#include "runtime/world/join.h"
#include "runtime/world/placement.h"
#include "runtime/world/stop_signals.h"

namespace lockstep {
namespace {

std::string Counted(int count, std::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

}  // namespace

World::World(Communicator& communicator, const WorldOptions& options)
    : communicator_(communicator) {
  const Placement placement = FindPlacement(communicator, options);
  device_ = placement.device;
  ranks_on_host_ = placement.ranks_on_host;
  if (std::getenv("OMP_NUM_THREADS") == nullptr) omp_set_num_threads(placement.cores);
  can_overlap_ = (device_ == Device::kCuda || omp_get_max_threads() < placement.cores) &&
                 AllowsOtherThreads(communicator);
  if (device_ == Device::kCuda) {
    SelectGpu(placement.gpu);
    // Launching a kernel now shows at once whether the build has code for this GPU.
    Tensor::Full({}, 1, {.device = device_});
  } else if (!options.device.has_value() && HasOldDriver()) {
    Log(absl::StrCat("warning: running on the CPU, because ", WhyNoGpu()));
  }
  if (placement.uses_nccl && !placement.seat.turn.has_value() && GpuCount() < ranks_on_host_) {
    Log("warning: a rank does not see the GPUs of the others on its host, so NCCL may miss NVLink "
        "or fail to start. Under Slurm, ask for --gpus-per-node, not --gpus-per-task");
  }
  if (placement.uses_nccl) UseNccl(communicator, placement.seat);

  description_ = absl::StrCat(Counted(size(), "rank"), " on ", NameOf(device_), ", ",
                              Counted(omp_get_max_threads(), "thread"));
  if (size() > 1)
    absl::StrAppend(&description_, " each, over ", placement.uses_nccl ? "NCCL" : "MPI");
}

void World::Print(std::string_view line) const {
  if (rank() != 0) return;
  const TimeoutScope timeout(communicator_, TimeoutPolicy::kEndless);
  std::cout << line << '\n' << std::flush;
  if (!std::cout && !IsTraining()) throw Failure("cannot write to standard output");
}

void World::Log(std::string_view line) const {
  if (rank() == 0) std::cerr << absl::StrCat(line, "\n");
}

int Main(const std::function<void(World&)>& program, const WorldOptions& options) {
  HandleStopSignals();
  return JoinAndRun(options.timeout_seconds, [&](Communicator& communicator) {
    World world(communicator, options);
    program(world);
  });
}

void RunOn(MpiCommunicator ranks, const std::function<void(World&)>& program,
           const WorldOptions& options) {
  const absl::Cleanup restore = [threads = omp_get_max_threads()] { omp_set_num_threads(threads); };
  RunAsGuest(ranks, [&](Communicator& communicator) {
    World world(communicator, options);
    program(world);
  });
}

}  // namespace lockstep
