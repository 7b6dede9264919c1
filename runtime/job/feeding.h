// Reads files for a built-in model. All ranks call each of these functions, which show progress and
// warn of the rows that were skipped.

#ifndef LOCKSTEP_RUNTIME_JOB_FEEDING_H_
#define LOCKSTEP_RUNTIME_JOB_FEEDING_H_

#include <filesystem>
#include <memory>

#include "runtime/ingest/row_cache.h"
#include "runtime/job/built_in_model.h"

namespace lockstep {

// ReadTrainingData and the next function parse files into a cache on disk, or reuse that cache.
// ReadTrainingData also fits the featurizer to them.
DataSplit ReadTrainingData(const World& world, Featurizer& featurizer, const Files& paths,
                           const CacheOptions& cache, double valid_fraction, RandomKey key);
std::shared_ptr<const Dataset> ReadValidationData(const World& world, const Featurizer& featurizer,
                                                  const Files& paths, const CacheOptions& cache);

// The model's metrics on `data`, with the digits that EvaluateFile gives for the same rows.
Metrics Validate(const World& world, const BuiltInModel& model,
                 const std::shared_ptr<const Dataset>& data);

// EvaluateFile and the next function read a file a chunk at a time, in bounded memory and with no
// cache.
Metrics EvaluateFile(const World& world, const BuiltInModel& model,
                     const std::filesystem::path& file);
void PredictFile(const World& world, const BuiltInModel& model, const std::filesystem::path& file,
                 const std::function<void(const std::vector<Prediction>&)>& visit);

// Parses `files` a chunk at a time, and gives `visit` the rows of each chunk.
RowSummary StreamFile(const World& world, const DataFiles& files, const RowFormat& format,
                      const std::function<void(const RowBuilder&)>& visit);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_FEEDING_H_
