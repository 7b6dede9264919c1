#ifndef LOCKSTEP_RUNTIME_INGEST_CACHE_BUILDER_H_
#define LOCKSTEP_RUNTIME_INGEST_CACHE_BUILDER_H_

#include <filesystem>
#include <string>
#include <vector>

#include "comm/group/communicator.h"

namespace lockstep {

// A temporary folder in which a cache is built. The ranks that see the same folder work together:
// all of them on a shared file system, or else each host's. One of them leads.
class CacheBuilder {
 public:
  // All ranks construct it together, even those that do not `take_part` in the work. Ranks with
  // another `key` get another folder. It also removes the folders that killed jobs left in
  // `parent`.
  CacheBuilder(Communicator& communicator, const std::filesystem::path& parent,
               const std::string& key, bool take_part);
  ~CacheBuilder();
  CacheBuilder(const CacheBuilder&) = delete;
  CacheBuilder& operator=(const CacheBuilder&) = delete;

  const std::filesystem::path& folder() const { return folder_; }
  bool leads() const { return lock_ >= 0; }
  // For each thread that works in this folder, the rank that it belongs to.
  const std::vector<int>& workers() const { return workers_; }

 private:
  void Claim(int rank);

  std::filesystem::path folder_;
  int lock_ = -1;
  std::vector<int> workers_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_CACHE_BUILDER_H_
