#ifndef LOCKSTEP_LAUNCHER_INSPECT_INSPECT_H_
#define LOCKSTEP_LAUNCHER_INSPECT_INSPECT_H_

#include <filesystem>
#include <string>

#include "runtime/job/settings.h"
#include "runtime/world/world.h"

namespace lockstep {

// Whether `path` is a run, a model, a checkpoint or one of their files.
bool IsSavedState(const std::filesystem::path& path);

std::string DescribeSavedState(const std::filesystem::path& path);

// A job file for the data in `file`, whose comments say what was understood. It keeps the keys of
// `settings`, which the user has set.
std::string DescribeData(const World& world, const std::filesystem::path& file, Settings settings);

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_INSPECT_INSPECT_H_
