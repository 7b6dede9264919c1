#ifndef LOCKSTEP_RUNTIME_INGEST_ROWS_ROW_CACHE_H_
#define LOCKSTEP_RUNTIME_INGEST_ROWS_ROW_CACHE_H_

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "comm/group/communicator.h"
#include "runtime/ingest/rows/row_format.h"

namespace lockstep {

struct CacheOptions {
  std::filesystem::path folder;
  // The file's name. By default it follows from the paths and the recipe, so jobs can share a
  // folder.
  std::string name;
  // How much of a plain file one thread parses at a time.
  int64_t piece_bytes = int64_t{16} << 20;
  ReadProgress progress;
  // Told of a cache that is built again because it is damaged.
  std::function<void(const std::filesystem::path&)> on_damage;
};

// The rows of `source`, mapped from a cache. If that is absent, stale or damaged, the ranks first
// parse the files into it together. The rows do not depend on how many ranks and threads there are,
// and neither does the error for a bad one. All ranks call it.
std::shared_ptr<const Rows> LoadRows(Communicator& communicator, const Source& source,
                                     const RowFormat& format, const CacheOptions& options);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_ROWS_ROW_CACHE_H_
