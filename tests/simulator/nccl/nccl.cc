// Simulates NCCL's non-blocking communicators. A call reaches its stream only when the caller
// polls, and the stream then stands still until all peers of the call have reached it too.

#include <nccl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iostream>
#include <memory>
#include <random>
#include <span>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "tests/simulator/counts.h"
#include "tests/simulator/cuda/calls.h"
#include "tests/simulator/nccl/links.h"
#include "tests/simulator/settings.h"
#include "tests/simulator/work.h"

namespace lockstep::simulator {
namespace {

struct NcclCall {
  enum Kind : uint8_t { kAllReduce, kBroadcast, kSend, kReceive };

  Kind kind;
  const void* in;
  void* out;
  size_t count;
  ncclDataType_t type;
  // The root of a broadcast, or the other side of a message.
  int peer;
  ncclRedOp_t operation = ncclSum;

  size_t bytes() const {
    return count * (type == ncclUint8 ? 1 : type == ncclFloat32 || type == ncclInt32 ? 4 : 8);
  }
  bool Involves(int rank) const { return kind == kAllReduce || kind == kBroadcast || rank == peer; }
  // A description of the call, on which the two ranks of a message must agree.
  std::string Label() const {
    return absl::StrCat(std::min(kind, kSend), " ", count, " ", type, " ",
                        kind == kBroadcast ? peer : 0, " ", operation, ":");
  }
};

// The state that a communicator shares with its queued work, which may outlive it.
struct NcclRank {
  NcclRank(std::string_view group, int rank, int ranks)
      : rank(rank), ranks(ranks), links(group, rank, ranks) {}

  const int rank;
  const int ranks;
  Links links;
  std::atomic<int64_t> groups_done = 0;
  std::atomic<bool> is_aborted = false;
};

// Sums are taken in the type Summand, so that integers wrap around. As in NCCL, a maximum or a
// minimum need not keep a NaN.
template <typename T, typename Summand = T>
void ReduceAs(const NcclCall& call, std::span<const std::string_view> terms) {
  const auto combine = [&](T a, T b) {
    if (call.operation == ncclSum)
      return static_cast<T>(static_cast<Summand>(a) + static_cast<Summand>(b));
    return call.operation == ncclMax ? std::max(a, b) : std::min(a, b);
  };
  std::vector<T> result(call.count);
  std::vector<T> term(call.count);
  terms.front().copy(reinterpret_cast<char*>(result.data()), call.bytes());
  for (const std::string_view bytes : terms.subspan(1)) {
    bytes.copy(reinterpret_cast<char*>(term.data()), bytes.size());
    std::ranges::transform(result, term, result.begin(), combine);
  }
  std::ranges::copy(result, static_cast<T*>(call.out));
}

// The calls of one NCCL group while they run. Each sends a message, even an empty one, to every
// peer that it involves, so that it cannot end before they have all begun.
class NcclGroup {
 public:
  NcclGroup(std::shared_ptr<NcclRank> self, std::vector<NcclCall> calls)
      : self_(std::move(self)), calls_(std::move(calls)), received_(self_->ranks) {}

  void Start() {
    for (int peer = 0; peer < self_->ranks; ++peer) {
      if (peer == self_->rank) continue;
      for (const NcclCall* call : InOrderFor(peer, NcclCall::kSend)) {
        const bool has_data = call->kind == NcclCall::kAllReduce || call->kind == NcclCall::kSend ||
                              (call->kind == NcclCall::kBroadcast && call->peer == self_->rank);
        self_->links.Send(peer, absl::StrCat(call->Label(), has_data ? InputOf(*call) : ""));
      }
    }
  }

  bool HasArrived() {
    if (self_->is_aborted) return true;
    bool is_whole = self_->links.Flush();
    for (int peer = 0; peer < self_->ranks; ++peer) {
      const size_t wanted = peer == self_->rank ? 0 : InOrderFor(peer, NcclCall::kSend).size();
      while (received_[peer].size() < wanted) {
        std::optional<std::string> message = self_->links.Receive(peer);
        if (!message.has_value()) break;
        received_[peer].push_back(*std::move(message));
      }
      is_whole = is_whole && received_[peer].size() == wanted;
    }
    return is_whole;
  }

  void Finish() {
    if (!self_->is_aborted) {
      for (const NcclCall& call : calls_) Deliver(call);
    }
    ++self_->groups_done;
  }

 private:
  static std::string_view InputOf(const NcclCall& call) {
    return {static_cast<const char*>(call.in), call.bytes()};
  }

  // The calls that involve `peer`, with those of kind `first` in front. Sends must match receives
  // in their order, however the caller interleaved the two.
  std::vector<const NcclCall*> InOrderFor(int peer, NcclCall::Kind first) const {
    std::vector<const NcclCall*> calls;
    for (const NcclCall& call : calls_) {
      if (call.Involves(peer)) calls.push_back(&call);
    }
    std::ranges::stable_partition(calls, [&](const NcclCall* call) { return call->kind == first; });
    return calls;
  }

  std::string_view DataFrom(int peer, const NcclCall& call) const {
    if (peer == self_->rank) return InputOf(call);
    const std::vector<const NcclCall*> calls = InOrderFor(peer, NcclCall::kReceive);
    const std::string_view message =
        received_[peer][std::ranges::find(calls, &call) - calls.begin()];
    const std::string label = call.Label();
    if (!message.starts_with(label))
      throw DeviceError{cudaErrorLaunchFailure, "ranks made NCCL calls that do not match"};
    return message.substr(label.size());
  }

  void Deliver(const NcclCall& call) const {
    std::vector<std::string_view> data(self_->ranks);
    for (int peer = 0; peer < self_->ranks; ++peer) {
      const bool reads_own = call.kind == NcclCall::kAllReduce || call.peer == self_->rank;
      if (peer == self_->rank ? reads_own : call.Involves(peer)) data[peer] = DataFrom(peer, call);
    }
    if (call.kind == NcclCall::kSend) return;
    if (call.kind != NcclCall::kAllReduce) {
      if (data[call.peer].size() != call.bytes())
        throw DeviceError{cudaErrorLaunchFailure, "two ranks both receive, and neither sends"};
      std::memmove(call.out, data[call.peer].data(), call.bytes());
      return;
    }
    // NCCL promises no order of summation, so the simulator avoids rank order.
    std::ranges::reverse(data);
    if (call.type == ncclFloat32) ReduceAs<float>(call, data);
    if (call.type == ncclFloat64) ReduceAs<double>(call, data);
    if (call.type == ncclInt32) ReduceAs<int32_t, uint32_t>(call, data);
    if (call.type == ncclInt64) ReduceAs<int64_t, uint64_t>(call, data);
  }

  const std::shared_ptr<NcclRank> self_;
  const std::vector<NcclCall> calls_;
  std::vector<std::vector<std::string>> received_;
};

}  // namespace
}  // namespace lockstep::simulator

// NOLINTNEXTLINE(readability-identifier-naming): NCCL's header names it, and leaves it open.
struct ncclComm {
  std::shared_ptr<lockstep::simulator::NcclRank> self;
  int device;
  ncclResult_t error = ncclSuccess;
  // The rest of the last non-blocking call, which the next poll runs.
  std::function<ncclResult_t()> in_progress;
  int64_t groups_issued = 0;
};

namespace lockstep::simulator {
namespace {

struct OpenGroup {
  int depth = 0;
  ncclComm_t comm = nullptr;
  cudaStream_t stream = nullptr;
  std::vector<NcclCall> calls;
};

thread_local OpenGroup open_group;
std::atomic<const char*> last_cause = "";

ncclResult_t Misuse(const char* cause) {
  last_cause = cause;
  return ncclInvalidUsage;
}

std::string VariableOr(const char* name, const char* otherwise) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : otherwise;
}

// NCCL logs to standard output, and heeds NCCL_DEBUG_FILE only above the level VERSION.
void LogVersion() {
  const std::string level = absl::AsciiStrToUpper(VariableOr("NCCL_DEBUG", ""));
  if (level.empty()) return;
  std::ofstream file(level == "VERSION" ? "" : VariableOr("NCCL_DEBUG_FILE", ""));
  (file.is_open() ? file : std::cout) << "NCCL version " << NCCL_VERSION_CODE << '\n' << std::flush;
}

ncclResult_t RequireOwnGpu(NcclRank& self, int device) {
  cudaDeviceProp about{};
  cudaGetDeviceProperties(&about, device);
  const std::string seat = VariableOr("NCCL_HOSTID", "") + std::string(about.uuid.bytes, 16);
  bool is_shared = false;
  for (int peer = 0; peer < self.ranks; ++peer) {
    if (peer != self.rank) self.links.Send(peer, seat);
  }
  for (int peer = 0; peer < self.ranks; ++peer) {
    std::optional<std::string> theirs;
    while (peer != self.rank && !(self.links.Flush() && (theirs = self.links.Receive(peer)))) {
      if (self.links.has_lost_a_peer()) return ncclRemoteError;
      usleep(1000);
    }
    is_shared = is_shared || theirs == seat;
  }
  return is_shared ? Misuse("Duplicate GPU detected") : ncclSuccess;
}

ncclResult_t Issue(ncclComm& comm, cudaStream_t stream, const std::vector<NcclCall>& calls) {
  std::vector<Bytes> touches;
  for (const NcclCall& call : calls) {
    const bool reads = call.kind != NcclCall::kBroadcast || call.peer == comm.self->rank;
    if (call.kind != NcclCall::kReceive && reads) touches.push_back({call.in, call.bytes()});
    if (call.kind != NcclCall::kSend) touches.push_back({call.out, call.bytes()});
  }
  const auto group = std::make_shared<NcclGroup>(comm.self, calls);
  // A communicator's groups run in their order, whatever their streams.
  const auto has_turn = [self = comm.self, turn = comm.groups_issued++] {
    return self->groups_done == turn;
  };
  AddToCount(&Counts::gpu_collectives);
  // Any thread may be the one that polls.
  const int polling_device = CurrentDevice();
  cudaSetDevice(comm.device);
  const bool is_queued =
      Submit(stream, {"NCCL", [group] { group->Start(); }, has_turn, touches}) == cudaSuccess &&
      Submit(stream, {"NCCL", [group] { group->Finish(); }, [group] { return group->HasArrived(); },
                      touches, /*operations=*/0}) == cudaSuccess;
  cudaSetDevice(polling_device);
  return is_queued ? ncclSuccess : ncclUnhandledCudaError;
}

ncclResult_t Post(ncclComm_t comm, cudaStream_t stream, const NcclCall& call) {
  if (comm->in_progress) return Misuse("the communicator's last call is still in progress");
  if (comm->error != ncclSuccess) return comm->error;
  if (IsCapturing(stream)) return Misuse("NCCL in a graph is not simulated");
  if (call.peer < 0 || call.peer >= comm->self->ranks) return ncclInvalidArgument;
  if (!open_group.calls.empty() && (open_group.comm != comm || open_group.stream != stream))
    return Misuse("a group of several communicators or streams is not simulated");
  ncclGroupStart();
  open_group.comm = comm;
  open_group.stream = stream;
  open_group.calls.push_back(call);
  return ncclGroupEnd();
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

ncclResult_t ncclGetVersion(int* version) {
  *version = NCCL_VERSION_CODE;
  return ncclSuccess;
}

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  *id = {};
  std::random_device random;
  absl::StrCat("lockstep-nccl-", random(), "-", random()).copy(id->internal, sizeof(*id) - 1);
  return ncclSuccess;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* comm, int ranks, ncclUniqueId id, int rank,
                                    ncclConfig_t* config) {
  if (config == nullptr || config->blocking != 0)
    return Misuse("only a non-blocking communicator can be aborted safely");
  LogVersion();
  ncclComm* const made = *comm = new ncclComm{.device = CurrentDevice()};
  made->in_progress = [=] {
    if (rank == Setting("NCCL_FAILS_ON_RANK", -1)) return Misuse("no network was found");
    made->self = std::make_shared<NcclRank>(id.internal, rank, ranks);
    return RequireOwnGpu(*made->self, made->device);
  };
  return ncclInProgress;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* state) {
  if (comm->in_progress) {
    comm->error = std::exchange(comm->in_progress, nullptr)();
    *state = ncclInProgress;
  } else {
    *state = comm->self && comm->self->links.has_lost_a_peer() ? ncclRemoteError : comm->error;
  }
  return ncclSuccess;
}

// Finalizing waits for every group that was issued, even one that can never end.
ncclResult_t ncclCommFinalize(ncclComm_t comm) {
  comm->in_progress = [comm] {
    while (comm->self->groups_done < comm->groups_issued) usleep(1000);
    return ncclSuccess;
  };
  return ncclInProgress;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  if (comm->in_progress || comm->self->groups_done < comm->groups_issued)
    return Misuse("a communicator was destroyed before it was finalized");
  return ncclCommAbort(comm);
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
  if (comm->self) {
    comm->self->is_aborted = true;
    comm->self->links.HangUp();
  }
  delete comm;
  return ncclSuccess;
}

ncclResult_t ncclGroupStart() {
  ++open_group.depth;
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
  if (open_group.depth == 0) return Misuse("no group has begun");
  if (--open_group.depth > 0 || open_group.calls.empty()) return ncclSuccess;
  const OpenGroup group = std::exchange(open_group, {});
  group.comm->in_progress = [group] { return Issue(*group.comm, group.stream, group.calls); };
  return ncclInProgress;
}

ncclResult_t ncclAllReduce(const void* in, void* out, size_t count, ncclDataType_t type,
                           ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
  if ((op != ncclSum && op != ncclMax && op != ncclMin) || type == ncclUint8)
    return Misuse("only sums, maxima and minima of numbers are simulated");
  return Post(comm, stream, {NcclCall::kAllReduce, in, out, count, type, /*peer=*/0, op});
}

ncclResult_t ncclBroadcast(const void* in, void* out, size_t count, ncclDataType_t type, int root,
                           ncclComm_t comm, cudaStream_t stream) {
  return Post(comm, stream, {NcclCall::kBroadcast, in, out, count, type, root});
}

ncclResult_t ncclSend(const void* in, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  return Post(comm, stream, {NcclCall::kSend, in, nullptr, count, type, peer});
}

ncclResult_t ncclRecv(void* out, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  return Post(comm, stream, {NcclCall::kReceive, nullptr, out, count, type, peer});
}

const char* ncclGetErrorString(ncclResult_t result) {
  if (result == ncclRemoteError) return "remote process exited or there was a network error";
  return result == ncclUnhandledCudaError ? "unhandled cuda error" : "invalid usage";
}

const char* ncclGetLastError(ncclComm_t /*comm*/) { return last_cause; }

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace lockstep::simulator
