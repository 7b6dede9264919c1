#include "runtime/world/placement.h"

#include <algorithm>
#include <map>

#include "comm/group/plain_collectives.h"
#include "nlohmann/json.hpp"
#include "ops/device/backend.h"
#include "runtime/world/host.h"

namespace lockstep {

namespace {

// Gives each rank of the host the least busy of the GPUs that it sees. Ranks that see the fewest
// GPUs choose first, so that no other takes their only one. Returns how many GPUs are in use.
size_t ChooseGpu(const std::vector<RankView>& views, int rank, Placement& placement) {
  std::vector<const RankView*> choosers;
  for (const RankView& view : views) {
    if (view.host == views[rank].host && !view.gpus.empty()) choosers.push_back(&view);
  }
  std::ranges::stable_sort(choosers, {}, [](const RankView* view) { return view->gpus.size(); });
  std::map<std::string, int> users;
  for (const RankView* view : choosers) {
    const auto chosen = std::ranges::min_element(
        view->gpus, {}, [&](const std::string& gpu) { return users[gpu]; });
    const int turn = users[*chosen]++;
    if (view != &views[rank]) continue;
    placement.gpu = static_cast<int>(chosen - view->gpus.begin());
    placement.seat.turn = turn;
  }
  std::erase_if(users, [](const auto& entry) { return entry.second == 0; });
  if (users.size() == choosers.size()) placement.seat.turn.reset();
  return users.size();
}

}  // namespace

Placement Place(const std::vector<RankView>& views, int rank, const WorldOptions& options,
                bool share_gpu) {
  const RankView& mine = views[rank];
  const auto shares_cores = [&](const RankView& view) {
    return view.host == mine.host && view.core_fingerprint == mine.core_fingerprint;
  };

  Placement placement;
  placement.ranks_on_host = static_cast<int>(std::ranges::count(views, mine.host, &RankView::host));
  placement.own_cores = static_cast<int>(mine.cores / std::ranges::count_if(views, shares_cores));
  placement.cores = std::max(1, options.cores.value_or(placement.own_cores));

  const bool all_have_gpus =
      std::ranges::none_of(views, [](const RankView& view) { return view.gpus.empty(); });
  const bool wants_nccl = options.backend == CollectiveBackend::kNccl;
  placement.device =
      options.device.value_or(all_have_gpus || wants_nccl ? Device::kCuda : Device::kCpu);
  if (placement.device == Device::kCpu) {
    if (wants_nccl)
      throw BadInput("the nccl back end carries only GPU tensors, and the device is cpu");
    return placement;
  }
  // With no GPU, SelectGpu later throws an error that says why.
  if (mine.gpus.empty()) return placement;

  const size_t gpus_in_use = ChooseGpu(views, rank, placement);
  placement.seat.job_has_one_host = placement.ranks_on_host == std::ssize(views);
  placement.uses_nccl = views.size() > 1 && options.backend != CollectiveBackend::kMpi;
  if (placement.uses_nccl && placement.seat.turn.has_value() && !share_gpu) {
    throw BadInput(
        "NCCL needs a GPU for each rank, and ", placement.ranks_on_host, " ranks on one host have ",
        gpus_in_use,
        ". Start fewer ranks, use the mpi back end, or for a test set LOCKSTEP_SHARE_GPU=1");
  }
  return placement;
}

Placement FindPlacement(Communicator& communicator, const WorldOptions& options) {
  const nlohmann::json mine = {
      communicator.host(),
      options.device == Device::kCpu ? std::vector<std::string>() : SelectableGpus(),
      AffinityFingerprint(), UsableCores()};
  std::vector<RankView> views;
  for (const std::string& text : AllGatherText(communicator, mine.dump())) {
    const auto view = nlohmann::json::parse(text);
    views.push_back({view[0], view[1], view[2], view[3]});
  }
  return Place(views, communicator.rank(), options,
               IntegerFromEnvironment("LOCKSTEP_SHARE_GPU") == 1);
}

}  // namespace lockstep
