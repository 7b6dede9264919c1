#include "runtime/ingest/row_source.h"

#include <sys/stat.h>

#include <random>

namespace lockstep {

std::string RowSource::StateOnDisk(const std::filesystem::path& file) {
  struct stat status{};
  if (stat(file.c_str(), &status) != 0 || IsPipe(file)) status.st_ino = std::random_device()();
  std::string state = absl::StrCat(status.st_ino, " ", status.st_size);
  // A copy or a restore can keep the time of writing, but not the time of change.
  for (const timespec time : {status.st_mtim, status.st_ctim})
    absl::StrAppend(&state, " ", time.tv_sec, ".", time.tv_nsec);
  return state;
}

}  // namespace lockstep
