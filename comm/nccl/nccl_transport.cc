#include "comm/nccl/nccl_transport.h"

#include <nccl.h>

#include <cstdlib>
#include <cstring>
#include <string_view>

#include "comm/channel.h"
#include "comm/watchdog/watchdog.h"
#include "ops/engine/backend.h"
#include "ops/engine/cuda/check.h"
#include "ops/engine/stream.h"

namespace lockstep {
namespace {

void Check(ncclResult_t result, std::string_view action) {
  if (result == ncclSuccess) return;
  throw Failure("NCCL failed to ", action, ": ", ncclGetErrorString(result), ". ",
                ncclGetLastError(nullptr));
}

ncclDataType_t NcclType(DType dtype) {
  if (IsFloating(dtype)) return dtype == DType::kFloat32 ? ncclFloat32 : ncclFloat64;
  return dtype == DType::kInt32 ? ncclInt32 : ncclInt64;
}

cudaStream_t CurrentCudaStream() { return static_cast<cudaStream_t>(CurrentStream(Device::kCuda)); }

// Rank 0 makes the id that names the group, and the others get it over the host's transport.
ncclUniqueId AgreeOnId(Communicator& communicator) {
  ncclUniqueId id{};
  if (communicator.rank() == 0) Check(ncclGetUniqueId(&id), "make a group id");
  const Tensor words = Tensor::Empty({sizeof(id) / sizeof(int64_t)}, {DType::kInt64});
  std::memcpy(words.bytes(), &id, sizeof(id));
  communicator.Broadcast(words);
  std::memcpy(&id, words.bytes(), sizeof(id));
  return id;
}

class NcclTransport final : public Transport {
 public:
  explicit NcclTransport(Communicator& communicator) {
    const ncclUniqueId id = AgreeOnId(communicator);
    const Watchdog::Wait wait(communicator.channel().watchdog(), [] { return "NCCL's start-up"; });
    Check(ncclCommInitRank(&ranks_, communicator.size(), id, communicator.rank()), "start");
    cuda::Check(cudaEventCreateWithFlags(&last_done_, cudaEventDisableTiming), "create an event");
  }
  ~NcclTransport() override {
    cudaEventDestroy(last_done_);
    ncclCommDestroy(ranks_);
  }

  void AllReduce(const Tensor& tensor) override {
    Check(ncclAllReduce(tensor.bytes(), tensor.bytes(), tensor.elements(), NcclType(tensor.dtype()),
                        ncclSum, ranks_, CurrentCudaStream()),
          "all-reduce");
    MarkEnd();
  }

  void Broadcast(const Tensor& tensor, int root) override {
    BroadcastBytes(tensor.bytes(), tensor.bytes(), tensor.byte_size(), root);
    MarkEnd();
  }

  // NCCL's own all-gather needs equal sizes. Grouped broadcasts run together, and do not.
  void AllGather(const Tensor& mine, const Tensor& all,
                 const std::vector<size_t>& byte_sizes) override {
    Check(ncclGroupStart(), "start a group");
    std::byte* part = all.bytes();
    int root = 0;
    for (const size_t bytes : byte_sizes) {
      BroadcastBytes(mine.bytes(), part, bytes, root++);
      part += bytes;
    }
    Check(ncclGroupEnd(), "all-gather");
    MarkEnd();
  }

  void AllToAll(const std::vector<Message>& sends, const std::vector<Message>& receives) override {
    Check(ncclGroupStart(), "start a group");
    for (const auto& [peer, tensor] : sends)
      Check(ncclSend(tensor.bytes(), tensor.byte_size(), ncclUint8, peer, ranks_,
                     CurrentCudaStream()),
            "send");
    for (const auto& [peer, tensor] : receives)
      Check(ncclRecv(tensor.bytes(), tensor.byte_size(), ncclUint8, peer, ranks_,
                     CurrentCudaStream()),
            "receive");
    Check(ncclGroupEnd(), "exchange messages");
    MarkEnd();
  }

  bool IsBusy() override {
    CudaBackend().AttachThread();
    ncclResult_t state = ncclSuccess;
    Check(ncclCommGetAsyncError(ranks_, &state), "report its state");
    if (state != ncclInProgress) Check(state, "finish a collective");
    return cudaEventQuery(last_done_) == cudaErrorNotReady;
  }

  void Abort() override { ncclCommAbort(ranks_); }

 private:
  void MarkEnd() const {
    cuda::Check(cudaEventRecord(last_done_, CurrentCudaStream()), "record an event");
  }

  // Only the root reads `from`.
  void BroadcastBytes(const std::byte* from, std::byte* to, size_t bytes, int root) const {
    if (bytes == 0) return;
    Check(ncclBroadcast(from, to, bytes, ncclUint8, root, ranks_, CurrentCudaStream()),
          "broadcast");
  }

  ncclComm_t ranks_ = nullptr;
  cudaEvent_t last_done_ = nullptr;
};

}  // namespace

std::unique_ptr<Transport> MakeNcclTransport(Communicator& communicator, bool share_gpu) {
  if (share_gpu) {
    // NCCL refuses two ranks on one GPU of one host, so each rank poses as a host of its own.
    setenv("NCCL_HOSTID", absl::StrCat("lockstep-rank-", communicator.rank()).c_str(), 1);
    setenv("NCCL_SOCKET_IFNAME", "lo", 1);
  }
  return std::make_unique<NcclTransport>(communicator);
}

}  // namespace lockstep
