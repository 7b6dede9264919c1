#include "ops/control/recompute.h"

#include <memory>
#include <unordered_set>
#include <utility>
#include <vector>

#include "ops/autograd/tape.h"
#include "ops/autograd/tape_entry.h"
#include "ops/tensor/tensor_state.h"

namespace lockstep {
namespace {

using internal::TapeEntry;

// A function's result, and the entries that it recorded.
struct RecordedCall {
  internal::Padded result;
  std::vector<TapeEntry> entries;
};

RecordedCall CallOnOwnTape(const std::function<Tensor()>& function) {
  Tape tape;  // NOLINT(misc-const-correctness): operators append to it.
  const Tensor result = function();
  return {internal::Unwrap(result), tape.entries()};
}

// The tensors that the entries read, and that none of them made.
std::vector<TapeEntry::Input> InputsFromOutside(const std::vector<TapeEntry>& entries) {
  std::vector<TapeEntry::Input> outside;
  std::unordered_set<const internal::GradientSlot*> known;
  for (const TapeEntry& entry : entries) {
    for (const TapeEntry::Input& input : entry.inputs) {
      if (input.slot && known.insert(input.slot.get()).second) outside.push_back(input);
    }
    for (const auto& result : entry.results) known.insert(result.get());
  }
  return outside;
}

}  // namespace

Tensor RecomputeBound(std::function<Tensor()> function) {
  if (internal::OpenTape() == nullptr) return function();
  const auto [first, entries] = CallOnOwnTape(function);
  if (entries.empty() || !first.whole.requires_gradient()) return internal::Wrap(first);
  const Tensor result = first.whole.Detach();
  const auto slot = internal::ValuesOf(result).state().slot =
      std::make_shared<internal::GradientSlot>();
  std::vector<TapeEntry::Input> inputs = InputsFromOutside(entries);
  // The second call adds to the inputs' gradients itself. They are listed so that no parameter's
  // gradient counts as complete before then.
  auto backward = [function = std::move(function),
                   count = inputs.size()](const std::vector<Tensor>& dy) {
    RecordedCall again = CallOnOwnTape(function);
    const Tensor& values = internal::ValuesOf(again.result.whole);
    if (!values.requires_gradient() || values.shape() != dy[0].shape())
      throw BadInput("Recompute: the function gave another result when backward called it again");
    values.state().slot->Add(dy[0]);
    for (; !again.entries.empty(); again.entries.pop_back())
      internal::Propagate(again.entries.back());
    return std::vector<Tensor>(count);
  };
  internal::OpenTape()->Append({std::move(inputs), {slot}, std::move(backward)});
  return internal::Wrap({result, first.count});
}

}  // namespace lockstep
