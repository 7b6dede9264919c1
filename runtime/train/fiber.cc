#include "runtime/train/fiber.h"

#include <sys/mman.h>

#include <utility>

#include "ops/base/error.h"

namespace lockstep {
namespace {

// As large as a thread's stack. Only the pages in use take memory.
constexpr size_t kFiberStackBytes = 8 << 20;
constexpr size_t kGuardBytes = 1 << 16;

// makecontext passes no pointer to the function that it starts.
thread_local Fiber* resumed_fiber = nullptr;

struct FiberCancelled {};

}  // namespace

Fiber::Fiber()
    : stack_(mmap(nullptr, kFiberStackBytes, PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0)) {
  if (stack_ == MAP_FAILED) throw Failure("out of address space for a logical rank's stack");
  mprotect(stack_, kGuardBytes, PROT_NONE);
}

Fiber::~Fiber() { munmap(stack_, kFiberStackBytes); }

void Fiber::Begin(std::function<void()> body) {
  body_ = std::move(body);
  is_cancelled_ = false;
  getcontext(&own_);
  own_.uc_stack.ss_sp = stack_;
  own_.uc_stack.ss_size = kFiberStackBytes;
  own_.uc_link = &caller_;
  makecontext(&own_, Enter, 0);
}

void Fiber::Enter() {
  Fiber& fiber = *resumed_fiber;
  try {
    fiber.body_();
  } catch (...) {
    if (!fiber.is_cancelled_) fiber.failure_ = std::current_exception();
  }
}

void Fiber::Resume() {
  resumed_fiber = this;
  is_paused_ = false;
  swapcontext(&caller_, &own_);
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void Fiber::Pause() {
  is_paused_ = !is_cancelled_;
  if (is_paused_) swapcontext(&own_, &caller_);
  // NOLINTNEXTLINE(hicpp-exception-baseclass): a program's own handlers must not catch it.
  if (is_cancelled_) throw FiberCancelled();
}

void Fiber::Cancel() {
  is_cancelled_ = true;
  if (is_paused_) Resume();
}

}  // namespace lockstep
