#ifndef LOCKSTEP_LAUNCHER_COMMANDS_JOB_TEMPLATES_H_
#define LOCKSTEP_LAUNCHER_COMMANDS_JOB_TEMPLATES_H_

#include <string>
#include <vector>

namespace lockstep {

std::vector<std::string> TemplateKinds();

// A job file for one of those. Each key that is commented out is a valid line.
std::string JobTemplate(const std::string& kind);

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_COMMANDS_JOB_TEMPLATES_H_
