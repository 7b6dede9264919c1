#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "ops/autograd/gradient_slot.h"
#include "ops/autograd/tape.h"
#include "ops/autograd/tape_entry.h"
#include "ops/tensor/launch.h"
#include "ops/tensor/tensor_state.h"

namespace lockstep {

using internal::GradientSlot;
using internal::TapeEntry;

void internal::Propagate(const TapeEntry& entry) {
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

namespace {

template <typename Visit>
void ForEachLeaf(const TapeEntry& entry, const Visit& visit) {
  for (const TapeEntry::Input& input : entry.inputs) {
    if (input.slot && input.slot->is_leaf()) visit(*input.slot);
  }
}

}  // namespace

void Tape::Backward(const Tensor& result, const LeafListener& on_leaf_done) {
  const Tensor& output = internal::ValuesOf(result);
  RequireFloating("Backward", output);
  const absl::Cleanup resume = [paused = std::exchange(internal::OpenTape(), nullptr)] {
    internal::OpenTape() = paused;
  };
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
    internal::Propagate(entries.back());
    ForEachLeaf(entries.back(), [&](GradientSlot& leaf) {
      if (--leaf.pending_uses == 0 && on_leaf_done) on_leaf_done(leaf);
    });
  }
}

}  // namespace lockstep
