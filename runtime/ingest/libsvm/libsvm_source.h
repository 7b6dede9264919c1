#ifndef LOCKSTEP_RUNTIME_INGEST_LIBSVM_LIBSVM_SOURCE_H_
#define LOCKSTEP_RUNTIME_INGEST_LIBSVM_LIBSVM_SOURCE_H_

#include <cstdint>
#include <optional>

#include "runtime/ingest/labels.h"
#include "runtime/ingest/row_format.h"
#include "runtime/ingest/text/line_reader.h"

namespace lockstep {

// What is known beforehand of whether rows start with label:weight. The file decides the rest.
struct LabelWeights {
  // The value of data.weighted_labels.
  std::optional<bool> stated;
  // Whether the model's training rows had weights.
  bool were_trained_on = false;
  // If they had: the lowest index in them. A leading pair below it is unlikely to be a feature.
  int64_t lowest_index = 0;
};

struct LibSvmRule {
  std::optional<int64_t> features;
  // Whether an index of `features` or more is counted and left out, and not an error.
  bool skips_larger_indices = false;
  LabelRule labels;
  LabelWeights weights;
};

// Reads LibSVM and libffm, and tells them apart by each file's first lines.
RowFormat LibSvmFormat(const LibSvmRule& rule);

// The lowest index in an even sample of the rows, or 0 if they have none.
int64_t LowestIndexOf(const Rows& rows);

// The first of these is also true of libffm's extensions.
bool HasLibSvmExtension(const std::filesystem::path& path);
bool HasLibFfmExtension(const std::filesystem::path& path);

// Whether the file's first lines are LibSVM, or show no other format. It only looks ahead.
bool MayBeLibSvm(LineReader& lines);

// Whether `line` is a label, with or without a weight, and one or more index:value pairs or
// field:index:value triples.
bool IsLibSvmRow(std::string_view line);

// Whether the features in the file's first lines are libffm's. It only looks ahead.
bool IsLibFfm(LineReader& lines);

// The line's label without its weight, or nothing for a comment or a blank line.
std::string_view LibSvmLabelOf(std::string_view line);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_LIBSVM_LIBSVM_SOURCE_H_
