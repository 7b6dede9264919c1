#include "comm/communicator.h"

#include <algorithm>
#include <cstring>
#include <string>
#include <utility>

#include "comm/staged_transport.h"
#include "comm/transport.h"
#include "ops/engine/launch.h"

namespace lockstep {

// What one rank is about to do. It travels as int64 words.
struct Communicator::Call {
  // NOLINTNEXTLINE(performance-enum-size)
  enum Kind : int64_t { kAllReduce, kBroadcast, kAllGather, kBarrier, kFailure };

  Kind kind;
  int64_t dtype = 0;
  int64_t device = 0;
  int64_t elements = 0;  // Of one row, for an all-gather.
  int64_t root = 0;
  // What ranks need not agree on.
  int64_t length = 0;  // An all-gather's rows, or a failure's message.
  int64_t status_code = 0;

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
    constexpr const char* kNames[] = {"an all-reduce of ", "a broadcast of ",
                                      "an all-gather with rows of "};
    return absl::StrCat(kNames[kind], elements, " ", NameOf(static_cast<DType>(dtype)), " on ",
                        NameOf(static_cast<Device>(device)),
                        kind == kBroadcast ? absl::StrCat(" from rank ", root) : "");
  }
};

Communicator::Communicator() = default;

Communicator::Communicator(Membership membership, std::unique_ptr<Transport> host_transport)
    : membership_(membership), host_transport_(std::move(host_transport)) {}

Communicator::~Communicator() = default;

void Communicator::UseGpuTransport(std::unique_ptr<Transport> transport) {
  gpu_transport_ = std::move(transport);
}

template <typename Send>
void Communicator::Transfer(Device device, const Send& send) {
  // Stays set if `send` throws: the other ranks are then somewhere that no message reaches.
  mid_transfer_ = true;
  if (device == Device::kCuda && !gpu_transport_)
    gpu_transport_ = MakeStagedTransport(*host_transport_);
  send(device == Device::kCpu ? *host_transport_ : *gpu_transport_);
  mid_transfer_ = false;
}

std::vector<Communicator::Call> Communicator::Exchange(const Call& mine) {
  constexpr int64_t kWords = sizeof(Call) / sizeof(int64_t);
  const Tensor sent = Tensor::Empty({kWords}, {DType::kInt64});
  const Tensor received = Tensor::Empty({size(), kWords}, {DType::kInt64});
  std::memcpy(sent.bytes(), &mine, sizeof(Call));
  Transfer(Device::kCpu, [&](Transport& transport) {
    transport.AllGather(sent, received, std::vector<size_t>(size(), sizeof(Call)));
  });
  std::vector<Call> calls(size());
  std::memcpy(static_cast<void*>(calls.data()), received.bytes(), received.byte_size());
  return calls;
}

std::vector<Communicator::Call> Communicator::Agree(const Call& mine) {
  if (shared_failure_.has_value()) throw Error(*shared_failure_);
  std::vector<Call> calls = Exchange(mine);
  if (std::ranges::count(calls, Call::kFailure, &Call::kind) > 0)
    throw ReceiveFailure(calls, nullptr);
  for (int other = 1; other < size(); ++other) {
    if (!calls[other].Matches(calls[0])) {
      throw Failure("ranks disagree: rank 0 is in ", calls[0].Describe(), ", and rank ", other,
                    " is in ", calls[other].Describe());
    }
  }
  return calls;
}

Error Communicator::ReceiveFailure(const std::vector<Call>& calls, const Error* mine) {
  const auto first = std::ranges::find(calls, Call::kFailure, &Call::kind);
  const auto origin = static_cast<int>(first - calls.begin());
  const Tensor text = Tensor::Zeros({first->length / 8 + 1}, {DType::kInt64});
  if (origin == rank() && mine != nullptr) std::memcpy(text.bytes(), mine->what(), first->length);
  Transfer(Device::kCpu, [&](Transport& transport) { transport.Broadcast(text, origin); });

  const bool on_all_ranks = std::ranges::count(calls, Call::kFailure, &Call::kind) == size();
  const std::string message =
      absl::StrCat(reinterpret_cast<const char*>(text.bytes()),
                   on_all_ranks ? "" : absl::StrCat(" (on rank ", origin, ")"));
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
  Transfer(tensor.device(), [&](Transport& transport) { transport.AllReduce(tensor); });
}

void Communicator::Broadcast(const Tensor& tensor, int root) {
  if (root < 0 || root >= size())
    throw BadInput("Broadcast: ", size(), " ranks have no rank ", root);
  Call call = Call::On(Call::kBroadcast, tensor);
  call.root = root;
  if (size() == 1) return;
  Agree(call);
  Transfer(tensor.device(), [&](Transport& transport) { transport.Broadcast(tensor, root); });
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
  Transfer(mine.device(), [&](Transport& transport) {
    all = Tensor::Empty(mine.shape().With(0, rows), mine.options());
    transport.AllGather(mine, all, byte_sizes);
  });
  return all;
}

void Communicator::Barrier() {
  if (size() > 1) Agree({Call::kBarrier});
}

}  // namespace lockstep
