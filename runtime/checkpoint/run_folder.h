#ifndef LOCKSTEP_RUNTIME_CHECKPOINT_RUN_FOLDER_H_
#define LOCKSTEP_RUNTIME_CHECKPOINT_RUN_FOLDER_H_

#include <filesystem>
#include <optional>
#include <string>

namespace lockstep {

// A run's output folder, held against other jobs. The lock is the kernel's, so it ends with the
// process however that ends.
class RunFolder {
 public:
  // Waits `patience` seconds for a job that is ending, and then throws BadInput.
  RunFolder(std::filesystem::path path, double patience);
  ~RunFolder();
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;

  std::filesystem::path checkpoints() const { return path_ / "checkpoints"; }
  std::filesystem::path model() const { return path_ / "model"; }
  std::filesystem::path metrics() const { return path_ / "metrics.jsonl"; }

  // Moves those three into a new folder under old/, and returns it if there were any.
  std::optional<std::filesystem::path> SetRunAside() const;

  // Which launch last began a run here, so that a restart can tell its own work from an older
  // run's.
  std::string owner() const;
  void set_owner(const std::string& launch) const;

 private:
  std::filesystem::path path_;
  int lock_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_CHECKPOINT_RUN_FOLDER_H_
