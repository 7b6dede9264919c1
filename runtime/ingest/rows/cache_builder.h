#ifndef LOCKSTEP_RUNTIME_INGEST_ROWS_CACHE_BUILDER_H_
#define LOCKSTEP_RUNTIME_INGEST_ROWS_CACHE_BUILDER_H_

#include <filesystem>
#include <string>
#include <vector>

#include "comm/group/communicator.h"

namespace lockstep {

// A temporary folder in which a cache is built. The ranks that see the same one form a crew: all
// of them on a shared file system, and each host's where there is none. One of a crew leads.
class CacheBuilder {
 public:
  // All ranks make it together, and those that do not `take_part` are in no crew. Ranks with
  // another `key` get another folder. It also removes the folders that killed jobs left in
  // `parent`.
  CacheBuilder(Communicator& communicator, const std::filesystem::path& parent,
               const std::string& key, bool take_part);
  ~CacheBuilder();
  CacheBuilder(const CacheBuilder&) = delete;
  CacheBuilder& operator=(const CacheBuilder&) = delete;

  const std::filesystem::path& folder() const { return folder_; }
  bool leads() const { return lock_ >= 0; }
  // Of each of the crew's threads, the rank that has it.
  const std::vector<int>& hands() const { return hands_; }

 private:
  void Claim(int rank);

  std::filesystem::path folder_;
  int lock_ = -1;
  std::vector<int> hands_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_ROWS_CACHE_BUILDER_H_
