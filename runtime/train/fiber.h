#ifndef LOCKSTEP_RUNTIME_TRAIN_FIBER_H_
#define LOCKSTEP_RUNTIME_TRAIN_FIBER_H_

#include <ucontext.h>

#include <exception>
#include <functional>

namespace lockstep {

// A function that can pause and go on later, on the thread that resumes it. It has its own stack,
// which serves one function after another.
class Fiber {
 public:
  Fiber();
  ~Fiber();
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;

  // Sets the function that the next Resume starts.
  void Begin(std::function<void()> body);
  // Runs until the function pauses or ends, and throws what it throws.
  void Resume();
  // Called by the function, to return from Resume.
  void Pause();
  // Ends a paused function by making Pause throw, so that its objects are destroyed.
  void Cancel();
  bool is_paused() const { return is_paused_; }

 private:
  static void Enter();

  void* stack_;
  std::function<void()> body_;
  ucontext_t own_{};
  ucontext_t caller_{};
  std::exception_ptr failure_;
  bool is_paused_ = false;
  bool is_cancelled_ = false;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_TRAIN_FIBER_H_
