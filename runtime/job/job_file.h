#ifndef LOCKSTEP_RUNTIME_JOB_JOB_FILE_H_
#define LOCKSTEP_RUNTIME_JOB_JOB_FILE_H_

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/job/settings.h"

namespace lockstep {

// A TOML job file's keys, overridden by `assignments` of the form "table.key=value".
Settings ReadJobFile(const std::filesystem::path& path,
                     const std::vector<std::string>& assignments);

// Sets one key from an assignment of the form "table.key=value".
void Assign(Settings& settings, std::string_view assignment);

// The value of each key, as TOML.
std::map<std::string, std::string> ValuesAsToml(const Settings& settings);

// Writes the settings as TOML. The text starts with an empty line and has no final line ending.
std::string AsJobFile(const Settings& settings);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_JOB_FILE_H_
