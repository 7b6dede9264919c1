// The states of plug-in operators in a checkpoint. Each rank has its own. All ranks make each call.

#ifndef LOCKSTEP_RUNTIME_CHECKPOINT_PLUGIN_STATES_H_
#define LOCKSTEP_RUNTIME_CHECKPOINT_PLUGIN_STATES_H_

#include <string>

#include "runtime/world/world.h"

namespace lockstep {

// Says at the start of a run which operators would keep it from resuming.
void WarnOfUnsavedPluginStates(const World& world);

// Collects the plug-in operators' states as CBOR: for each rank, a map from an operator to its
// bytes, or to null if it cannot save them. Returns "" if no operator has a state.
std::string GatherPluginStates(Communicator& communicator);

// Throws BadInput unless every living operator gets back the state that it had in `saved`.
void RestorePluginStates(const World& world, const std::string& saved);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_CHECKPOINT_PLUGIN_STATES_H_
