#include "tests/simulator/grid.h"

#include <array>
#include <bit>
#include <cstring>
#include <memory>
#include <numeric>
#include <random>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "tests/simulator/cuda/calls.h"
#include "tests/simulator/memory.h"
#include "tests/simulator/settings.h"
#include "tests/simulator/work.h"

uint3 threadIdx;
uint3 blockIdx;
// NOLINTBEGIN(bugprone-throwing-static-initialization): the constructor is constexpr.
dim3 blockDim;
dim3 gridDim;
// NOLINTEND(bugprone-throwing-static-initialization)

// Saves the stack pointer in `from`, and resumes the stack `to`. glibc's swapcontext would make a
// system call for every thread at every barrier.
extern "C" void LockstepSwitchStack(void** from, void* to);
asm(R"(
  .pushsection .text
  .globl LockstepSwitchStack
  .hidden LockstepSwitchStack
LockstepSwitchStack:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
  .popsection
)");

namespace lockstep::simulator {
namespace {

constexpr unsigned kWarp = 32;
constexpr unsigned kMostThreads = 1024;

// Visits each of [0, size) once, by a random start and a random step.
class Shuffled {
 public:
  Shuffled(unsigned size, std::mt19937_64& random)
      : size_(size), left_(size), at_(random() % size), step_(random() % size) {
    while (std::gcd(step_, size_) != 1) ++step_;
  }

  bool is_done() const { return left_ == 0; }
  unsigned Next() {
    --left_;
    at_ += step_;
    if (at_ >= size_) at_ -= size_;
    return static_cast<unsigned>(at_);
  }

 private:
  uint64_t size_, left_, at_, step_;
};

struct Barrier {
  unsigned arrived = 0;
  unsigned round = 0;
};

// The one block that is running. A fiber runs thread after thread until one has to wait.
class Block {
 public:
  Block(void (*thread)(const void*), const void* arguments, std::mt19937_64& random)
      : thread_(thread), arguments_(arguments), unstarted_(blockDim.x, random) {}

  void Run() {
    running = this;
    const absl::Cleanup end = [] { running = nullptr; };
    std::vector<Fiber*> waiting;
    for (size_t used = 0; !unstarted_.is_done(); ++used) {
      if (Fiber* const fiber = Fresh(used); !Resume(*fiber)) waiting.push_back(fiber);
    }
    while (!waiting.empty()) {
      has_moved_ = false;
      const size_t ended = std::erase_if(waiting, [&](Fiber* fiber) { return Resume(*fiber); });
      if (ended == 0 && !has_moved_)
        throw DeviceError{cudaErrorLaunchFailure, "threads wait at a barrier that others left out"};
    }
  }

  // Waits at `barrier` until `threads` threads have arrived, and returns the barrier's round.
  unsigned Meet(Barrier& barrier, unsigned threads) {
    const unsigned round = barrier.round;
    has_moved_ = true;
    if (++barrier.arrived == threads) barrier = {.round = round + 1};
    // The last thread to arrive yields too, or it would always be the first to go on.
    do {
      const unsigned me = threadIdx.x;
      LockstepSwitchStack(&current_->stack_pointer, scheduler_);
      threadIdx.x = me;
    } while (barrier.round == round);
    return round;
  }

  static inline Block* running = nullptr;
  Barrier whole;
  // The barriers of warp shuffles, indexed by the first of the threads that take part.
  std::array<Barrier, kMostThreads> of_lanes;

 private:
  struct Fiber {
    alignas(16) std::array<void*, 1 << 13> stack;
    void* stack_pointer;
    bool has_ended;
  };

  [[noreturn]] static void FiberMain() {
    Block& block = *running;
    while (!block.unstarted_.is_done()) {
      threadIdx.x = block.unstarted_.Next();
      block.thread_(block.arguments_);
    }
    block.current_->has_ended = true;
    LockstepSwitchStack(&block.current_->stack_pointer, block.scheduler_);
    __builtin_unreachable();
  }

  static Fiber* Fresh(size_t number) {
    static auto* const fibers = new std::vector<std::unique_ptr<Fiber>>;
    if (number == fibers->size()) fibers->push_back(std::make_unique_for_overwrite<Fiber>());
    Fiber& fiber = *(*fibers)[number];
    // The new stack holds six registers to pop, and then a return into FiberMain, aligned as for a
    // call.
    void** const top = fiber.stack.data() + fiber.stack.size();
    top[-1] = nullptr;
    top[-2] = reinterpret_cast<void*>(&FiberMain);
    fiber.stack_pointer = static_cast<void*>(top - 8);
    fiber.has_ended = false;
    return &fiber;
  }

  // Runs `fiber` until it waits or ends, and returns whether it has ended.
  bool Resume(Fiber& fiber) {
    current_ = &fiber;
    LockstepSwitchStack(&scheduler_, fiber.stack_pointer);
    return fiber.has_ended;
  }

  void (*thread_)(const void*);
  const void* arguments_;
  Shuffled unstarted_;
  Fiber* current_ = nullptr;
  void* scheduler_ = nullptr;
  bool has_moved_ = false;
};

void RunGrid(dim3 blocks, dim3 threads, void (*thread)(const void*), const void* arguments) {
  static std::mt19937_64 random(Setting("SEED", 1));
  gridDim = blocks;
  blockDim = threads;
  for (Shuffled order(blocks.x, random); !order.is_done();) {
    blockIdx.x = order.Next();
    Block(thread, arguments, random).Run();
  }
}

}  // namespace

cudaError_t LaunchGrid(const cudaLaunchConfig_t& config, void (*thread)(const void*),
                       const void* arguments, size_t size) {
  const dim3 blocks = config.gridDim;
  const dim3 threads = config.blockDim;
  if (blocks.x == 0 || blocks.x > INT32_MAX || threads.x == 0 || threads.x > kMostThreads)
    return Refuse(cudaErrorInvalidConfiguration, "a grid is empty or too large");
  if (blocks.y * blocks.z * threads.y * threads.z != 1 || config.dynamicSmemBytes != 0)
    return Refuse(cudaErrorNotSupported, "only one axis and static shared memory are simulated");

  std::vector<const void*> words(size / sizeof(void*) + 1);
  std::memcpy(static_cast<void*>(words.data()), arguments, size);
  Work work{.name = "a kernel"};
  for (const void* const word : words) {
    if (IsDataAddress(word)) work.touches.push_back({word, 0});
  }
  work.run = [=, words = std::move(words)] {
    RunGrid(blocks, threads, thread, static_cast<const void*>(words.data()));
  };
  return Submit(config.stream, std::move(work));
}

void SynchronizeBlock() { Block::running->Meet(Block::running->whole, blockDim.x); }

uint64_t ExchangeInWarp(unsigned mask, uint64_t value, unsigned source) {
  // A thread may be one round ahead of another that has yet to read its value.
  static uint64_t values[2][kMostThreads];
  const unsigned first_in_warp = threadIdx.x / kWarp * kWarp;
  Barrier& barrier = Block::running->of_lanes[first_in_warp + std::countr_zero(mask)];
  values[barrier.round % 2][threadIdx.x] = value;
  const unsigned round = Block::running->Meet(barrier, std::popcount(mask));
  // CUDA leaves the value of a lane outside the mask undefined.
  return (mask >> source & 1) != 0 ? values[round % 2][first_in_warp + source] : ~uint64_t{0};
}

}  // namespace lockstep::simulator
