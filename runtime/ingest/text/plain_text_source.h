#ifndef LOCKSTEP_RUNTIME_INGEST_TEXT_PLAIN_TEXT_SOURCE_H_
#define LOCKSTEP_RUNTIME_INGEST_TEXT_PLAIN_TEXT_SOURCE_H_

#include "runtime/ingest/row_format.h"
#include "runtime/ingest/tokens.h"

namespace lockstep {

// Each line of a text file is a row of tokens, which ends in an LF if `with_line_ends`. See
// FeatureEncoder::ForText for `vocabulary`.
RowFormat PlainTextFormat(TokenKind kind, bool with_line_ends, const Vocabulary* vocabulary);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_TEXT_PLAIN_TEXT_SOURCE_H_
