#include "runtime/train/placement.h"

#include <algorithm>
#include <cstdlib>

#include "comm/plain_collectives.h"
#include "runtime/train/host.h"

namespace lockstep {

Placement Place(const std::vector<RankView>& views, int rank, const WorldOptions& options,
                bool share_gpu) {
  const RankView& mine = views[rank];
  // Among the first `ranks`, those on this host that agree with this one on `field`.
  const auto neighbours = [&](int64_t RankView::* field, size_t ranks) {
    return static_cast<int>(
        std::count_if(views.data(), views.data() + ranks, [&](const RankView& view) {
          return view.host == mine.host && view.*field == mine.*field;
        }));
  };

  Placement placement;
  placement.ranks_on_host = neighbours(&RankView::host, views.size());
  placement.own_cores =
      static_cast<int>(mine.cores) / neighbours(&RankView::core_fingerprint, views.size());
  placement.cores = std::max(1, options.cores.value_or(placement.own_cores));

  const bool all_have_gpus = std::ranges::count(views, 0, &RankView::gpus) == 0;
  const bool wants_nccl = options.backend == CollectiveBackend::kNccl;
  placement.device =
      options.device.value_or(all_have_gpus || wants_nccl ? Device::kCuda : Device::kCpu);
  if (placement.device == Device::kCpu) {
    if (wants_nccl)
      throw BadInput("the nccl back end carries only GPU tensors, and the device is cpu");
    return placement;
  }
  // SelectGpu then says why there is none.
  if (mine.gpus == 0) return placement;

  placement.gpu = neighbours(&RankView::gpu_fingerprint, rank) % static_cast<int>(mine.gpus);
  placement.uses_nccl = views.size() > 1 && options.backend != CollectiveBackend::kMpi;
  const int rivals = neighbours(&RankView::gpu_fingerprint, views.size());
  placement.shares_gpu = rivals > mine.gpus;
  if (placement.uses_nccl && placement.shares_gpu && !share_gpu) {
    throw BadInput(
        "NCCL needs a GPU for each rank, and ", rivals, " ranks on one host have ", mine.gpus,
        ". Start fewer ranks, use the mpi back end, or for a test set LOCKSTEP_SHARE_GPU=1");
  }
  return placement;
}

bool MayShareGpu() { return IntegerFromEnvironment("LOCKSTEP_SHARE_GPU") == 1; }

Placement FindPlacement(Communicator& communicator, const WorldOptions& options) {
  const char* const visible_gpus = std::getenv("CUDA_VISIBLE_DEVICES");
  const RankView mine{.host = communicator.host(),
                      .gpus = options.device == Device::kCpu ? 0 : GpuCount(),
                      .gpu_fingerprint = static_cast<int64_t>(std::hash<std::string_view>()(
                          visible_gpus != nullptr ? visible_gpus : "")),
                      .core_fingerprint = AffinityFingerprint(),
                      .cores = UsableCores()};
  return Place(AllGatherStructs(communicator, std::vector{mine}), communicator.rank(), options,
               MayShareGpu());
}

}  // namespace lockstep
