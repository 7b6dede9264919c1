#include "comm/group/collective_checker.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "comm/group/interruption.h"
#include "comm/transport/staged_transport.h"
#include "ops/device/graph.h"
#include "ops/tensor/launch.h"
#include "ops/tensor/open_tape.h"

namespace lockstep::internal {

CollectiveSignature CollectiveSignature::On(Kind kind, const Tensor& tensor) {
  RequireDense("a collective", tensor);
  RequireNoGradient("a collective", tensor);
  return {kind, static_cast<int64_t>(tensor.dtype()), static_cast<int64_t>(tensor.device()),
          tensor.elements()};
}

bool CollectiveSignature::Matches(const CollectiveSignature& other) const {
  return kind == other.kind && dtype == other.dtype && device == other.device &&
         elements == other.elements && argument == other.argument;
}

std::string CollectiveSignature::Describe() const {
  const std::string place = absl::StrCat(" on ", NameOf(static_cast<Device>(device)));
  const std::string values = absl::StrCat(elements, " ", NameOf(static_cast<DType>(dtype)), place);
  switch (kind) {
    case kAllReduce: {
      constexpr const char* kReductions[] = {"", " for their maximum", " for their minimum"};
      return absl::StrCat("an all-reduce of ", values, kReductions[argument]);
    }
    case kBroadcast:
      return absl::StrCat("a broadcast of ", values, " from rank ", argument);
    case kAllGather:
      return absl::StrCat("an all-gather with rows of ", values);
    case kReduceScatter:
      return absl::StrCat("a reduce-scatter of ", values);
    case kAllToAll:
      return absl::StrCat("an all-to-all", place);
    case kSparseAllReduce:
      return absl::StrCat("an all-reduce of ", elements, " sparse matrices");
    case kBarrier:
      return "a barrier or at the end of the program";
    case kFailure:
      return "the report of an error";
  }
  return "an unknown collective";
}

CollectiveChecker::CollectiveChecker(Membership membership,
                                     std::unique_ptr<Transport> host_transport, Watchdog* watchdog)
    : membership_(std::move(membership)),
      host_transport_(std::move(host_transport)),
      watchdog_(watchdog),
      own_call_(Tensor::Empty({sizeof(CollectiveSignature) / sizeof(int64_t)}, {DType::kInt64})),
      all_calls_(
          Tensor::Empty(own_call_.shape().Inserting(0, membership_.size), own_call_.options())),
      call_sizes_(membership_.size, sizeof(CollectiveSignature)) {}

void CollectiveChecker::UseGpuTransport(std::unique_ptr<Transport> transport) {
  if (watchdog_ != nullptr) watchdog_->Watch(transport.get());
  gpu_transport_ = std::move(transport);
}

std::string CollectiveChecker::NameOfRank(int rank) const {
  const std::vector<std::string>& hosts = membership_.host_names;
  if (std::ranges::adjacent_find(hosts, std::not_equal_to<>()) == hosts.end())
    return absl::StrCat("rank ", rank);
  return NameRanks({rank}, hosts);
}

Transport& CollectiveChecker::TransportFor(Device device) {
  if (device == Device::kCpu) return *host_transport_;
  if (!gpu_transport_) gpu_transport_ = MakeStagedTransport(*host_transport_);
  return *gpu_transport_;
}

std::span<const CollectiveSignature> CollectiveChecker::GatherCalls(
    const CollectiveSignature& mine) {
  RequireNotCapturing("a collective");
  ++calls_;
  *BitsOf<CollectiveSignature>(own_call_) = mine;
  BitsOf<CollectiveSignature>(own_call_)->request = request_;
  Transfer(mine, Device::kCpu,
           [&](Transport& transport) { transport.AllGather(own_call_, all_calls_, call_sizes_); });
  return {BitsOf<CollectiveSignature>(all_calls_), call_sizes_.size()};
}

std::span<const CollectiveSignature> CollectiveChecker::Verify(const CollectiveSignature& mine) {
  if (shared_failure_.has_value()) throw Error(*shared_failure_);
  if (!compares_calls_) {
    ++calls_;
    const std::span<CollectiveSignature> calls(BitsOf<CollectiveSignature>(all_calls_),
                                               call_sizes_.size());
    std::ranges::fill(calls, mine);
    return calls;
  }
  if (const char* const reason = interruption) throw Error(absl::CancelledError(reason));
  const std::span<const CollectiveSignature> calls = GatherCalls(mine);
  if (std::ranges::count(calls, CollectiveSignature::kFailure, &CollectiveSignature::kind) > 0)
    throw ReceiveFailure(calls, nullptr);
  requested_ = calls[0].request;
  for (int other = 1; other < membership_.size; ++other) {
    requested_ |= calls[other].request;
    if (!calls[other].Matches(calls[0])) {
      const std::string first = calls[0].Describe();
      const std::string second = calls[other].Describe();
      // A description leaves out nothing but a reduce-scatter's row counts.
      throw Failure("ranks disagree: ", NameOfRank(0), " is in ", first, ", and ",
                    NameOfRank(other), " is in ",
                    first == second ? "one with other row counts" : second,
                    ". All ranks must make the same collective calls and the same Trainer calls, "
                    "such as SaveModel, Stop and Validate");
    }
  }
  return calls;
}

void CollectiveChecker::WithoutComparing(const std::function<void()>& collectives) {
  compares_calls_ = false;
  const absl::Cleanup compare_again = [&] { compares_calls_ = true; };
  mid_transfer_ = true;
  collectives();
  mid_transfer_ = false;
}

bool CollectiveChecker::HasGpuFailed() {
  try {
    if (gpu_transport_) gpu_transport_->IsBusy();
    return false;
  } catch (const Error&) {
    return true;
  }
}

Error CollectiveChecker::ReceiveFailure(std::span<const CollectiveSignature> calls,
                                        const Error* mine) {
  const auto first =
      std::ranges::find(calls, CollectiveSignature::kFailure, &CollectiveSignature::kind);
  const auto origin = static_cast<int>(first - calls.begin());
  const Tensor text = Tensor::Zeros({first->length / 8 + 1}, {DType::kInt64});
  if (origin == membership_.rank && mine != nullptr)
    std::memcpy(text.bytes(), mine->what(), first->length);
  Transfer(*first, Device::kCpu, [&](Transport& transport) { transport.Broadcast(text, origin); });

  const bool on_all_ranks = std::ranges::count(calls, CollectiveSignature::kFailure,
                                               &CollectiveSignature::kind) == membership_.size;
  const std::string message =
      absl::StrCat(reinterpret_cast<const char*>(text.bytes()),
                   on_all_ranks ? "" : absl::StrCat(" (on ", NameOfRank(origin), ")"));
  return shared_failure_.emplace(
      absl::Status(static_cast<absl::StatusCode>(first->status_code), message));
}

std::optional<Error> CollectiveChecker::ShareFailure(const Error& error) {
  if (membership_.size == 1) return error;
  if (mid_transfer_ || HasGpuFailed()) return std::nullopt;
  if (shared_failure_.has_value()) return shared_failure_;
  const CollectiveSignature call{.kind = CollectiveSignature::kFailure,
                                 .length = static_cast<int64_t>(std::strlen(error.what())),
                                 .status_code = static_cast<int64_t>(error.status().code())};
  return ReceiveFailure(GatherCalls(call), &error);
}

}  // namespace lockstep::internal
