// A checkpoint is a folder named step-N. Its checkpoint.json has the format's version, what the
// writer recorded, each other file's checksum, and a checksum of all that. See docs/recovery.md.

#ifndef LOCKSTEP_RUNTIME_CHECKPOINT_CHECKPOINT_FOLDER_H_
#define LOCKSTEP_RUNTIME_CHECKPOINT_CHECKPOINT_FOLDER_H_

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "nlohmann/json_fwd.hpp"
#include "runtime/checkpoint/held_file.h"

namespace lockstep {

// Files of a checkpoint. A model's folder has the first two.
constexpr const char* kWeights = "model.safetensors";
constexpr const char* kDescription = "model.json";
constexpr const char* kOptimizer = "optimizer.safetensors";
constexpr const char* kBestWeights = "best-model.safetensors";
constexpr const char* kBestOptimizer = "best-optimizer.safetensors";

// The checkpoint appears in `parent` only once all of it is on the disk.
class CheckpointWriter {
 public:
  CheckpointWriter(const std::filesystem::path& parent, int64_t step);
  ~CheckpointWriter();
  CheckpointWriter(const CheckpointWriter&) = delete;
  CheckpointWriter& operator=(const CheckpointWriter&) = delete;

  // Writes one file of the checkpoint, and returns its checksum.
  uint32_t Add(const std::string& name, const FileContents& contents);
  // For a file that other ranks help to write: where it goes, and its checksum once it is there.
  std::filesystem::path PathFor(const std::string& name) const { return partial_path_ / name; }
  void AddWritten(const std::string& name, uint32_t checksum) { checksums_[name] = checksum; }
  // Adds a file that has been written before, and returns the checkpoint's own. A large one is
  // shared by a hard link. A small one is copied, so that damage to it spares other checkpoints.
  std::unique_ptr<HeldFile> Adopt(const std::string& name, HeldFile& file);
  // Then removes all but the newest `keep`, and those that hold a file of the user's. `record`
  // holds no floating-point number, whose text could differ when it is written again to be checked.
  void Commit(const nlohmann::json& record, int64_t keep);

 private:
  std::filesystem::path path_;
  std::filesystem::path partial_path_;
  std::map<std::string, uint32_t> checksums_;
};

// The checkpoints' folders under `parent`, newest first.
std::vector<std::filesystem::path> ListCheckpoints(const std::filesystem::path& parent);

bool HasManifest(const std::filesystem::path& folder);
// A checkpoint's manifest, or an empty object if that is missing or damaged. No other file is read.
nlohmann::json ManifestIfIntact(const std::filesystem::path& folder);
// Whether a run gives this name to a checkpoint: a whole, unfinished or damaged one.
bool IsCheckpointEntry(const std::filesystem::path& path);

uint32_t ChecksumOfFile(const std::filesystem::path& path);

// Checks every file, and returns what was recorded. Damage is an Error with the status DataLoss.
nlohmann::json OpenCheckpoint(const std::filesystem::path& folder);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_CHECKPOINT_CHECKPOINT_FOLDER_H_
