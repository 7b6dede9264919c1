#ifndef LOCKSTEP_RUNTIME_JOB_DATA_OPTIONS_H_
#define LOCKSTEP_RUNTIME_JOB_DATA_OPTIONS_H_

#include <optional>
#include <string>

#include "nlohmann/json_fwd.hpp"
#include "runtime/ingest/dates.h"
#include "runtime/ingest/text/tabular_files.h"
#include "runtime/job/settings.h"

namespace lockstep {

// The keys of [data] that say how files are read.
struct DataOptions {
  // The files' text encoding, or empty for UTF-8.
  std::string encoding;
  bool skips_bad_rows = false;
  TabularFiles tables;
  DayOrder day_order = DayOrder::kUnknown;
  // The version of the file readers that a training run began with, which its checkpoints keep. It
  // is empty outside training, where files are read by kReaderVersion.
  std::optional<int> reader_version;

  // Adds the options that were set to the contents of model.json.
  void Describe(nlohmann::ordered_json& description) const;
};

// Reads all of those keys but data.format, whose values depend on the featurizer. The keys for the
// layout of a tabular file are read only if `reads_tabular`.
DataOptions ReadDataOptions(Settings& settings, bool reads_tabular);

// The values of data.date_order, in the order of DayOrder after kUnknown.
constexpr std::string_view kDayOrderNames[] = {"day-first", "month-first"};
DayOrder ReadDayOrder(Settings& settings, const std::string& key);

// model.json holds keys of [data] among those of [model]. This makes them the defaults for [data].
void AdoptSavedDataKeys(Settings& saved);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_DATA_OPTIONS_H_
