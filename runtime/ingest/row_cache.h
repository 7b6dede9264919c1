#ifndef LOCKSTEP_RUNTIME_INGEST_ROW_CACHE_H_
#define LOCKSTEP_RUNTIME_INGEST_ROW_CACHE_H_

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "comm/group/communicator.h"
#include "runtime/ingest/row_format.h"

namespace lockstep {

struct CacheOptions {
  std::filesystem::path folder;
  // The cache file's name. By default it follows from the paths and the recipe, so jobs can share a
  // folder.
  std::string name;
  // About how much of a file one thread reads at a time, if the source can cut it.
  int64_t piece_bytes = int64_t{16} << 20;
  ReadProgress progress;
  // Called with the path of a cache that is damaged, before it is built again.
  std::function<void(const std::filesystem::path&)> on_damage;
};

struct CacheEntry {
  std::filesystem::path path;
  // How the files are read, and their state. A cache that stores another key is stale.
  std::string key;
};
CacheEntry FindCacheEntry(const RowSource& source, const RowFormat& format,
                          const CacheOptions& options, std::string_view extension);

// The rows of `files`, mapped from a cache. If that is absent, stale or damaged, the ranks first
// parse the files into it together. The rows do not depend on how many ranks and threads there are,
// and neither does the error for a bad one. All ranks call it.
std::shared_ptr<const Rows> LoadRows(Communicator& communicator, const DataFiles& files,
                                     const RowFormat& format, const CacheOptions& options);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_ROW_CACHE_H_
