// Images in IDX files, as MNIST has them. A file's labels are in the one whose name has "labels"
// for "images", and "idx1" for "idx3" or "idx4".

#ifndef LOCKSTEP_RUNTIME_INGEST_IDX_IDX_SOURCE_H_
#define LOCKSTEP_RUNTIME_INGEST_IDX_IDX_SOURCE_H_

#include "runtime/ingest/labels.h"
#include "runtime/ingest/row_format.h"
#include "runtime/ingest/text/line_reader.h"

namespace lockstep {

constexpr int64_t kLargestImageBytes = 1 << 24;

// Whether the file starts with IDX's signature. It only looks ahead.
bool StartsLikeIdx(LineReader& file);

// [height, width, channels] of the first file of images. It only looks ahead.
Shape ImageShapeOf(const DataFiles& files);

// A row's ids are its image's bytes, four to each. A file of labels gives no rows, so a glob may
// match both kinds.
RowFormat IdxFormat(const Shape& image, const LabelRule& labels);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_IDX_IDX_SOURCE_H_
