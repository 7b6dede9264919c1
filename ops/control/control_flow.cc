#include "ops/control/control_flow.h"

#include <cmath>
#include <string>
#include <utility>

#include "ops/device/graph.h"
#include "ops/shape/shape_ops.h"
#include "ops/tensor/launch.h"

namespace lockstep {
namespace {

std::string DescribeOrUndefined(const Tensor& tensor) {
  return tensor.defined() ? tensor.Describe() : "undefined";
}

// Throws unless a step's tensors match `wanted` in number, shape, type, device and storage. `what`
// is "state" or "output".
void RequireLike(std::string_view op, int64_t step, std::string_view what,
                 const std::vector<Tensor>& given, const std::vector<Tensor>& wanted,
                 std::string_view source) {
  if (given.size() != wanted.size()) {
    throw BadInput(op, ": step ", step, " gave ", given.size(), " ", what, " tensors, and ",
                   wanted.size(), " were ", source);
  }
  for (size_t i = 0; i < given.size(); ++i) {
    if (given[i].defined() && given[i].shape() == wanted[i].shape() &&
        given[i].options() == wanted[i].options() && given[i].storage() == wanted[i].storage())
      continue;
    throw BadInput(op, ": step ", step, " made ", what, " ", i, " ", DescribeOrUndefined(given[i]),
                   ", and it was ", source, " as ", wanted[i].Describe());
  }
}

// The loop behind WhileLoop and Scan. `like` gives the outputs their device and default type.
LoopResult RunLoop(std::string_view op, const std::function<Predicate(const LoopState&)>& condition,
                   const std::function<LoopStep(const LoopState&)>& body, LoopState state,
                   int64_t bound, const std::vector<LoopOutput>& outputs, TensorOptions like) {
  std::vector<Tensor> declared;
  declared.reserve(outputs.size());
  for (const auto& [shape, dtype] : outputs)
    declared.push_back(Tensor::Empty(shape, {dtype.value_or(like.dtype), like.device}));
  std::vector<std::vector<Tensor>> emitted(outputs.size());
  LoopResult result{.state = std::move(state)};
  while (condition(result.state)) {
    result.hit_bound = result.steps == bound;
    if (result.hit_bound) break;
    LoopStep step = body(result.state);
    ++result.steps;
    RequireLike(op, result.steps, "state", step.state, result.state, "passed in");
    RequireLike(op, result.steps, "output", step.outputs, declared, "declared");
    result.state = std::move(step.state);
    for (size_t i = 0; i < emitted.size(); ++i) emitted[i].push_back(std::move(step.outputs[i]));
  }
  for (size_t i = 0; i < emitted.size(); ++i) {
    result.outputs.push_back(result.steps > 0
                                 ? Stack(emitted[i])
                                 : declared[i].View(declared[i].shape().Inserting(0, 0)));
  }
  return result;
}

}  // namespace

Predicate::Predicate(const Tensor& element) {
  RequireNotCapturing("WhileLoop or Cond");
  if (element.elements() != 1)
    throw BadInput("a condition must be a single element, not ", element.Describe());
  const double value = element.item();
  if (std::isnan(value)) throw BadInput("a condition is NaN");
  value_ = value != 0;
}

LoopResult WhileLoop(const std::function<Predicate(const LoopState&)>& condition,
                     const std::function<LoopStep(const LoopState&)>& body, LoopState state,
                     int64_t bound, const std::vector<LoopOutput>& outputs) {
  if (bound < 0) throw BadInput("WhileLoop: the bound is negative: ", bound);
  if (state.empty()) throw BadInput("WhileLoop: the state needs at least one tensor");
  const TensorOptions like = state.front().options();
  return RunLoop("WhileLoop", condition, body, std::move(state), bound, outputs, like);
}

LoopResult Scan(
    const std::function<LoopStep(const LoopState&, const std::vector<Tensor>& rows)>& body,
    LoopState state, const std::vector<Tensor>& inputs, const std::vector<LoopOutput>& outputs) {
  if (inputs.empty()) throw BadInput("Scan: needs at least one input");
  std::vector<std::vector<Tensor>> rows_by_step(inputs[0].size(inputs[0].shape().Axis("Scan", 0)));
  for (const Tensor& input : inputs) {
    const std::vector<Tensor> rows = Unstack(input);
    if (rows.size() != rows_by_step.size()) {
      throw BadInput("Scan: inputs ", inputs[0].shape(), " and ", input.shape(),
                     " differ in their number of rows");
    }
    for (size_t step = 0; step < rows.size(); ++step) rows_by_step[step].push_back(rows[step]);
  }
  const TensorOptions like = (state.empty() ? inputs : state).front().options();
  auto next = rows_by_step.begin();
  return RunLoop(
      "Scan", [&](const LoopState& /*state*/) { return next != rows_by_step.end(); },
      [&](const LoopState& current) { return body(current, *next++); }, std::move(state),
      std::ssize(rows_by_step), outputs, like);
}

}  // namespace lockstep
