#ifndef LOCKSTEP_RUNTIME_INGEST_LIBSVM_LIBSVM_SOURCE_H_
#define LOCKSTEP_RUNTIME_INGEST_LIBSVM_LIBSVM_SOURCE_H_

#include <cstdint>
#include <optional>

#include "runtime/ingest/labels.h"
#include "runtime/ingest/row_format.h"
#include "runtime/ingest/text/line_reader.h"

namespace lockstep {

struct LibSvmRule {
  std::optional<int64_t> features;
  // Whether an index of `features` or more is counted and left out, and not an error.
  bool skips_larger_indices = false;
  LabelRule labels;
};

RowFormat LibSvmFormat(const LibSvmRule& rule);

bool HasLibSvmExtension(const std::filesystem::path& path);

// Whether the file's first lines are LibSVM, or show no other format. It only looks ahead.
bool MayBeLibSvm(LineReader& lines);

// Whether `line` is a label and one or more index:value pairs.
bool IsLibSvmRow(std::string_view line);

// The line's first word, or nothing for a comment or a blank line.
std::string_view LibSvmLabelOf(std::string_view line);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_LIBSVM_LIBSVM_SOURCE_H_
