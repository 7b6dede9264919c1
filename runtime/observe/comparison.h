#ifndef LOCKSTEP_RUNTIME_OBSERVE_COMPARISON_H_
#define LOCKSTEP_RUNTIME_OBSERVE_COMPARISON_H_

#include <filesystem>
#include <vector>

namespace lockstep {

// Writes a page that compares the runs in these folders, which may still be going on. It replaces
// no file but a page of Lockstep's.
void WriteComparison(const std::vector<std::filesystem::path>& run_folders,
                     const std::filesystem::path& path);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_OBSERVE_COMPARISON_H_
