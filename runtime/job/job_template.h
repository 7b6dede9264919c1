#ifndef LOCKSTEP_RUNTIME_JOB_JOB_TEMPLATE_H_
#define LOCKSTEP_RUNTIME_JOB_JOB_TEMPLATE_H_

#include <string>
#include <vector>

namespace lockstep {

// The values of model.kind.
std::vector<std::string> TemplateKinds();

// The job file that `lockstep init` writes for one of TemplateKinds(). Each key that is commented
// out in it is a valid line.
std::string JobTemplate(const std::string& kind);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_JOB_TEMPLATE_H_
