#ifndef LOCKSTEP_LAUNCHER_COMMANDS_SCALING_COMMAND_H_
#define LOCKSTEP_LAUNCHER_COMMANDS_SCALING_COMMAND_H_

#include <filesystem>

#include "launcher/bench/options.h"
#include "launcher/commands/invocation.h"

namespace lockstep {

// `bench scaling`: launches the job on each number of ranks, or is one rank of such a launch.
int ScalingCommand(const Invocation& invocation, const std::filesystem::path& job_file,
                   ScalingOptions options);

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_COMMANDS_SCALING_COMMAND_H_
