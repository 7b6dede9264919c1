#ifndef LOCKSTEP_RUNTIME_INGEST_TEXT_PLAIN_TEXT_SOURCE_H_
#define LOCKSTEP_RUNTIME_INGEST_TEXT_PLAIN_TEXT_SOURCE_H_

#include "runtime/ingest/row_format.h"
#include "runtime/ingest/tokens.h"

namespace lockstep {

// Where the rows of a text file end. There is one for each line.
enum class RowEnds : uint8_t {
  kBeforeLineEnd,
  kAfterLineEnd,
  // Before white space, since a subword tokenizer's tokens for a run of it depend on the whole run
  // and on what follows. A row runs from the end of its line's last word to that of the next line's
  // which has one.
  kAfterWord
};

// See FeatureEncoder::ForText for `vocabulary`.
RowFormat PlainTextFormat(TokenKind kind, RowEnds ends, const Vocabulary* vocabulary);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_TEXT_PLAIN_TEXT_SOURCE_H_
