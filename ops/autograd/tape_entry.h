#ifndef LOCKSTEP_OPS_AUTOGRAD_TAPE_ENTRY_H_
#define LOCKSTEP_OPS_AUTOGRAD_TAPE_ENTRY_H_

#include <memory>
#include <vector>

#include "ops/autograd/gradient_slot.h"
#include "ops/autograd/tape.h"
#include "ops/tensor/open_tape.h"

namespace lockstep::internal {

// What the tape keeps of one recorded operator.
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

// Passes the gradients of the entry's results on to its inputs.
void Propagate(const TapeEntry& entry);

}  // namespace lockstep::internal

#endif  // LOCKSTEP_OPS_AUTOGRAD_TAPE_ENTRY_H_
