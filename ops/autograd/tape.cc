#include "ops/autograd/tape.h"

#include <algorithm>
#include <utility>

#include "ops/autograd/tape_entry.h"
#include "ops/tensor/tensor_state.h"

namespace lockstep {

using internal::GradientSlot;
using internal::TapeEntry;

Tape::Tape() : outer_(std::exchange(internal::OpenTape(), this)) {}

Tape::~Tape() { internal::OpenTape() = outer_; }

void Tape::Append(TapeEntry entry) { entries_.push_back(std::move(entry)); }

bool WouldRecord(const std::vector<Tensor>& inputs) {
  return internal::OpenTape() != nullptr && std::ranges::any_of(inputs, &Tensor::requires_gradient);
}

void Record(const std::vector<Tensor>& results, const std::vector<Tensor>& inputs,
            JointBackward backward) {
  if (!WouldRecord(inputs)) return;
  TapeEntry entry{.backward = std::move(backward)};
  for (const Tensor& input : inputs) {
    const Tensor& values = internal::ValuesOf(input);
    entry.inputs.push_back({input.requires_gradient() ? values.state().slot : nullptr,
                            values.shape(), values.options()});
  }
  for (const Tensor& result : results) {
    entry.results.push_back(internal::ValuesOf(result).state().slot =
                                std::make_shared<GradientSlot>());
  }
  internal::OpenTape()->Append(std::move(entry));
}

Tensor Record(Tensor result, std::vector<Partial> partials) {
  if (internal::OpenTape() == nullptr) return result;
  std::vector<Tensor> inputs;
  std::vector<decltype(Partial::gradient)> functions;
  for (Partial& partial : partials) {
    if (!partial.input.requires_gradient()) continue;
    inputs.push_back(std::move(partial.input));
    functions.push_back(std::move(partial.gradient));
  }
  Record({result}, inputs, [functions = std::move(functions)](const std::vector<Tensor>& incoming) {
    std::vector<Tensor> gradients;
    gradients.reserve(functions.size());
    for (const auto& function : functions) gradients.push_back(function(incoming.front()));
    return gradients;
  });
  return result;
}

}  // namespace lockstep
