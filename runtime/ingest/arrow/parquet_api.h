// The C interface of liblockstep_parquet.so, the only code that links libparquet. No C++ type or
// exception crosses it, so Arrow's dependencies need not match Lockstep's.

#ifndef LOCKSTEP_RUNTIME_INGEST_ARROW_PARQUET_API_H_
#define LOCKSTEP_RUNTIME_INGEST_ARROW_PARQUET_API_H_

#include <cstdint>

#include "arrow/c/abi.h"

extern "C" {

struct LockstepParquetFile;

struct LockstepRowGroup {
  int64_t rows;
  // The size of its pages once they are decompressed.
  int64_t bytes;
};

// What a file's footer says. The pointers are valid until the file is closed.
struct LockstepParquetFooter {
  // A struct with a child for each column. Dictionaries have the type of their values, all kinds of
  // list are "+l", strings are "u" and binaries "z". The only extension type is arrow.uuid.
  const ArrowSchema* schema;
  const LockstepRowGroup* row_groups;
  int32_t row_group_count;
};

// A function that returns text gives null for success, and otherwise the cause, which is valid
// until the thread's next call.
struct LockstepParquetApi {
  // The descriptor stays the caller's.
  const char* (*open)(int descriptor, LockstepParquetFile** file, LockstepParquetFooter* footer);
  // Streams one row group in batches of a few MB. `columns` are ascending positions in the schema.
  // A column of strings or binaries may come as uint32 indices that are never null, with the same
  // dictionary in every batch. The stream's own schema is of no use.
  // Several threads may call this at once.
  const char* (*read)(const LockstepParquetFile* file, int32_t row_group, const int32_t* columns,
                      int32_t column_count, ArrowArrayStream* stream);
  void (*close)(LockstepParquetFile* file);
};

// The library's only symbol. Its number goes up with any change to this file's types.
[[gnu::visibility("default")]] const LockstepParquetApi* LockstepParquetApi1();

}  // extern "C"

#endif  // LOCKSTEP_RUNTIME_INGEST_ARROW_PARQUET_API_H_
