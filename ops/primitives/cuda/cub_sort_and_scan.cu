#include <thrust/iterator/counting_iterator.h>

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>

#include "ops/device/allocator.h"
#include "ops/primitives/cuda/queue.h"
#include "ops/primitives/primitives.h"

namespace lockstep::cuda {

// A CUB algorithm is called twice: to size its scratch memory, and to run.
template <typename Algorithm>
void RunWithScratch(const char* action, const Algorithm& algorithm) {
  size_t bytes = 0;
  Check(algorithm(nullptr, bytes), action);
  const auto scratch = Allocate(Device::kCuda, bytes);
  Check(algorithm(scratch.get(), bytes), action);
}

void Run(Queue queue, const kernels::SortKeys& k) {
  if (k.count == 0) return;
  RunWithScratch("sort", [&](void* scratch, size_t& bytes) {
    return cub::DeviceRadixSort::SortKeys(scratch, bytes, reinterpret_cast<const uint64_t*>(k.keys),
                                          reinterpret_cast<uint64_t*>(k.sorted), k.count,
                                          k.first_bit, k.last_bit, queue.stream);
  });
}

struct StartsRun {
  const int64_t* keys;
  int first_bit;

  __device__ bool operator()(int64_t i) const {
    return i == 0 || (keys[i] >> first_bit) != (keys[i - 1] >> first_bit);
  }
};

void Run(Queue queue, const kernels::FindRuns& k) {
  if (k.count == 0) {
    return Check(cudaMemsetAsync(k.runs, 0, sizeof(int64_t), queue.stream), "clear memory");
  }
  RunWithScratch("find runs", [&](void* scratch, size_t& bytes) {
    return cub::DeviceSelect::If(scratch, bytes, thrust::counting_iterator<int64_t>(0), k.starts,
                                 k.runs, k.count, StartsRun{k.keys, k.first_bit}, queue.stream);
  });
}

void Run(Queue queue, const kernels::ExclusiveScan& k) {
  if (k.count == 0) return;
  RunWithScratch("scan", [&](void* scratch, size_t& bytes) {
    return cub::DeviceScan::ExclusiveSum(scratch, bytes, k.values, k.values, k.count, queue.stream);
  });
}

template void Enter(StreamHandle, const kernels::SortKeys&);
template void Enter(StreamHandle, const kernels::FindRuns&);
template void Enter(StreamHandle, const kernels::ExclusiveScan&);

}  // namespace lockstep::cuda
