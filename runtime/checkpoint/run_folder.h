#ifndef LOCKSTEP_RUNTIME_CHECKPOINT_RUN_FOLDER_H_
#define LOCKSTEP_RUNTIME_CHECKPOINT_RUN_FOLDER_H_

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/checkpoint/checkpoint_folder.h"

namespace lockstep {

// What a run keeps in its output folder.
struct RunPaths {
  std::filesystem::path checkpoints() const { return folder / "checkpoints"; }
  std::filesystem::path model() const { return folder / "model"; }
  std::filesystem::path metrics() const { return folder / "metrics.jsonl"; }
  std::filesystem::path outcome() const { return folder / "outcome.json"; }
  std::filesystem::path profile() const { return folder / "profile.json"; }
  std::filesystem::path report() const { return folder / "report.html"; }
  std::filesystem::path trace() const { return folder / "trace.json"; }
  std::filesystem::path tensorboard() const { return folder / "tensorboard"; }

  std::filesystem::path folder;
};

// The safetensors file of a model's, a checkpoint's or a run's folder, which need not exist. Any
// other path is returned as it is.
std::filesystem::path WeightsFileOf(const std::filesystem::path& path);

// Whether there is anything at `path` other than a page that Lockstep wrote.
bool IsForeignPage(const std::filesystem::path& path);
// Whether the folder has an outcome.json that Lockstep wrote.
bool HasOutcome(const RunPaths& paths);
// Whether the folder has a run's metrics, and no report.html of anyone else's.
bool MayDrawReport(const RunPaths& paths);

// Who began a run with --fresh, so that their restarts and requeues can tell it from an older one.
struct RunOwner {
  std::string launch;
  std::string job;
};

// A run's output folder, held against other jobs. The lock is the kernel's, so it ends with the
// process however that ends. The folder may also hold the user's files, and this class replaces and
// moves none of them.
class RunFolder : public RunPaths {
 public:
  // Waits `wait_seconds` for a job that is ending, and then throws BadInput.
  RunFolder(std::filesystem::path path, double wait_seconds);
  // Only looks at the folder, which need not exist, and takes no lock. Keep the object const.
  explicit RunFolder(std::filesystem::path path);
  ~RunFolder();
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;

  const RunOwner& owner() const { return owner_; }
  // Whether the run has ever reached its end and written its model.
  bool has_finished() const { return !model_checksums_.empty() && !is_unfinished_; }

  // Throws BadInput if a run that writes `model_files`, and perhaps a trace, would replace a file
  // that is not its own. Unless it `starts_over`, a model's file that has been changed is one.
  void RequireNothingInTheWay(const std::vector<std::string>& model_files, bool traces,
                              bool starts_over) const;

  // Where the weights that a job names as `init_from` are now. They have moved if they were part of
  // the run that this one replaced, unless the job `starts_over` from this run's finished model.
  std::filesystem::path Locate(const std::filesystem::path& init_from, bool starts_over) const;

  // Moves the run's files into a new folder under old/, and returns it if there were any.
  std::optional<std::filesystem::path> StartOver(const RunOwner& owner,
                                                 const std::filesystem::path& init_from);
  // Takes the folder for `owner`. A run that does not start over calls it before writing anything.
  void Claim(const RunOwner& owner);
  // Replaces the files of model/ once all of the new ones are on the disk. A loop of the program's
  // own may write a model long before the run's end, and that one is not final.
  void WriteModel(const std::map<std::string, FileContents>& files, bool is_final);
  // Ends a run that keeps the model that it wrote earlier.
  void MarkFinished();

 private:
  void ReadRecord();
  void WriteRecord() const;
  bool HasOwnContents(const std::string& model_file) const;
  // The run's files and folders, in an order in which a kill may leave any of them unmoved.
  std::vector<std::filesystem::path> OwnParts() const;
  // `path` relative to the run's folder, so that it stays right if the folder is moved.
  std::string Relative(const std::filesystem::path& path) const;

  int lock_ = -1;
  bool holds_run_ = false;

  // The members below are saved in .run.json.
  RunOwner owner_;
  bool is_unfinished_ = false;
  // The checksum of each file that the run wrote in model/. A file that is being replaced has two.
  std::map<std::string, std::vector<uint32_t>> model_checksums_;
  // Maps the original path of an `init_from` file to the path that StartOver moved it to.
  std::map<std::string, std::string> moved_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_CHECKPOINT_RUN_FOLDER_H_
