#ifndef LOCKSTEP_LAUNCHER_INSPECT_GUESS_H_
#define LOCKSTEP_LAUNCHER_INSPECT_GUESS_H_

#include <optional>
#include <string>

#include "runtime/ingest/data_files.h"
#include "runtime/ingest/tabular_sample.h"
#include "runtime/job/settings.h"

namespace lockstep {

struct Guess {
  // The file's format in words, such as "LibSVM".
  std::string format;
  // The first rows, if the file is tabular.
  std::optional<TabularSample> sample;
};

// Looks at the first rows, and sets the keys that a job for them needs and `settings` lacks.
Guess GuessJob(const DataFiles& files, Settings& settings);

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_INSPECT_GUESS_H_
