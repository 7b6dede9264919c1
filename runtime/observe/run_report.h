#ifndef LOCKSTEP_RUNTIME_OBSERVE_RUN_REPORT_H_
#define LOCKSTEP_RUNTIME_OBSERVE_RUN_REPORT_H_

#include <filesystem>

namespace lockstep {

// Draws report.html from the other files in a run's folder, and returns its path. The run may still
// be going on.
std::filesystem::path WriteRunReport(const std::filesystem::path& folder);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_OBSERVE_RUN_REPORT_H_
