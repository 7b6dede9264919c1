// Formats whose rows are tokens. With a vocabulary the ids are its rows, and with null the tokens
// are numbered as they come. The vocabulary must outlive the format.

#ifndef LOCKSTEP_RUNTIME_INGEST_FORMATS_TEXT_FORMATS_H_
#define LOCKSTEP_RUNTIME_INGEST_FORMATS_TEXT_FORMATS_H_

#include <string>

#include "runtime/ingest/formats/labels.h"
#include "runtime/ingest/formats/tabular_files.h"
#include "runtime/ingest/rows/row_format.h"
#include "runtime/ingest/text/tokens.h"

namespace lockstep {

struct LabelledText {
  TabularFiles files;
  std::string text_column;
  std::string label_column;
  LabelRule labels;
};

// A row is the words of one text in a table.
RowFormat LabelledTextFormat(const LabelledText& table, const Vocabulary* vocabulary);

// A row is one line, and its LF if `with_line_ends`.
RowFormat PlainTextFormat(TokenKind kind, bool with_line_ends, const Vocabulary* vocabulary);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_FORMATS_TEXT_FORMATS_H_
