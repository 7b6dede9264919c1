#ifndef LOCKSTEP_RUNTIME_CHECKPOINT_RUN_FOLDER_H_
#define LOCKSTEP_RUNTIME_CHECKPOINT_RUN_FOLDER_H_

#include <filesystem>
#include <optional>
#include <string>

namespace lockstep {

// What a run keeps in its output folder.
struct RunPaths {
  std::filesystem::path checkpoints() const { return folder / "checkpoints"; }
  std::filesystem::path model() const { return folder / "model"; }
  std::filesystem::path metrics() const { return folder / "metrics.jsonl"; }
  std::filesystem::path profile() const { return folder / "profile.json"; }
  std::filesystem::path report() const { return folder / "report.html"; }
  std::filesystem::path trace() const { return folder / "trace.json"; }
  std::filesystem::path tensorboard() const { return folder / "tensorboard"; }

  std::filesystem::path folder;
};

// A run's output folder, held against other jobs. The lock is the kernel's, so it ends with the
// process however that ends.
class RunFolder : public RunPaths {
 public:
  // Waits `patience` seconds for a job that is ending, and then throws BadInput.
  RunFolder(std::filesystem::path path, double patience);
  ~RunFolder();
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;

  // Moves the run's files into a new folder under old/, and returns it if there were any.
  std::optional<std::filesystem::path> SetRunAside() const;

  // Which launch last began a run here, so that a restart can tell its own work from an older
  // run's.
  std::string owner() const;
  void set_owner(const std::string& launch) const;

 private:
  int lock_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_CHECKPOINT_RUN_FOLDER_H_
