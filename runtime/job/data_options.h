#ifndef LOCKSTEP_RUNTIME_JOB_DATA_OPTIONS_H_
#define LOCKSTEP_RUNTIME_JOB_DATA_OPTIONS_H_

#include <optional>
#include <string>

#include "nlohmann/json_fwd.hpp"
#include "runtime/ingest/text/tabular_files.h"
#include "runtime/job/settings.h"

namespace lockstep {

// The keys of [data] that say how files are read.
struct DataOptions {
  // Empty for UTF-8.
  std::string encoding;
  bool skips_bad_rows = false;
  TabularFiles tables;
  // A training run has one, which its checkpoints keep. All else reads by kReaderVersion.
  std::optional<int> reader_version;

  // Adds those that a model keeps, which are the ones that were set.
  void Describe(nlohmann::ordered_json& description) const;
};

// All but the format, whose choices depend on the model.
DataOptions ReadDataOptions(Settings& settings, bool reads_tables);

// A saved model has these keys beside its own. This makes them the defaults for [data].
void AdoptSavedDataKeys(Settings& saved);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_DATA_OPTIONS_H_
