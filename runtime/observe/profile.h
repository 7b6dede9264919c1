#ifndef LOCKSTEP_RUNTIME_OBSERVE_PROFILE_H_
#define LOCKSTEP_RUNTIME_OBSERVE_PROFILE_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "comm/sparse/sparse_all_reduce.h"
#include "nlohmann/json_fwd.hpp"

namespace lockstep {

// Seconds, by what they went on. Of the time that a step's collectives hold a rank up, the least
// among the ranks is communication, and the rest is waiting for the slowest.
struct StepParts {
  double data = 0;
  double compute = 0;
  double communication = 0;
  double update = 0;
  double waiting = 0;

  double own_work() const { return data + compute + update; }
  double total() const { return own_work() + communication + waiting; }
  StepParts Times(double factor) const;
};

constexpr std::array<std::pair<const char*, double StepParts::*>, 5> kStepParts = {
    {{"data", &StepParts::data},
     {"compute", &StepParts::compute},
     {"communication", &StepParts::communication},
     {"update", &StepParts::update},
     {"waiting", &StepParts::waiting}}};

// Totals over some steps, as rank 0 saw them.
struct Profile {
  // The ranks and devices, as World::description gives them.
  std::string world;
  int64_t steps = 0;
  int64_t samples = 0;
  // The steps' wall-clock time, without validation and saving.
  double seconds = 0;
  std::vector<StepParts> ranks;
  // The most bytes that each rank has held: resident in its process, or in use on its GPU.
  std::vector<double> memory;
  // What the ranks share out, in words, or nothing.
  std::string sharding;

  int64_t collectives = 0;
  double bytes = 0;
  // What an all-reduce of every parameter, whole, would have made it.
  double dense_bytes = 0;
  // The size of the embedding tables' gradients.
  internal::SparseVolume sparse;

  // Steps, and the samples a second just before each.
  std::vector<std::pair<double, double>> speeds;

  double samples_per_s() const { return static_cast<double>(samples) / seconds; }
  double PerStep(double total) const { return total / static_cast<double>(steps); }
  // One step of the rank that has the least work of its own, and so waits for all the others.
  StepParts FastestStep() const;
  // The rank that has the most, if that delays steps by a tenth or more.
  std::optional<int> Straggler() const;
};

// NOLINTBEGIN(readability-identifier-naming): the JSON library finds them by these names.
void to_json(nlohmann::ordered_json& json, const StepParts& parts);
void from_json(const nlohmann::ordered_json& json, StepParts& parts);
void to_json(nlohmann::ordered_json& json, const Profile& profile);
// Throws the library's exception if a field is missing or of the wrong type.
void from_json(const nlohmann::ordered_json& json, Profile& profile);
// NOLINTEND(readability-identifier-naming)

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_OBSERVE_PROFILE_H_
