#ifndef LOCKSTEP_LAUNCHER_INSPECT_GUESS_H_
#define LOCKSTEP_LAUNCHER_INSPECT_GUESS_H_

#include <optional>
#include <string>

#include "runtime/ingest/data_files.h"
#include "runtime/ingest/tabular_sample.h"
#include "runtime/job/table_encoding.h"

namespace lockstep {

struct Guess {
  // The file's format in words, such as "LibSVM".
  std::string format;
  // The first rows, and the summary of all rows, if the file is tabular.
  std::optional<TabularSample> sample;
  TableSummary summary;
  // A line for the log on which column was taken for the label, the user or the item, if the job
  // named none.
  std::string label_notice;
};

// Sets the keys that a job for the files needs and `settings` lacks.
Guess GuessJob(const Survey& survey, Settings& settings);

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_INSPECT_GUESS_H_
