// The subcommands. Each returns the exit status, or throws before any rank has started.

#ifndef LOCKSTEP_LAUNCHER_COMMANDS_COMMANDS_H_
#define LOCKSTEP_LAUNCHER_COMMANDS_COMMANDS_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "launcher/bench/bench.h"
#include "launcher/commands/invocation.h"
#include "runtime/job/trained_model.h"

namespace lockstep {

int DemoCommand(const Invocation& invocation);
int TrainCommand(const Invocation& invocation, const std::filesystem::path& job_file, bool fresh);
int EvalCommand(const Invocation& invocation, const std::filesystem::path& model_folder,
                const std::filesystem::path& file,
                const std::vector<std::filesystem::path>& exclude);
int PredictCommand(const Invocation& invocation, const std::filesystem::path& model_folder,
                   const std::filesystem::path& file, const std::vector<std::string>& keep,
                   std::optional<int64_t> top);
int RecommendCommand(const Invocation& invocation, const std::filesystem::path& model_folder,
                     const std::filesystem::path& file, const RecommendOptions& options);
int EmbedCommand(const Invocation& invocation, const std::filesystem::path& model_folder,
                 const std::filesystem::path& file);
int InspectCommand(const Invocation& invocation, const std::filesystem::path& path);
int GenerateCommand(const std::filesystem::path& model_folder, const GenerateOptions& options);
int BenchCommand(const Invocation& invocation, void (*bench)(const World&, const BenchOptions&),
                 const BenchOptions& options);
int InitCommand(const std::string& kind, const std::filesystem::path& job_file);
// With several runs or an `output`, it compares them.
int ReportCommand(const std::vector<std::filesystem::path>& run_folders,
                  const std::filesystem::path& output);
int DoctorCommand(const Invocation& invocation);
int RunCommand(const Invocation& invocation, const std::vector<std::string>& command);

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_COMMANDS_COMMANDS_H_
