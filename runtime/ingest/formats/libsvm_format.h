#ifndef LOCKSTEP_RUNTIME_INGEST_FORMATS_LIBSVM_FORMAT_H_
#define LOCKSTEP_RUNTIME_INGEST_FORMATS_LIBSVM_FORMAT_H_

#include <cstdint>
#include <optional>

#include "runtime/ingest/formats/labels.h"
#include "runtime/ingest/rows/row_format.h"

namespace lockstep {

struct LibSvmRule {
  std::optional<int64_t> features;
  // Whether an index of `features` or more is counted and left out, and not an error.
  bool skips_larger_indices = false;
  LabelRule labels;
};

RowFormat LibSvmFormat(const LibSvmRule& rule);

bool HasLibSvmExtension(const std::filesystem::path& path);

// By the file's first lines, at which it only looks ahead. True if they show no other format.
bool MayBeLibSvm(LineReader& lines);

// Whether `line` is a label and one or more index:value pairs.
bool IsLibSvmRow(std::string_view line);

// The first word, or nothing for a comment or a blank line.
std::string_view LibSvmLabelOf(std::string_view line);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_FORMATS_LIBSVM_FORMAT_H_
