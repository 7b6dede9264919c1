// These functions only look ahead in their files, so they leave a pipe's rows to be read again.

#ifndef LOCKSTEP_RUNTIME_INGEST_TEXT_TABULAR_SAMPLING_H_
#define LOCKSTEP_RUNTIME_INGEST_TEXT_TABULAR_SAMPLING_H_

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "runtime/ingest/data_files.h"
#include "runtime/ingest/tabular_sample.h"
#include "runtime/ingest/text/tabular_files.h"
#include "runtime/ingest/text/tabular_reader.h"

namespace lockstep {

// Adds the first rows of a CSV or TSV file to `sample`. The first file with rows makes the sample,
// and may settle the separator in `settings`. `label_column` helps to find the header.
void SampleTextFile(const DataFiles& files, size_t file, TabularFiles& settings,
                    const std::optional<std::string>& label_column,
                    std::optional<TabularSample>& sample);

// Adds the rows ahead to `sample` until it is full. `reader` reads from `lines`.
void AddRowsAhead(LineReader& lines, TabularReader& reader, DecimalMark mark,
                  TabularSample& sample);

// The decimal mark that the job sets, or else the one that the rows ahead show in the reader's
// columns at `places`, or else `known`.
DecimalMark FindDecimalMark(const TabularFiles& settings, LineReader& lines, TabularReader reader,
                            const std::vector<size_t>& places,
                            DecimalMark known = DecimalMark::kUnknown);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_TEXT_TABULAR_SAMPLING_H_
