#ifndef LOCKSTEP_LAUNCHER_PROCESS_H_
#define LOCKSTEP_LAUNCHER_PROCESS_H_

#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

namespace lockstep {

// Replaces this process.
[[noreturn]] void Become(std::vector<std::string> command);

// Starts `command` as a child that is killed when this process ends, however it ends. `prepare`
// runs in the child first.
pid_t StartChild(const std::vector<std::string>& command, const std::function<void()>& prepare);

// Has this process and all that it starts killed when `parent` ends, which may have happened
// already.
void EndGroupWithParent(pid_t parent);

bool IsIgnored(int signal);

std::string OwnExecutable();

// Throws BadInput unless `program` can be run, as a path or from PATH.
void RequireProgram(const std::string& program);

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_PROCESS_H_
