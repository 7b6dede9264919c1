#include "runtime/ingest/cache_builder.h"

#include <fcntl.h>
#include <omp.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <random>

#include "absl/strings/str_format.h"
#include "comm/group/plain_collectives.h"
#include "runtime/ingest/data_files.h"
#include "runtime/io/checksum.h"
#include "runtime/io/output_file.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = ".building-";
// The leader writes its rank in this file once it holds the lock, which ends with its process.
constexpr const char* kLeaderFile = "leader";

void RemoveAbandoned(const fs::path& parent) {
  std::error_code ignored;
  for (const fs::path& folder : fs::directory_iterator(parent, ignored)) {
    if (!folder.filename().string().starts_with(kPrefix) || SizeOfFile(folder / kLeaderFile) == 0)
      continue;
    const int lock = open((folder / kLeaderFile).c_str(), O_RDWR | O_CLOEXEC);
    if (flock(lock, LOCK_EX | LOCK_NB) == 0) fs::remove_all(folder, ignored);
    close(lock);
  }
}

}  // namespace

CacheBuilder::CacheBuilder(Communicator& communicator, const fs::path& parent,
                           const std::string& key, bool take_part) {
  std::random_device random;
  const std::string job = BroadcastText(communicator, absl::StrFormat("%x%x", random(), random()));
  folder_ = parent / absl::StrFormat("%s%s-%x", kPrefix, job, Checksum().Add(key).value());
  if (take_part) Claim(communicator.rank());
  communicator.Barrier();

  struct Member {
    int64_t leader = -1;
    int64_t threads = omp_get_max_threads();
  } mine;
  if (take_part && !(std::ifstream(folder_ / kLeaderFile) >> mine.leader))
    throw Failure(folder_.string(), ": another rank's file cannot be read here");
  const std::vector<Member> all = AllGatherStructs<Member>(communicator, {mine});
  for (int rank = 0; take_part && rank < communicator.size(); ++rank) {
    if (all[rank].leader == mine.leader) workers_.insert(workers_.end(), all[rank].threads, rank);
  }
}

void CacheBuilder::Claim(int rank) {
  try {
    CreateFolder(folder_.parent_path());
    CreateFolder(folder_);
  } catch (const Error& error) {
    if (error.exit_status() != 2) throw;
    throw BadInput(error.what(), "; choose another train.output or data.cache");
  }
  lock_ = open((folder_ / kLeaderFile).c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (lock_ < 0 && errno == EEXIST) return;
  if (lock_ < 0) throw WriteError(folder_);
  RemoveAbandoned(folder_.parent_path());
  flock(lock_, LOCK_EX);
  const std::string text = absl::StrCat(rank, "\n");
  if (write(lock_, text.data(), text.size()) != std::ssize(text) || fsync(lock_) != 0)
    throw WriteError(folder_);
}

CacheBuilder::~CacheBuilder() {
  if (!leads()) return;
  close(lock_);
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

}  // namespace lockstep
