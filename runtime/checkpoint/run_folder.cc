#include "runtime/checkpoint/run_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstring>
#include <fstream>
#include <thread>
#include <utility>

#include "ops/engine/error.h"
#include "runtime/checkpoint/output_file.h"

namespace lockstep {

namespace fs = std::filesystem;

RunFolder::RunFolder(fs::path path, double patience) : RunPaths{std::move(path)} {
  CreateFolder(folder);
  lock_ = open((folder / ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (lock_ < 0) throw WriteError(folder);
  // Any other error means a file system without locks, which must not stop a run.
  for (double waited = 0; flock(lock_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;) {
    waited += 0.05;
    if (waited > patience) {
      close(lock_);
      throw BadInput(folder.string(),
                     ": another job is running in this folder; wait for it, or choose another "
                     "train.output");
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
}

RunFolder::~RunFolder() { close(lock_); }

std::optional<fs::path> RunFolder::SetRunAside() const {
  fs::path aside;
  for (int number = 1; aside.empty() || fs::exists(aside); ++number)
    aside = folder / "old" / absl::StrCat(number);
  // Checkpoints go last: without them, the next run would overwrite whatever a kill left here.
  for (const fs::path& part :
       {model(), metrics(), profile(), report(), trace(), tensorboard(), checkpoints()}) {
    if (!fs::exists(part)) continue;
    CreateFolder(aside);
    Rename(part, aside / part.filename());
  }
  return fs::exists(aside) ? std::optional(aside) : std::nullopt;
}

std::string RunFolder::owner() const {
  std::string launch;
  std::getline(std::ifstream(folder / ".launch"), launch);
  return launch;
}

void RunFolder::set_owner(const std::string& launch) const {
  WriteFile(folder / ".launch", launch);
}

}  // namespace lockstep
