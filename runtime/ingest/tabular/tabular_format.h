// Tables from any mix of Parquet and text files. Each file is read as what it is, so a model that
// was trained on one kind scores the other.

#ifndef LOCKSTEP_RUNTIME_INGEST_TABULAR_TABULAR_FORMAT_H_
#define LOCKSTEP_RUNTIME_INGEST_TABULAR_TABULAR_FORMAT_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "runtime/ingest/row_format.h"
#include "runtime/ingest/tabular_sample.h"
#include "runtime/ingest/text/plain_text_source.h"
#include "runtime/ingest/text/tabular_files.h"
#include "runtime/ingest/text/tabular_source.h"

namespace lockstep {

// By its first bytes, or else its extension, or else data.format.
bool ReadsAsParquet(const std::filesystem::path& file, const TabularFiles& settings = {});

// Whether the first file that is not empty is Parquet.
bool StartsWithParquet(const DataFiles& files, const TabularFiles& settings = {});

// For the user: that folders named key=value give no column to files that are not Parquet, if so.
std::optional<std::string> NoteOfUnreadFolders(const DataFiles& files);

// Samples the first rows of CSV, TSV or Parquet files, and leaves a pipe's rows to be read again.
// `label_column` helps to find the header.
TabularSample SampleTabularFiles(const DataFiles& files, TabularFiles settings,
                                 const std::optional<std::string>& label_column);

// A RowFormat for tabular files that lacks its encoder, and the encoder's part of its recipe.
RowFormat TabularRowFormat(const TabularFiles& files, const TrainingLayout& training);

// Rows of words from one column of a table or of JSON Lines. See FeatureEncoder::ForText.
RowFormat LabelledTextFormat(const LabelledText& texts, const Vocabulary* vocabulary);

// PlainTextFormat, in which each cell of a Parquet file's `text_column` counts as a line.
RowFormat UnlabelledTextFormat(TokenKind kind, RowEnds ends, const Vocabulary* vocabulary,
                               const TabularFiles& files, const std::string& text_column);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_TABULAR_TABULAR_FORMAT_H_
