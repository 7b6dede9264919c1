#ifndef LOCKSTEP_LAUNCHER_DOCTOR_INVENTORY_H_
#define LOCKSTEP_LAUNCHER_DOCTOR_INVENTORY_H_

#include <string>
#include <vector>

namespace lockstep {

struct Finding {
  std::string name;
  // A dotted version or a description. Empty if it was not found.
  std::string found;
  // What to do then.
  std::string advice;
  // What is amiss although it was found.
  std::string warning;
};

std::vector<Finding> FindCpuLibraries();
// The driver, the libraries and the GPUs. None of it needs a GPU.
std::vector<Finding> FindNvidiaParts();

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_DOCTOR_INVENTORY_H_
