#ifndef LOCKSTEP_LAUNCHER_COMMANDS_DEMO_H_
#define LOCKSTEP_LAUNCHER_COMMANDS_DEMO_H_

#include <filesystem>

namespace lockstep {

// Writes a seeded click log, a held-out part of it and job.toml into `folder`. Returns the AUC of
// the planted model on the held-out part, which no trained model can be expected to beat.
double WriteDemo(const std::filesystem::path& folder);

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_COMMANDS_DEMO_H_
