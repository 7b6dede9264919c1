#include "runtime/checkpoint/plugin_states.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "comm/group/plain_collectives.h"
#include "nlohmann/json.hpp"
#include "ops/plugin/stateful_operator.h"

namespace lockstep {
namespace {

constexpr std::string_view kHowToSaveState =
    "Give it SaveState and LoadState, or if its calls change nothing, make them const and build it "
    "with this release's header (in C: save_state and load_state, or state_is_constant)";

std::string AsCbor(const nlohmann::json& json) {
  std::string bytes;
  nlohmann::json::to_cbor(json, bytes);
  return bytes;
}

template <typename... Parts>
Error LostState(const std::string& name, const Parts&... parts) {
  return BadInput("cannot resume: the plug-in operator ", name, " ", parts...);
}

nlohmann::json StatesForThisRank(const World& world, const std::string& saved) {
  if (saved.empty()) return nlohmann::json::object();
  const auto ranks = nlohmann::json::from_cbor(saved);
  if (std::ssize(ranks) == world.size()) return ranks.at(world.rank());
  for (const nlohmann::json& states : ranks) {
    if (states == ranks.at(0)) continue;
    throw BadInput("cannot resume on ", world.size(), " ranks: each of the checkpoint's ",
                   ranks.size(), " ranks has its own state of a plug-in. Resume on that many");
  }
  return ranks.at(0);
}

}  // namespace

void WarnOfUnsavedPluginStates(const World& world) {
  for (const auto& [name, op] : StatefulOperator::Living()) {
    if (op.can_be_saved()) continue;
    world.Log(absl::StrCat("warning: the plug-in operator ", name,
                           " cannot save its state, so this run cannot be resumed. ",
                           kHowToSaveState));
  }
}

std::string GatherPluginStates(Communicator& communicator) {
  auto mine = nlohmann::json::object();
  for (const auto& [name, op] : StatefulOperator::Living()) {
    nlohmann::json& state = mine[name];
    if (!op.can_be_saved()) continue;
    const std::string bytes = op.Save();
    state = nlohmann::json::binary({bytes.begin(), bytes.end()});
  }
  auto all = nlohmann::json::array();
  for (const std::string& states : AllGatherText(communicator, AsCbor(mine)))
    all.push_back(nlohmann::json::from_cbor(states));
  return std::ranges::all_of(all, [](const auto& states) { return states.empty(); }) ? ""
                                                                                     : AsCbor(all);
}

void RestorePluginStates(const World& world, const std::string& saved) {
  const nlohmann::json states = StatesForThisRank(world, saved);
  const std::map<std::string, StatefulOperator> living = StatefulOperator::Living();
  for (const auto& [name, op] : living) {
    if (!op.can_be_saved())
      throw LostState(name, "has a state that it cannot save. ", kHowToSaveState);
    if (!states.contains(name) || !states[name].is_binary())
      throw LostState(name, "has a state, and the checkpoint has none for it");
    const std::vector<uint8_t>& bytes = states[name].get_binary();
    op.Load({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  }
  for (const auto& [name, state] : states.items()) {
    // One that could not save may since have declared that it has nothing to save.
    if (living.contains(name) || (state.is_null() && StatefulOperator::IsConstant(name))) continue;
    throw LostState(name, "had a state in the checkpoint. Make it before training begins");
  }
}

}  // namespace lockstep
