#ifndef LOCKSTEP_LAUNCHER_INSPECT_TOWER_GUESS_H_
#define LOCKSTEP_LAUNCHER_INSPECT_TOWER_GUESS_H_

#include <string>

#include "runtime/ingest/tabular_sample.h"
#include "runtime/job/settings.h"

namespace lockstep {

// Sets those of model.user_columns and model.item_columns that `settings` lacks, and lists the
// columns that are left over in data.ignore. Returns a line for the log on what it guessed, or "".
std::string GuessTowers(const TabularSample& sample, Settings& settings);

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_INSPECT_TOWER_GUESS_H_
