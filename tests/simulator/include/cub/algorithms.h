// Simulates the CUB algorithms that Lockstep calls. Each counts as the number of operations that
// CUB issues for a large input on a recent GPU.

#ifndef LOCKSTEP_TESTS_SIMULATOR_INCLUDE_CUB_ALGORITHMS_H_
#define LOCKSTEP_TESTS_SIMULATOR_INCLUDE_CUB_ALGORITHMS_H_

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <utility>

#include "tests/simulator/memory.h"
#include "tests/simulator/work.h"

namespace cub {

// Follows CUB's convention: with null `scratch`, it only sets `bytes`. Otherwise it queues `work`,
// and fills the scratch memory with garbage.
inline cudaError_t SubmitWithScratch(void* scratch, size_t& bytes, size_t needed,
                                     cudaStream_t stream, lockstep::simulator::Work work) {
  if (scratch == nullptr) {
    bytes = needed;
    return cudaSuccess;
  }
  if (bytes < needed) return cudaErrorInvalidValue;
  work.touches.push_back({scratch, needed});
  work.run = [=, run = std::move(work.run)] {
    lockstep::simulator::FillWithGarbage(scratch, needed);
    run();
  };
  return Submit(stream, std::move(work));
}

struct DeviceRadixSort {
  static cudaError_t SortKeys(void* scratch, size_t& bytes, const uint64_t* keys, uint64_t* sorted,
                              int64_t count, int first_bit, int last_bit, cudaStream_t stream) {
    if (keys == sorted || first_bit < 0 || last_bit < first_bit || last_bit > 64)
      return cudaErrorInvalidValue;
    const int bits = last_bit - first_bit;
    const auto digits = [=](uint64_t key) {
      return bits == 0 ? 0 : key >> first_bit << (64 - bits);
    };
    const auto sort = [=] {
      std::copy_n(keys, count, sorted);
      std::ranges::stable_sort(sorted, sorted + count, {}, digits);
    };
    const size_t size = count * sizeof(uint64_t);
    // CUB's sort issues two fills, a histogram and a scan, and then a fill and a sweep for every 8
    // bits.
    return SubmitWithScratch(scratch, bytes, size + 1024, stream,
                             {.name = "CUB's sort",
                              .run = sort,
                              .touches = {{keys, size}, {sorted, size}},
                              .operations = 4 + 2 * ((bits + 7) / 8)});
  }
};

struct DeviceSelect {
  template <typename Input, typename T, typename Predicate>
  static cudaError_t If(void* scratch, size_t& bytes, Input in, T* out, int64_t* selected,
                        int64_t count, Predicate is_selected, cudaStream_t stream) {
    const auto select = [=] {
      *selected = 0;
      for (int64_t i = 0; i < count; ++i) {
        if (is_selected(in[i])) out[(*selected)++] = in[i];
      }
    };
    return SubmitWithScratch(scratch, bytes, 1024, stream,
                             {.name = "CUB's selection",
                              .run = select,
                              .touches = {{out, count * sizeof(T)}, {selected, sizeof(int64_t)}},
                              .operations = 2});
  }
};

struct DeviceScan {
  template <typename T>
  static cudaError_t ExclusiveSum(void* scratch, size_t& bytes, const T* in, T* out, int64_t count,
                                  cudaStream_t stream) {
    return SubmitWithScratch(scratch, bytes, 1024, stream,
                             {.name = "CUB's scan",
                              .run = [=] { std::exclusive_scan(in, in + count, out, T{0}); },
                              .touches = {{in, count * sizeof(T)}, {out, count * sizeof(T)}},
                              .operations = 2});
  }
};

}  // namespace cub

#endif  // LOCKSTEP_TESTS_SIMULATOR_INCLUDE_CUB_ALGORITHMS_H_
