// Differentiable control flow. Bodies run as they are called and the tape records what they do, so
// they may capture parameters and tables, may nest, and cost only the steps that they take.

#ifndef LOCKSTEP_OPS_CONTROL_CONTROL_FLOW_H_
#define LOCKSTEP_OPS_CONTROL_CONTROL_FLOW_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "ops/tensor/tensor.h"

namespace [[gnu::visibility("default")]] lockstep {

using LoopState = std::vector<Tensor>;

// A bool, or a tensor with one element that is true unless it is 0. Reading that waits for its
// device.
class Predicate {
 public:
  Predicate(bool value) : value_(value) {}  // NOLINT(google-explicit-constructor)
  Predicate(const Tensor& element);         // NOLINT(google-explicit-constructor)
  explicit operator bool() const { return value_; }

 private:
  bool value_;
};

struct LoopStep {
  // With the shapes, types, storages and devices of the state that came in.
  LoopState state;
  std::vector<Tensor> outputs;
};

// A tensor that each step emits, on the device of the first state. It is declared so that a loop
// that takes no step still has it.
struct LoopOutput {
  Shape shape;
  // By default that of the first state.
  std::optional<DType> dtype;
};

struct LoopResult {
  LoopState state;
  // Each is [steps, its declared shape...].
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

// Runs one branch only, so the other costs nothing and its NaNs reach no gradient.
template <typename Then, typename Otherwise>
auto Cond(Predicate predicate, const Then& then, const Otherwise& otherwise) {
  return predicate ? then() : otherwise();
}

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_CONTROL_CONTROL_FLOW_H_
