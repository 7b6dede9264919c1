// Takes files to a built-in model. All ranks call each of these, and they tell of progress and of
// what was skipped.

#ifndef LOCKSTEP_RUNTIME_JOB_FEEDING_H_
#define LOCKSTEP_RUNTIME_JOB_FEEDING_H_

#include <filesystem>
#include <memory>

#include "runtime/ingest/row_cache.h"
#include "runtime/job/built_in_model.h"

namespace lockstep {

// These two go through a cache.
DataSplit ReadTrainingData(const World& world, BuiltInModel& model, const Files& files,
                           const CacheOptions& cache, double valid_fraction, RandomKey key);
std::shared_ptr<const Dataset> ReadValidationData(const World& world, const BuiltInModel& model,
                                                  const Files& files, const CacheOptions& cache);

Metrics Validate(const World& world, const BuiltInModel& model,
                 const std::shared_ptr<const Dataset>& data);

// These two stream.
Metrics EvaluateFile(const World& world, const BuiltInModel& model,
                     const std::filesystem::path& file);
void PredictFile(const World& world, const BuiltInModel& model, const std::filesystem::path& file,
                 const std::function<void(const std::vector<Prediction>&)>& visit);

// The same, for a caller that wants the rows themselves.
RowSummary StreamFile(const World& world, const Source& source, const RowFormat& format,
                      const std::function<void(const RowBuilder&)>& visit);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_FEEDING_H_
