#ifndef LOCKSTEP_LAUNCHER_DOCTOR_INVENTORY_H_
#define LOCKSTEP_LAUNCHER_DOCTOR_INVENTORY_H_

#include <string>
#include <vector>

namespace lockstep {

// What `lockstep doctor` found out about one library or device.
struct Finding {
  std::string name;
  // The version or a description of what was found. Empty if nothing was.
  std::string found;
  // What the user should do if nothing was found.
  std::string advice;
  // A problem with a library or device that was found.
  std::string warning;
};

std::vector<Finding> FindCpuLibraries();
// Looks for NVIDIA's driver, libraries and GPUs. It also works on a host with no GPU.
std::vector<Finding> FindNvidiaParts();

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_DOCTOR_INVENTORY_H_
