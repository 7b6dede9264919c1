#ifndef LOCKSTEP_LAUNCHER_JOB_FILE_H_
#define LOCKSTEP_LAUNCHER_JOB_FILE_H_

#include <filesystem>
#include <string>
#include <vector>

#include "runtime/models/settings.h"

namespace lockstep {

// A TOML job file's keys, overridden by `assignments` of the form "table.key=value".
Settings ReadJobFile(const std::filesystem::path& path,
                     const std::vector<std::string>& assignments);

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_JOB_FILE_H_
