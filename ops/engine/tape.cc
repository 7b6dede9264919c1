#include "ops/engine/tape.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "ops/engine/gradient_slot.h"
#include "ops/engine/launch.h"
#include "ops/engine/tensor_state.h"

namespace lockstep {

using internal::GradientSlot;
using internal::TapeEntry;

struct internal::TapeEntry {
  struct Input {
    std::shared_ptr<GradientSlot> slot;  // Null if no gradient is wanted.
    Shape shape;
    TensorOptions options;
  };
  std::vector<Input> inputs;
  std::vector<std::shared_ptr<GradientSlot>> results;
  JointBackward backward;
};

namespace {

thread_local Tape* open_tape = nullptr;

void Propagate(const TapeEntry& entry) {
  if (std::ranges::none_of(entry.results, &GradientSlot::reached)) return;
  std::vector<Tensor> result_gradients;
  for (const auto& result : entry.results) {
    result_gradients.push_back(result->Sum());
    result->Clear();
  }
  const std::vector<Tensor> gradients = entry.backward(result_gradients);
  if (gradients.size() != entry.inputs.size()) {
    throw BadInput("Backward: an operator with ", entry.inputs.size(), " inputs gave ",
                   gradients.size(), " gradients");
  }
  for (size_t i = 0; i < gradients.size(); ++i) {
    const auto& [slot, shape, options] = entry.inputs[i];
    if (!slot || !gradients[i].defined()) continue;
    if (gradients[i].storage() == Storage::kCsr || gradients[i].shape() != shape ||
        gradients[i].options() != options) {
      throw BadInput("Backward: an operator gave ", gradients[i].Describe(), " as the gradient of ",
                     NameOf(options.dtype), " ", shape, " on ", NameOf(options.device));
    }
    slot->Add(gradients[i]);
  }
}

template <typename Visit>
void ForEachLeaf(const TapeEntry& entry, const Visit& visit) {
  for (const TapeEntry::Input& input : entry.inputs) {
    if (input.slot && input.slot->is_leaf()) visit(*input.slot);
  }
}

}  // namespace

Tape::Tape() : outer_(std::exchange(open_tape, this)) {}

Tape::~Tape() { open_tape = outer_; }

void Tape::Append(TapeEntry entry) { entries_.push_back(std::move(entry)); }

void Tape::Backward(const Tensor& result, const LeafListener& on_leaf_done) {
  const Tensor& output = internal::ValuesOf(result);
  RequireFloating("Backward", output);
  const absl::Cleanup resume = [paused = std::exchange(open_tape, nullptr)] { open_tape = paused; };
  std::vector<TapeEntry> entries = std::exchange(entries_, {});

  for (const TapeEntry& entry : entries) {
    ForEachLeaf(entry, [](GradientSlot& leaf) { leaf.pending_uses = 0; });
  }
  for (const TapeEntry& entry : entries) {
    ForEachLeaf(entry, [](GradientSlot& leaf) { ++leaf.pending_uses; });
  }
  if (output.requires_gradient()) {
    output.state().slot->Add(Tensor::Full(output.shape(), 1, output.options()));
  }
  for (; !entries.empty(); entries.pop_back()) {
    Propagate(entries.back());
    ForEachLeaf(entries.back(), [&](GradientSlot& leaf) {
      if (--leaf.pending_uses == 0 && on_leaf_done) on_leaf_done(leaf);
    });
  }
}

bool WouldRecord(const std::vector<Tensor>& inputs) {
  return open_tape != nullptr && std::ranges::any_of(inputs, &Tensor::requires_gradient);
}

void Record(const std::vector<Tensor>& results, const std::vector<Tensor>& inputs,
            JointBackward backward) {
  if (!WouldRecord(inputs)) return;
  TapeEntry entry{.backward = std::move(backward)};
  for (const Tensor& input : inputs) {
    const Tensor& values = internal::ValuesOf(input);
    entry.inputs.push_back({values.state().slot, values.shape(), values.options()});
  }
  for (const Tensor& result : results) {
    entry.results.push_back(internal::ValuesOf(result).state().slot =
                                std::make_shared<GradientSlot>());
  }
  open_tape->Append(std::move(entry));
}

Tensor Record(Tensor result, std::vector<Partial> partials) {
  if (open_tape == nullptr) return result;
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
