#include "comm/group/job_control.h"

#include "comm/group/collective_checker.h"

namespace lockstep {

TimeoutScope::TimeoutScope(const Communicator& communicator, TimeoutPolicy policy)
    : allow_(communicator.checker().watchdog(), policy) {}

std::string NameOfRank(const Communicator& communicator, int rank) {
  return communicator.checker().NameOfRank(rank);
}

void SetRequests(Communicator& communicator, uint64_t bits) {
  communicator.checker().Request(bits);
}

uint64_t RequestsOfAnyRank(const Communicator& communicator) {
  return communicator.checker().requested();
}

int64_t CollectivesSoFar(const Communicator& communicator) {
  return communicator.checker().calls();
}

bool AllowsOtherThreads(const Communicator& communicator) {
  return communicator.checker().AllowsOtherThreads();
}

void UseNccl(Communicator& communicator, const GpuSeat& seat) {
  internal::CollectiveChecker& checker = communicator.checker();
  const auto broadcast = [&](const Tensor& tensor) { communicator.Broadcast(tensor); };
  const auto wait_for_peers = [&](const std::function<void()>& call) {
    const Watchdog::Wait wait(checker.watchdog(), [] { return "NCCL's start-up"; });
    // The other ranks wait inside NCCL, where word of an error here would not reach them.
    checker.WithoutComparing(call);
  };
  checker.UseGpuTransport(
      MakeNcclTransport({checker.membership(), broadcast, wait_for_peers}, seat));
}

std::optional<Error> ShareFailure(Communicator& communicator, const Error& error) {
  return communicator.checker().ShareFailure(error);
}

void WithoutComparing(Communicator& communicator, const std::function<void()>& collectives) {
  communicator.checker().WithoutComparing(collectives);
}

void UncheckedAllReduce(Communicator& communicator, const Tensor& tensor) {
  communicator.checker().TransportFor(tensor.device()).AllReduce(tensor, Reduction::kSum);
}

}  // namespace lockstep
