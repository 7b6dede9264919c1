// From what a user names, a file, a folder or a glob, to the data files and what their paths say.

#ifndef LOCKSTEP_RUNTIME_INGEST_FILE_LISTS_H_
#define LOCKSTEP_RUNTIME_INGEST_FILE_LISTS_H_

#include <filesystem>
#include <string>

#include "runtime/ingest/columns.h"
#include "runtime/ingest/data_files.h"

namespace lockstep {

// The files that `pattern` names in `base`, whose own name is never a glob. A glob's matches are
// sorted. A folder stands for all files below it, sorted, except where a name starts with "." or
// "_". If nothing matches, it gives the path as it is. Throws BadInput for a folder with no files.
Files ListDataFiles(const std::string& pattern, const std::filesystem::path& base = {});

// The columns that folders named key=value stand for, as Hive and Spark write them.
struct Partition {
  Names keys;
  // Empty for a missing value.
  Names values;
};

Partition PartitionOf(const std::filesystem::path& file);

// The keys of the first file for which another file has another value. Any other folder of that
// form may be only where the data is kept, as in "lr=0.1/train.parquet".
Names PartitionKeysOf(const Files& files);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_FILE_LISTS_H_
