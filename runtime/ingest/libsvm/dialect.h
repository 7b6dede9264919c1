#ifndef LOCKSTEP_RUNTIME_INGEST_LIBSVM_DIALECT_H_
#define LOCKSTEP_RUNTIME_INGEST_LIBSVM_DIALECT_H_

#include "runtime/ingest/libsvm/libsvm_source.h"

namespace lockstep::libsvm {

// What a file adds to plain LibSVM.
struct Dialect {
  // Whether features are libffm's field:index:value.
  bool has_fields = false;
  // Whether a pair at the start of a row is label:weight, and not index:value.
  bool has_weights = false;
};

// Works out a file's dialect from its first lines. It only looks ahead. Where rows need no label,
// it throws FileError if their leading pairs may be either labels or features.
Dialect FindDialect(LineReader& lines, const LibSvmRule& rule);

}  // namespace lockstep::libsvm

#endif  // LOCKSTEP_RUNTIME_INGEST_LIBSVM_DIALECT_H_
