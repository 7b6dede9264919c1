#ifndef LOCKSTEP_LAUNCHER_SPAWN_MPIRUN_H_
#define LOCKSTEP_LAUNCHER_SPAWN_MPIRUN_H_

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>

#include "launcher/spawn/spawn.h"

namespace lockstep {

// An mpirun that starts a launch's keepers. Whatever it leaves on this host ends with this object.
class Mpirun {
 public:
  // `redirect` runs in the child.
  Mpirun(const Launch& launch, const std::function<void()>& redirect);
  ~Mpirun();
  Mpirun(const Mpirun&) = delete;
  Mpirun& operator=(const Mpirun&) = delete;

  void Signal(int signal) const;
  // From waitpid, once it has ended.
  std::optional<int> Status();

 private:
  std::string job_folder_;
  pid_t pid_ = 0;
  std::optional<int> status_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_SPAWN_MPIRUN_H_
