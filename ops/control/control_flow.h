// Differentiable loops and branches. Their bodies run eagerly and the tape records what they do, so
// a body may use any parameter, loops may nest, and only the steps taken cost time.

#ifndef LOCKSTEP_OPS_CONTROL_CONTROL_FLOW_H_
#define LOCKSTEP_OPS_CONTROL_CONTROL_FLOW_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "ops/tensor/tensor.h"

namespace [[gnu::visibility("default")]] lockstep {

using LoopState = std::vector<Tensor>;

// The condition of a loop or a branch: a bool, or a one-element tensor, which is true unless it is
// 0. Reading a tensor's value waits for its device.
class Predicate {
 public:
  Predicate(bool value) : value_(value) {}  // NOLINT(google-explicit-constructor)
  Predicate(const Tensor& element);         // NOLINT(google-explicit-constructor)
  explicit operator bool() const { return value_; }

 private:
  bool value_;
};

struct LoopStep {
  // The next state, whose tensors must keep their shapes, types, storages and devices.
  LoopState state;
  std::vector<Tensor> outputs;
};

// Declares a tensor that each step of a loop emits, on the device of the first state tensor. With
// the declaration, a loop that takes no step can still return an empty output.
struct LoopOutput {
  Shape shape;
  // The output's type. The default is the type of the first state tensor.
  std::optional<DType> dtype;
};

struct LoopResult {
  LoopState state;
  // Each declared output, stacked over the steps as [steps, its declared shape...].
  std::vector<Tensor> outputs;
  int64_t steps = 0;
  // Whether the condition still held when the bound ended the loop.
  bool hit_bound = false;
};

// Applies `body` while `condition` holds, at most `bound` times.
LoopResult WhileLoop(const std::function<Predicate(const LoopState&)>& condition,
                     const std::function<LoopStep(const LoopState&)>& body, LoopState state,
                     int64_t bound, const std::vector<LoopOutput>& outputs = {});

// Applies `body` to the state and to row i of each of `inputs`, for each i in order.
LoopResult Scan(
    const std::function<LoopStep(const LoopState&, const std::vector<Tensor>& rows)>& body,
    LoopState state, const std::vector<Tensor>& inputs,
    const std::vector<LoopOutput>& outputs = {});

// Calls `then` or `otherwise`, never both, so the other branch costs nothing and its NaNs reach no
// gradient.
template <typename Then, typename Otherwise>
auto Cond(Predicate predicate, const Then& then, const Otherwise& otherwise) {
  return predicate ? then() : otherwise();
}

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_CONTROL_CONTROL_FLOW_H_
