// Reads files for a built-in model. All ranks call each of these functions, which show progress and
// warn of the rows that were skipped.

#ifndef LOCKSTEP_RUNTIME_JOB_FEEDING_H_
#define LOCKSTEP_RUNTIME_JOB_FEEDING_H_

#include <filesystem>
#include <memory>
#include <optional>

#include "runtime/ingest/row_cache.h"
#include "runtime/job/built_in_model.h"
#include "runtime/job/data_input.h"

namespace lockstep {

// Calls `read` with `cache` set to show how much of the files it has read.
void ShowingProgress(const World& world, const DataFiles& files, CacheOptions cache,
                     const std::function<void(const CacheOptions&)>& read);

// ReadTrainingData and the next function parse files into a cache on disk, or reuse that cache.
// ReadTrainingData also fits the featurizer to them.
DataSplit ReadTrainingData(const World& world, Featurizer& featurizer, const Files& paths,
                           const CacheOptions& cache, double valid_fraction, RandomKey key);
std::shared_ptr<const Dataset> ReadValidationData(const World& world, const Featurizer& featurizer,
                                                  const Files& paths, const CacheOptions& cache);

// The model's metrics on `data`, with the digits that EvaluateFile gives for the same rows.
Metrics Validate(const World& world, const BuiltInModel& model,
                 const std::shared_ptr<const Dataset>& data);

// EvaluateFile and PredictFile read a file a chunk at a time, in bounded memory and with no cache.
Metrics EvaluateFile(const World& world, const BuiltInModel& model, const DataInput& input);

struct PredictOptions {
  // The columns of the file to copy.
  Names keep;
  // If set, a row gets this many of its likeliest classes, which is at most the model's number.
  std::optional<int64_t> top;
};

// `top`, cut down to the model's number of classes. Throws if it is set and the model has none.
std::optional<int64_t> ClassesToPredict(const BuiltInModel& model, std::optional<int64_t> top);

// Gives `visit` each chunk's predictions, `top` or else one for each row, and its kept cells, one
// for each row and column of `keep`.
void PredictFile(
    const World& world, const BuiltInModel& model, const DataInput& input,
    const PredictOptions& options,
    const std::function<void(const std::vector<Prediction>&, const Names& kept)>& visit);

// How PredictFile parses a file.
RowFormat FormatToPredict(const Featurizer& featurizer);

// The predictions for samples, `top` or else one for each.
std::vector<Prediction> PredictSamples(const World& world, const BuiltInModel& model,
                                       const Dataset& samples, std::optional<int64_t> top);

// The predictions for one chunk, `top` or else one for each row, with empty ones for its gaps.
std::vector<Prediction> PredictChunk(const World& world, const BuiltInModel& model,
                                     const RowBuilder& rows, std::optional<int64_t> top = {});

// StreamFile for an input, which is read as the featurizer's job asks.
void StreamInput(const World& world, const Featurizer& featurizer, const DataInput& input,
                 const RowFormat& format, const std::function<void(const RowBuilder&)>& visit);

// Parses `files` a chunk at a time, and gives `visit` the rows of each chunk.
RowSummary StreamFile(const World& world, const DataFiles& files, const RowFormat& format,
                      const std::function<void(const RowBuilder&)>& visit);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_FEEDING_H_
