#include "runtime/observe/profile.h"

#include <algorithm>

#include "nlohmann/json.hpp"
#include "ops/base/error.h"

namespace lockstep {
namespace {

using Json = nlohmann::ordered_json;

template <typename AnyProfile, typename Visit>
void ForEachField(AnyProfile& profile, const Visit& visit) {
  visit("world", profile.world);
  visit("steps", profile.steps);
  visit("samples", profile.samples);
  visit("seconds", profile.seconds);
  visit("ranks", profile.ranks);
  visit("memory", profile.memory);
  visit("sharding", profile.sharding);
  visit("collectives", profile.collectives);
  visit("bytes", profile.bytes);
  visit("dense_bytes", profile.dense_bytes);
  visit("local_table_bytes", profile.sparse.local);
  visit("merged_table_bytes", profile.sparse.merged);
  visit("whole_table_bytes", profile.sparse.whole);
  visit("speeds", profile.speeds);
}

}  // namespace

StepParts StepParts::Times(double factor) const {
  StepParts scaled = *this;
  for (const auto& [name, part] : kStepParts) scaled.*part *= factor;
  return scaled;
}

StepParts Profile::FastestStep() const {
  return std::ranges::min(ranks, {}, &StepParts::own_work).Times(PerStep(1));
}

std::optional<int> Profile::Straggler() const {
  const auto [fastest, slowest] = std::ranges::minmax_element(ranks, {}, &StepParts::own_work);
  if (slowest->own_work() - fastest->own_work() < seconds / 10) return std::nullopt;
  return static_cast<int>(slowest - ranks.begin());
}

void to_json(Json& json, const StepParts& parts) {
  for (const auto& [name, part] : kStepParts) json[name] = parts.*part;
}

void from_json(const Json& json, StepParts& parts) {
  for (const auto& [name, part] : kStepParts) json.at(name).get_to(parts.*part);
}

void to_json(Json& json, const Profile& profile) {
  ForEachField(profile, [&](const char* name, const auto& field) { json[name] = field; });
}

void from_json(const Json& json, Profile& profile) {
  // Release 0.1.0 wrote neither of these.
  Json all = {{"memory", Json::array()}, {"sharding", ""}};
  all.update(json);
  ForEachField(profile, [&](const char* name, auto& field) { all.at(name).get_to(field); });
  if (profile.steps < 1 || profile.ranks.empty()) throw BadInput("it has no step or no rank");
}

}  // namespace lockstep
