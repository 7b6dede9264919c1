// Faults planted in small CUDA programs, each of which the simulator must catch.

#include <bit>
#include <functional>
#include <numeric>
#include <thread>
#include <vector>

#include "device_code.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/simulator/simulator.h"

namespace lockstep::simulator {
namespace {

using testing::ElementsAre;

__global__ void Put(int* to, int value) { *to = value; }
__global__ void Move(int* to, const int* from) { *to = *from; }

class SimulatorTest : public testing::Test {
 protected:
  SimulatorTest() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }

  static cudaStream_t NewStream() {
    cudaStream_t stream = nullptr;
    EXPECT_EQ(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), cudaSuccess);
    return stream;
  }

  static int* NewInts(size_t count = 1) {
    void* memory = nullptr;
    EXPECT_EQ(cudaMalloc(&memory, count * sizeof(int)), cudaSuccess);
    return static_cast<int*>(memory);
  }

  template <typename... Parameters>
  static cudaError_t Launch(cudaStream_t stream, unsigned threads, void (*kernel)(Parameters...),
                            std::type_identity_t<Parameters>... arguments) {
    const cudaLaunchConfig_t config{.gridDim = 1, .blockDim = threads, .stream = stream};
    return cudaLaunchKernelEx(&config, kernel, arguments...);
  }

  std::vector<int> Read(const int* from, size_t count = 1) const {
    std::vector<int> values(count);
    cudaMemcpyAsync(values.data(), from, count * sizeof(int), cudaMemcpyDefault, stream_);
    EXPECT_EQ(cudaStreamSynchronize(stream_), cudaSuccess);
    return values;
  }

  cudaGraphExec_t Captured(const std::function<void()>& work) const {
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    cudaStreamBeginCapture(stream_, cudaStreamCaptureModeRelaxed);
    work();
    EXPECT_EQ(cudaStreamEndCapture(stream_, &graph), cudaSuccess);
    EXPECT_EQ(cudaGraphInstantiate(&executable, graph), cudaSuccess);
    cudaGraphDestroy(graph);
    return executable;
  }

  // A sticky error lasts for the rest of its process, so `work` runs in a child process.
  void ExpectSticky(cudaError_t error, const char* cause, const std::function<void()>& work) const {
    const auto child = [&] {
      work();
      const bool sticks =
          cudaStreamSynchronize(stream_) == error && Launch(stream_, 1, Put, value_, 1) == error;
      std::_Exit(sticks ? 0 : 1);
    };
    EXPECT_EXIT(child(), testing::ExitedWithCode(0), cause);
  }

  cudaStream_t stream_ = NewStream();
  int* value_ = NewInts();
};

TEST_F(SimulatorTest, CatchesAHostReadEvenAfterAWait) {
  Launch(stream_, 1, Put, value_, 7);
  EXPECT_THAT(Read(value_), ElementsAre(7));
  EXPECT_DEATH(std::_Exit(*static_cast<volatile int*>(value_)), "the host touched device memory");
}

TEST_F(SimulatorTest, CatchesAMissingEvent) {
  cudaStream_t producer = NewStream();
  int* const copy = NewInts();
  cudaEvent_t event = nullptr;
  cudaEventCreate(&event);
  const auto wrong_copies = [&](bool has_event) {
    int wrong = 0;
    for (int round = 0; round < 40; ++round) {
      Launch(producer, 1, Put, value_, round);
      cudaEventRecord(event, producer);
      if (has_event) cudaStreamWaitEvent(stream_, event);
      Launch(stream_, 1, Move, copy, value_);
      wrong += Read(copy)[0] != round ? 1 : 0;
      cudaStreamSynchronize(producer);
    }
    return wrong;
  };
  EXPECT_GT(wrong_copies(/*has_event=*/false), 0);
  EXPECT_EQ(wrong_copies(/*has_event=*/true), 0);
}

TEST_F(SimulatorTest, CatchesAWaitDuringCapture) {
  for (const auto& wait : std::vector<std::function<cudaError_t()>>{
           [&] { return cudaStreamSynchronize(stream_); }, cudaDeviceSynchronize}) {
    cudaStreamBeginCapture(stream_, cudaStreamCaptureModeRelaxed);
    EXPECT_EQ(wait(), cudaErrorStreamCaptureUnsupported);
    EXPECT_EQ(Launch(stream_, 1, Put, value_, 1), cudaErrorStreamCaptureInvalidated);
    cudaGraph_t graph = nullptr;
    EXPECT_EQ(cudaStreamEndCapture(stream_, &graph), cudaErrorStreamCaptureInvalidated);
    EXPECT_EQ(wait(), cudaSuccess);
  }
}

TEST_F(SimulatorTest, CatchesAStaleCapturedArgument) {
  int number = 1;
  int* const freed = NewInts();
  cudaGraphExec_t graph = Captured([&] { Launch(stream_, 1, Put, freed, number); });
  ++number;
  cudaGraphLaunch(graph, stream_);
  EXPECT_THAT(Read(freed), ElementsAre(number - 1));
  cudaFree(freed);
  ExpectSticky(cudaErrorIllegalAddress,
               "a kernel on device 0 was given memory that is not allocated",
               [&] { cudaGraphLaunch(graph, stream_); });
}

TEST_F(SimulatorTest, CatchesTheWrongDevice) {
  cudaStream_t of_device_1 = nullptr;
  int* on_device_1 = nullptr;
  std::jthread([&] {
    cudaSetDevice(1);
    of_device_1 = NewStream();
    on_device_1 = NewInts();
    EXPECT_EQ(Launch(of_device_1, 1, Put, on_device_1, 1), cudaSuccess);
  }).join();
  // The other thread's choice of device did not change this thread's.
  EXPECT_EQ(Launch(of_device_1, 1, Put, on_device_1, 1), cudaErrorInvalidResourceHandle);
  ExpectSticky(cudaErrorIllegalAddress, "another device's memory",
               [&] { Launch(stream_, 1, Put, on_device_1, 1); });
}

TEST_F(SimulatorTest, CatchesHostMemoryInAKernelAndACopyPastTheEnd) {
  std::vector<int> on_host(2);
  ExpectSticky(cudaErrorIllegalAddress, "pageable host memory",
               [&] { Launch(stream_, 1, Move, value_, on_host.data()); });
  ExpectSticky(cudaErrorIllegalAddress, "past the end", [&] {
    cudaMemcpyAsync(value_, on_host.data(), 2 * sizeof(int), cudaMemcpyDefault, stream_);
  });
}

TEST_F(SimulatorTest, FreshMemoryIsNoNumber) {
  EXPECT_TRUE(std::isnan(std::bit_cast<float>(Read(NewInts())[0])));
}

TEST_F(SimulatorTest, OnlyPageableMemoryIsReadBeforeACopyReturns) {
  void* pinned = nullptr;
  cudaMallocHost(&pinned, sizeof(int));
  int pageable = 0;
  const auto late_reads = [&](int& source) {
    int late = 0;
    for (int round = 0; round < 20; ++round) {
      source = 1;
      cudaMemcpyAsync(value_, &source, sizeof(int), cudaMemcpyDefault, stream_);
      source = 2;
      late += Read(value_)[0] == 2 ? 1 : 0;
    }
    return late;
  };
  EXPECT_GT(late_reads(*static_cast<int*>(pinned)), 0);
  EXPECT_EQ(late_reads(pageable), 0);
}

__global__ void SignIn(int* count, int* order) {
  order[(*count)++] = static_cast<int>(threadIdx.x);
}

TEST_F(SimulatorTest, ThreadsRunOnceEachInAShuffledOrder) {
  int* const order = NewInts(100);
  Launch(stream_, 1, Put, value_, 0);
  Launch(stream_, 100, SignIn, value_, order);
  std::vector<int> all(100);
  std::iota(all.begin(), all.end(), 0);
  EXPECT_NE(Read(order, 100), all);
  EXPECT_THAT(Read(order, 100), testing::UnorderedElementsAreArray(all));
}

__global__ void Reverse(int* out, int offset, unsigned threads_at_barrier) {
  __shared__ int shared[64];
  shared[threadIdx.x] = offset + __shfl_xor_sync(~0U, static_cast<int>(threadIdx.x), 1);
  if (threadIdx.x < threads_at_barrier) __syncthreads();
  out[threadIdx.x] = shared[63 - threadIdx.x] - offset;
}

TEST_F(SimulatorTest, ThreadsShareOnlyWhatABarrierOrders) {
  int* const out = NewInts(64);
  std::vector<int> expected(64);
  for (int i = 0; i < 64; ++i) expected[i] = (63 - i) ^ 1;
  Launch(stream_, 64, Reverse, out, 100, 64);
  EXPECT_EQ(Read(out, 64), expected);
  Launch(stream_, 64, Reverse, out, 200, 0);
  EXPECT_NE(Read(out, 64), expected);
  ExpectSticky(cudaErrorLaunchFailure, "a barrier that others left out",
               [&] { Launch(stream_, 64, Reverse, out, 0, 63); });
}

TEST_F(SimulatorTest, AnInjectedFaultIsSticky) {
  ExpectSticky(cudaErrorIllegalAddress, "", [&] {
    InjectFault();
    Launch(stream_, 1, Put, value_, 1);
  });
}

TEST_F(SimulatorTest, CountsOperationsInGraphsAndEachWaitOnce) {
  const Counts before = CountsSoFar();
  cudaGraphExec_t graph = Captured([&] {
    Launch(stream_, 1, Put, value_, 1);
    cudaMemsetAsync(value_, 0, sizeof(int), stream_);
  });
  EXPECT_EQ((CountsSoFar() - before).operations, 0);
  cudaGraphLaunch(graph, stream_);
  cudaGraphLaunch(graph, stream_);
  Read(value_);
  cudaStreamSynchronize(stream_);
  EXPECT_EQ((CountsSoFar() - before).operations, 5);
  EXPECT_EQ((CountsSoFar() - before).waits, 1);
}

}  // namespace
}  // namespace lockstep::simulator
