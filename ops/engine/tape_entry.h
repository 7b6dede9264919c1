#ifndef LOCKSTEP_OPS_ENGINE_TAPE_ENTRY_H_
#define LOCKSTEP_OPS_ENGINE_TAPE_ENTRY_H_

#include <memory>
#include <string_view>
#include <vector>

#include "ops/engine/gradient_slot.h"
#include "ops/engine/tape.h"

namespace lockstep::internal {

// One recorded operator.
struct TapeEntry {
  struct Input {
    std::shared_ptr<GradientSlot> slot;  // Null if no gradient is wanted.
    Shape shape;
    TensorOptions options;
  };
  std::vector<Input> inputs;
  std::vector<std::shared_ptr<GradientSlot>> results;
  JointBackward backward;
};

// This thread's, or null.
Tape*& OpenTape();

// For a call that passes no gradient on. It throws if the open tape follows `tensor`.
void RequireNoGradient(std::string_view call, const Tensor& tensor);

}  // namespace lockstep::internal

#endif  // LOCKSTEP_OPS_ENGINE_TAPE_ENTRY_H_
