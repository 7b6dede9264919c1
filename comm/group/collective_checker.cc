#include "comm/group/collective_checker.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "comm/group/interruption.h"
#include "comm/transport/staged_transport.h"
#include "ops/device/graph.h"
#include "ops/random/philox.h"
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

// A signature in a form that ranks can add up. Hashes have 32 bits a word, so that no sum
// overflows, and the sum of equal ones is one of them times the number of ranks.
struct CollectiveChecker::Digest {
  std::array<int64_t, 2> call{};
  std::array<int64_t, 2> length_hash{};
  int64_t length = 0;
  int64_t failures = 0;
  // For each of four requests, in half a word, how many ranks make it.
  std::array<int64_t, 2> requests{};

  static Digest Of(const CollectiveSignature& mine, int64_t times, uint64_t request = 0) {
    const uint64_t types = mine.kind + (mine.dtype << 8) + (mine.device << 16);
    const RandomWords call = Philox(types, mine.elements, mine.argument);
    const RandomWords length = Philox(0, mine.length, 0);
    const auto two_counts = [](uint64_t bits) {
      return static_cast<int64_t>((bits & 1) | (bits & 2) << 31);
    };
    return {.call = {times * call.word[0], times * call.word[1]},
            .length_hash = {times * length.word[0], times * length.word[1]},
            .length = times * mine.length,
            .failures = mine.kind == CollectiveSignature::kFailure ? 1 : 0,
            .requests = {two_counts(request), two_counts(request >> 2)}};
  }

  uint64_t RequestsOfAny() const {
    const auto two_bits = [](int64_t counts) -> uint64_t {
      return (static_cast<uint32_t>(counts) > 0 ? 1 : 0) | (counts >> 32 > 0 ? 2 : 0);
    };
    return two_bits(requests[0]) | two_bits(requests[1]) << 2;
  }
};

CollectiveChecker::CollectiveChecker(Membership membership,
                                     std::unique_ptr<Transport> host_transport, Watchdog* watchdog)
    : membership_(std::move(membership)),
      host_transport_(std::move(host_transport)),
      watchdog_(watchdog),
      digest_(Tensor::Empty({sizeof(Digest) / sizeof(int64_t)}, {DType::kInt64})) {}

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

CollectiveChecker::Digest CollectiveChecker::SumDigests(const CollectiveSignature& mine) {
  RequireNotCapturing("a collective");
  ++calls_;
  *BitsOf<Digest>(digest_) = Digest::Of(mine, /*times=*/1, request_);
  Transfer(mine, Device::kCpu,
           [&](Transport& transport) { transport.AllReduce(digest_, Reduction::kSum); });
  return *BitsOf<Digest>(digest_);
}

std::vector<CollectiveSignature> CollectiveChecker::GatherCalls(const CollectiveSignature& mine) {
  constexpr int64_t kWords = sizeof(mine) / sizeof(int64_t);
  const Tensor own = Tensor::Empty({kWords}, {DType::kInt64});
  const Tensor all = Tensor::Empty({membership_.size, kWords}, {DType::kInt64});
  *BitsOf<CollectiveSignature>(own) = mine;
  Transfer(mine, Device::kCpu, [&](Transport& transport) {
    transport.AllGather(own, all, std::vector<size_t>(membership_.size, sizeof(mine)));
  });
  return {BitsOf<CollectiveSignature>(all), BitsOf<CollectiveSignature>(all) + membership_.size};
}

Agreement CollectiveChecker::Verify(const CollectiveSignature& mine) {
  if (shared_failure_.has_value()) throw Error(*shared_failure_);
  if (!compares_calls_) {
    ++calls_;
    return {mine.length * membership_.size};
  }
  if (const char* const reason = interruption) throw Error(absl::CancelledError(reason));
  const Digest sum = SumDigests(mine);
  const Digest expected = Digest::Of(mine, membership_.size);
  if (sum.failures > 0) throw ReceiveFailure(GatherCalls(mine), nullptr);
  if (sum.call != expected.call) throw Disagreement(GatherCalls(mine));
  requested_ = sum.RequestsOfAny();
  return {sum.length, sum.length_hash == expected.length_hash};
}

std::vector<int64_t> CollectiveChecker::VerifyAndGatherLengths(const CollectiveSignature& mine) {
  std::vector<int64_t> lengths(membership_.size, mine.length);
  if (!Verify(mine).has_equal_lengths)
    std::ranges::transform(GatherCalls(mine), lengths.begin(), &CollectiveSignature::length);
  return lengths;
}

Error CollectiveChecker::Disagreement(std::span<const CollectiveSignature> calls) const {
  const auto other = std::ranges::find_if_not(
      calls, [&](const CollectiveSignature& call) { return call.Matches(calls[0]); });
  const std::string first = calls[0].Describe();
  const std::string second = other->Describe();
  // A description leaves out nothing but a reduce-scatter's row counts.
  return Failure("ranks disagree: ", NameOfRank(0), " is in ", first, ", and ",
                 NameOfRank(static_cast<int>(other - calls.begin())), " is in ",
                 first == second ? "one with other row counts" : second,
                 ". All ranks must make the same collective calls and the same Trainer calls, "
                 "such as SaveModel, Stop and Validate");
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
  SumDigests(call);
  return ReceiveFailure(GatherCalls(call), &error);
}

}  // namespace lockstep::internal
