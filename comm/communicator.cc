#include "comm/communicator.h"

#include <algorithm>
#include <cstring>
#include <string>
#include <utility>

#include "comm/staged_transport.h"
#include "comm/transport.h"
#include "comm/watchdog/watchdog.h"
#include "ops/engine/launch.h"
#include "ops/engine/recording.h"
#include "ops/random/philox.h"

namespace lockstep {

// What one rank is about to do. It travels as int64 words.
struct Communicator::Call {
  // NOLINTNEXTLINE(performance-enum-size)
  enum Kind : int64_t { kAllReduce, kBroadcast, kAllGather, kAllToAll, kBarrier, kFailure };

  Kind kind;
  int64_t dtype = 0;
  int64_t device = 0;
  int64_t elements = 0;  // Of one row, for an all-gather.
  int64_t root = 0;
  // What ranks need not agree on.
  int64_t length = 0;  // An all-gather's rows, an all-to-all's balance, or a failure's message.
  int64_t status_code = 0;
  uint64_t request = 0;

  static Call On(Kind kind, const Tensor& tensor) {
    RequireDense("a collective", tensor);
    return {kind, static_cast<int64_t>(tensor.dtype()), static_cast<int64_t>(tensor.device()),
            tensor.elements()};
  }

  bool Matches(const Call& other) const {
    return kind == other.kind && dtype == other.dtype && device == other.device &&
           elements == other.elements && root == other.root;
  }

  std::string Describe() const {
    if (kind == kBarrier) return "a barrier or at the end of the program";
    if (kind == kFailure) return "the report of an error";
    if (kind == kAllToAll)
      return absl::StrCat("an all-to-all on ", NameOf(static_cast<Device>(device)));
    constexpr const char* kNames[] = {"an all-reduce of ", "a broadcast of ",
                                      "an all-gather with rows of "};
    return absl::StrCat(kNames[kind], elements, " ", NameOf(static_cast<DType>(dtype)), " on ",
                        NameOf(static_cast<Device>(device)),
                        kind == kBroadcast ? absl::StrCat(" from rank ", root) : "");
  }
};

Communicator::Communicator() = default;

Communicator::Communicator(Membership membership, std::unique_ptr<Transport> host_transport,
                           Watchdog* watchdog)
    : membership_(std::move(membership)),
      host_transport_(std::move(host_transport)),
      watchdog_(watchdog),
      own_call_(Tensor::Empty({sizeof(Call) / sizeof(int64_t)}, {DType::kInt64})),
      all_calls_(Tensor::Empty(own_call_.shape().Inserting(0, size()), own_call_.options())),
      call_sizes_(size(), sizeof(Call)) {}

Communicator::~Communicator() = default;

void Communicator::UseGpuTransport(std::unique_ptr<Transport> transport) {
  if (watchdog_ != nullptr) watchdog_->Watch(transport.get());
  gpu_transport_ = std::move(transport);
}

std::string Communicator::NameOfRank(int rank) const {
  const std::vector<std::string>& hosts = membership_.host_names;
  if (std::ranges::adjacent_find(hosts, std::not_equal_to<>()) == hosts.end())
    return absl::StrCat("rank ", rank);
  return NameRanks({rank}, hosts);
}

Transport& Communicator::TransportFor(Device device) {
  if (device == Device::kCpu) return *host_transport_;
  if (!gpu_transport_) gpu_transport_ = MakeStagedTransport(*host_transport_);
  return *gpu_transport_;
}

template <typename Send>
void Communicator::Transfer(const Call& call, Device device, const Send& send) {
  const Watchdog::Wait wait(watchdog_, [&call] { return call.Describe(); });
  // Stays set if `send` throws: the other ranks are then somewhere that no message reaches.
  mid_transfer_ = true;
  send(TransportFor(device));
  mid_transfer_ = false;
}

std::span<const Communicator::Call> Communicator::Exchange(const Call& mine) {
  RequireNotRecording("a collective");
  ++calls_;
  *BitsOf<Call>(own_call_) = mine;
  BitsOf<Call>(own_call_)->request = request_;
  Transfer(mine, Device::kCpu,
           [&](Transport& transport) { transport.AllGather(own_call_, all_calls_, call_sizes_); });
  return {BitsOf<Call>(all_calls_), call_sizes_.size()};
}

std::span<const Communicator::Call> Communicator::Agree(const Call& mine) {
  if (shared_failure_.has_value()) throw Error(*shared_failure_);
  const std::span<const Call> calls = Exchange(mine);
  if (std::ranges::count(calls, Call::kFailure, &Call::kind) > 0)
    throw ReceiveFailure(calls, nullptr);
  requested_ = calls[0].request;
  for (int other = 1; other < size(); ++other) {
    requested_ |= calls[other].request;
    if (!calls[other].Matches(calls[0])) {
      throw Failure("ranks disagree: ", NameOfRank(0), " is in ", calls[0].Describe(), ", and ",
                    NameOfRank(other), " is in ", calls[other].Describe());
    }
  }
  return calls;
}

Error Communicator::ReceiveFailure(std::span<const Call> calls, const Error* mine) {
  const auto first = std::ranges::find(calls, Call::kFailure, &Call::kind);
  const auto origin = static_cast<int>(first - calls.begin());
  const Tensor text = Tensor::Zeros({first->length / 8 + 1}, {DType::kInt64});
  if (origin == rank() && mine != nullptr) std::memcpy(text.bytes(), mine->what(), first->length);
  Transfer(*first, Device::kCpu, [&](Transport& transport) { transport.Broadcast(text, origin); });

  const bool on_all_ranks = std::ranges::count(calls, Call::kFailure, &Call::kind) == size();
  const std::string message =
      absl::StrCat(reinterpret_cast<const char*>(text.bytes()),
                   on_all_ranks ? "" : absl::StrCat(" (on ", NameOfRank(origin), ")"));
  return shared_failure_.emplace(
      absl::Status(static_cast<absl::StatusCode>(first->status_code), message));
}

std::optional<Error> Communicator::ShareFailure(const Error& error) {
  if (size() == 1) return error;
  if (mid_transfer_) return std::nullopt;
  if (shared_failure_.has_value()) return shared_failure_;
  const Call call{.kind = Call::kFailure,
                  .length = static_cast<int64_t>(std::strlen(error.what())),
                  .status_code = static_cast<int64_t>(error.status().code())};
  return ReceiveFailure(Exchange(call), &error);
}

void Communicator::AllReduce(const Tensor& tensor) {
  const Call call = Call::On(Call::kAllReduce, tensor);
  if (size() == 1) return;
  Agree(call);
  Transfer(call, tensor.device(), [&](Transport& transport) { transport.AllReduce(tensor); });
  bytes_received_ += static_cast<int64_t>(2 * tensor.byte_size() * (size() - 1) / size());
}

void Communicator::Broadcast(const Tensor& tensor, int root) {
  if (root < 0 || root >= size())
    throw BadInput("Broadcast: ", size(), " ranks have no rank ", root);
  Call call = Call::On(Call::kBroadcast, tensor);
  call.root = root;
  if (size() == 1) return;
  Agree(call);
  Transfer(call, tensor.device(), [&](Transport& transport) { transport.Broadcast(tensor, root); });
  if (rank() != root) bytes_received_ += static_cast<int64_t>(tensor.byte_size());
}

Tensor Communicator::AllGather(const Tensor& mine) {
  Call call = Call::On(Call::kAllGather, mine);
  call.length = mine.size(mine.shape().Axis("AllGather", 0));
  call.elements = mine.shape().Product(1, mine.rank());
  if (size() == 1) return mine.Clone();

  int64_t rows = 0;
  std::vector<size_t> byte_sizes;
  for (const Call& other : Agree(call)) {
    rows += other.length;
    byte_sizes.push_back(other.length * call.elements * SizeOf(mine.dtype()));
  }
  Tensor all;
  Transfer(call, mine.device(), [&](Transport& transport) {
    all = Tensor::Empty(mine.shape().With(0, rows), mine.options());
    transport.AllGather(mine, all, byte_sizes);
  });
  bytes_received_ += static_cast<int64_t>(all.byte_size() - mine.byte_size());
  return all;
}

void Communicator::AllToAll(Device device, std::vector<Message> sends,
                            std::vector<Message> receives) {
  // Each message adds a hash to its sender's balance and takes it from its receiver's, so all
  // balances cancel if the messages match.
  const auto hash_of = [&](std::vector<Message>& messages, bool sending) {
    std::vector<int64_t> earlier(size());
    uint64_t sum = 0;
    for (const auto& [peer, tensor] : messages) {
      if (peer < 0 || peer >= size() || peer == rank())
        throw BadInput("AllToAll: rank ", rank(), " of ", size(), " has no peer ", peer);
      if (tensor.device() != device)
        throw BadInput("AllToAll: ", tensor.Describe(), " is not on ", NameOf(device));
      RequireDense("AllToAll", tensor);
      const int64_t route = int64_t{sending ? rank() : peer} * size() + (sending ? peer : rank());
      sum +=
          Philox(route, earlier[peer]++, tensor.elements() * 8 + static_cast<int>(tensor.dtype()))
              .word[0];
    }
    std::erase_if(messages, [](const Message& message) { return message.tensor.elements() == 0; });
    return static_cast<int64_t>(sum);
  };
  const Call call{.kind = Call::kAllToAll,
                  .device = static_cast<int64_t>(device),
                  .length = hash_of(sends, true) - hash_of(receives, false)};
  if (size() == 1) return;
  int64_t balance = 0;
  for (const Call& other : Agree(call)) balance += other.length;
  if (balance != 0)
    throw Failure(
        "ranks disagree: in an all-to-all, what one rank sends differs in size or type from what "
        "another receives");
  Transfer(call, device, [&](Transport& transport) { transport.AllToAll(sends, receives); });
  for (const Message& message : receives)
    bytes_received_ += static_cast<int64_t>(message.tensor.byte_size());
}

void Communicator::Barrier() {
  if (size() > 1) Agree({Call::kBarrier});
}

}  // namespace lockstep
