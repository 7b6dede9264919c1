// The subcommands. Each returns the exit status, or throws before any rank has started.

#ifndef LOCKSTEP_LAUNCHER_COMMANDS_H_
#define LOCKSTEP_LAUNCHER_COMMANDS_H_

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "launcher/bench.h"
#include "runtime/models/built_in_model.h"

namespace lockstep {

struct Invocation {
  // The arguments after the program's name, with which each rank runs again.
  std::vector<std::string> arguments;
  std::optional<int> ranks;
  std::optional<std::string> hosts;
  std::optional<std::string> hostfile;
  std::vector<std::string> variables;
  int max_restarts = 0;
  std::string log_folder;
  // Of --set.
  std::vector<std::string> assignments;
};

int DemoCommand(const Invocation& invocation);
int TrainCommand(const Invocation& invocation, const std::filesystem::path& job_file, bool fresh);
int EvalCommand(const Invocation& invocation, const std::filesystem::path& model_folder,
                const std::filesystem::path& file);
int PredictCommand(const Invocation& invocation, const std::filesystem::path& model_folder,
                   const std::filesystem::path& file);
int InspectCommand(const Invocation& invocation, const std::filesystem::path& path);
int GenerateCommand(const std::filesystem::path& model_folder, const GenerateOptions& options);
int BenchCommand(const Invocation& invocation, void (*bench)(const World&, const BenchOptions&),
                 const BenchOptions& options);
int DoctorCommand(const Invocation& invocation);
int RunCommand(const Invocation& invocation, const std::vector<std::string>& command);

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_COMMANDS_H_
