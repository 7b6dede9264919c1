#ifndef LOCKSTEP_LAUNCHER_SPAWN_MPIRUN_H_
#define LOCKSTEP_LAUNCHER_SPAWN_MPIRUN_H_

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>

#include "launcher/spawn/spawn.h"

namespace lockstep {

// A child mpirun that starts one rank monitor for each rank. The destructor kills whatever it has
// left running on this host.
class Mpirun {
 public:
  // Starts mpirun. `redirect` runs in the child process first, to set up its output.
  Mpirun(const Launch& launch, const std::function<void()>& redirect);
  ~Mpirun();
  Mpirun(const Mpirun&) = delete;
  Mpirun& operator=(const Mpirun&) = delete;

  void Signal(int signal) const;
  // mpirun's status from waitpid, or nullopt while it is running.
  std::optional<int> Status();

 private:
  std::string job_folder_;
  pid_t pid_ = 0;
  std::optional<int> status_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_SPAWN_MPIRUN_H_
