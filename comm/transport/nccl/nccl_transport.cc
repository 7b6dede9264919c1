#include "comm/transport/nccl/nccl_transport.h"

#include <nccl.h>

#include <cstring>
#include <deque>
#include <exception>
#include <mutex>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "comm/network/network.h"
#include "comm/transport/nccl/nccl_environment.h"
#include "ops/device/backend.h"
#include "ops/device/cuda/check.h"
#include "ops/device/stream.h"

namespace lockstep {
namespace {

void Check(ncclResult_t result, std::string_view action) {
  if (result == ncclSuccess || result == ncclInProgress) return;
  throw Failure("NCCL failed to ", action, ": ", ncclGetErrorString(result), ". ",
                ncclGetLastError(nullptr));
}

ncclDataType_t NcclType(DType dtype) {
  if (IsFloating(dtype)) return dtype == DType::kFloat32 ? ncclFloat32 : ncclFloat64;
  return dtype == DType::kInt32 ? ncclInt32 : ncclInt64;
}

ncclRedOp_t NcclOperation(Reduction reduction) {
  switch (reduction) {
    case Reduction::kSum:
      return ncclSum;
    case Reduction::kMaximum:
      return ncclMax;
    case Reduction::kMinimum:
      return ncclMin;
  }
  throw BadInput("AllReduce: unknown reduction");
}

// Rank 0 makes the id that names the group, and the others get it over the host's transport.
ncclUniqueId AgreeOnId(const NcclRendezvous& ranks) {
  ncclUniqueId id{};
  if (ranks.membership.rank == 0) Check(ncclGetUniqueId(&id), "make a group id");
  const Tensor words = Tensor::Empty({sizeof(id) / sizeof(int64_t)}, {DType::kInt64});
  std::memcpy(words.bytes(), &id, sizeof(id));
  ranks.broadcast(words);
  std::memcpy(&id, words.bytes(), sizeof(id));
  return id;
}

Interconnect InterconnectOf(const GpuSeat& seat) {
  if (seat.turn.has_value()) return Interconnect::kTcp;
  if (!seat.job_has_one_host) return NcclCanUseRdma() ? Interconnect::kRdma : Interconnect::kTcp;
  // Of the links between GPUs, only NVLink carries atomic operations.
  for (int other = 0; other < GpuCount(); ++other) {
    if (other == SelectedGpu()) continue;
    int has_atomics = 0;
    cuda::Check(cudaDeviceGetP2PAttribute(&has_atomics, cudaDevP2PAttrNativeAtomicSupported,
                                          SelectedGpu(), other),
                "describe a link between GPUs");
    if (has_atomics != 0) return Interconnect::kNvLink;
  }
  return Interconnect::kPcie;
}

// Events on either side of each collective, which tell one that waits for other ranks from one that
// waits behind this GPU's own work.
class CollectiveMarks {
 public:
  void Mark(cudaStream_t stream) {
    if (spares_.empty()) {
      cudaEvent_t made = nullptr;
      cuda::Check(cudaEventCreateWithFlags(&made, cudaEventDisableTiming), "create an event");
      spares_.emplace_back(made, cudaEventDestroy);
    }
    cuda::Check(cudaEventRecord(spares_.back().get(), stream), "record an event");
    pending_.push_back(std::move(spares_.back()));
    spares_.pop_back();
  }

  // Whether the GPU has passed the start of one and not its end. It throws if the GPU has failed.
  bool IsInside() {
    for (; !pending_.empty(); pending_.pop_front(), is_inside_ = !is_inside_) {
      const cudaError_t state = cudaEventQuery(pending_.front().get());
      if (state == cudaErrorNotReady) break;
      cuda::Check(state, "finish its work");
      spares_.push_back(std::move(pending_.front()));
    }
    return is_inside_;
  }

  bool has_pending() const { return !pending_.empty(); }

 private:
  std::deque<std::shared_ptr<CUevent_st>> pending_;
  std::vector<std::shared_ptr<CUevent_st>> spares_;
  bool is_inside_ = false;
};

// NCCL can abort a communicator safely only if it is non-blocking and no thread is inside a call.
// So each call holds a lock, and returns at once, and the caller then polls.
class NcclTransport final : public Transport {
 public:
  NcclTransport(const NcclRendezvous& ranks, Interconnect link) : link_(link) {
    const ncclUniqueId id = AgreeOnId(ranks);
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    CudaBackend().AttachThread();
    absl::Cleanup abort = [&] { Abort(); };
    ranks.wait_for_peers([&] {
      Check(ncclCommInitRankConfig(&ranks_, ranks.membership.size, id, ranks.membership.rank,
                                   &config),
            "start");
      AwaitCall("start");
    });
    std::move(abort).Cancel();
  }

  // An orderly end waits for the collectives, which after a failure may never finish.
  ~NcclTransport() override {
    try {
      if (std::uncaught_exceptions() == 0) {
        Synchronize(Device::kCuda);
        while (IsBusy() || marks_.has_pending()) std::this_thread::yield();
        Check(ncclCommFinalize(ranks_), "end");
        AwaitCall("end");
        ncclCommDestroy(std::exchange(ranks_, nullptr));
      }
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): aborting is all that is left.
    }
    Abort();
  }

  void AllReduce(const Tensor& tensor, Reduction reduction) override {
    Issue("all-reduce", [&](cudaStream_t stream) {
      Check(ncclAllReduce(tensor.bytes(), tensor.bytes(), tensor.elements(),
                          NcclType(tensor.dtype()), NcclOperation(reduction), ranks_, stream),
            "all-reduce");
    });
  }

  void Broadcast(const Tensor& tensor, int root) override {
    Issue("broadcast", [&](cudaStream_t stream) {
      BroadcastBytes(tensor.bytes(), tensor.bytes(), tensor.byte_size(), root, stream);
    });
  }

  // NCCL's own all-gather needs equal sizes. Grouped broadcasts run together, and do not.
  void AllGather(const Tensor& mine, const Tensor& all,
                 const std::vector<size_t>& byte_sizes) override {
    Issue("all-gather", [&](cudaStream_t stream) {
      std::byte* part = all.bytes();
      int root = 0;
      for (const size_t bytes : byte_sizes) {
        BroadcastBytes(mine.bytes(), part, bytes, root++, stream);
        part += bytes;
      }
    });
  }

  void AllToAll(const std::vector<Message>& sends, const std::vector<Message>& receives) override {
    Issue("exchange messages", [&](cudaStream_t stream) {
      for (const auto& [peer, tensor] : sends)
        Check(ncclSend(tensor.bytes(), tensor.byte_size(), ncclUint8, peer, ranks_, stream),
              "send");
      for (const auto& [peer, tensor] : receives) {
        Check(ncclRecv(tensor.bytes(), tensor.byte_size(), ncclUint8, peer, ranks_, stream),
              "receive");
      }
    });
  }

  Interconnect link() const override { return link_; }

  bool IsBusy() override {
    CudaBackend().AttachThread();
    const std::scoped_lock lock(mutex_);
    // The GPU's own error comes first, since it is the cause of any in NCCL.
    const bool is_inside = marks_.IsInside();
    Check(State(), "finish a collective");
    return is_inside;
  }

  void Abort() override {
    const std::scoped_lock lock(mutex_);
    if (ranks_ != nullptr) ncclCommAbort(std::exchange(ranks_, nullptr));
  }

 private:
  // Runs `calls` as one group on the current stream.
  template <typename Calls>
  void Issue(std::string_view action, const Calls& calls) {
    auto* const stream = static_cast<cudaStream_t>(CurrentStream(Device::kCuda));
    {
      const std::scoped_lock lock(mutex_);
      // This also frees the marks that have been passed.
      marks_.IsInside();
      Check(State(), action);
      marks_.Mark(stream);
      Check(ncclGroupStart(), action);
      absl::Cleanup close = [] { ncclGroupEnd(); };
      calls(stream);
      std::move(close).Cancel();
      Check(ncclGroupEnd(), action);
    }
    // A non-blocking call may not have put its work on the stream until it completes.
    AwaitCall(action);
    const std::scoped_lock lock(mutex_);
    marks_.Mark(stream);
  }

  void AwaitCall(std::string_view action) {
    for (;; std::this_thread::yield()) {
      const std::scoped_lock lock(mutex_);
      const ncclResult_t state = State();
      if (state == ncclInProgress) continue;
      if (state != ncclSuccess) marks_.IsInside();
      return Check(state, action);
    }
  }

  ncclResult_t State() const {
    if (ranks_ == nullptr) throw Failure("NCCL was aborted");
    ncclResult_t state = ncclSuccess;
    Check(ncclCommGetAsyncError(ranks_, &state), "report its state");
    return state;
  }

  // Only the root reads `from`.
  void BroadcastBytes(const std::byte* from, std::byte* to, size_t bytes, int root,
                      cudaStream_t stream) const {
    if (bytes > 0)
      Check(ncclBroadcast(from, to, bytes, ncclUint8, root, ranks_, stream), "broadcast");
  }

  const Interconnect link_;
  std::mutex mutex_;
  ncclComm_t ranks_ = nullptr;
  CollectiveMarks marks_;
};

}  // namespace

std::unique_ptr<Transport> MakeNcclTransport(const NcclRendezvous& ranks, const GpuSeat& seat) {
  SetNcclEnvironment(ranks.membership.host, seat);
  return std::make_unique<NcclTransport>(ranks, InterconnectOf(seat));
}

}  // namespace lockstep
