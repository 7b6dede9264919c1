#ifndef LOCKSTEP_RUNTIME_JOB_BUILT_IN_MODEL_H_
#define LOCKSTEP_RUNTIME_JOB_BUILT_IN_MODEL_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "nlohmann/json_fwd.hpp"
#include "runtime/data/sampling.h"
#include "runtime/ingest/row_format.h"
#include "runtime/job/data_options.h"
#include "runtime/job/settings.h"
#include "runtime/job/trained_model.h"
#include "runtime/nn/module.h"
#include "runtime/optim/options.h"
#include "runtime/train/evaluate.h"
#include "runtime/world/world.h"

namespace lockstep {

constexpr int64_t kWidestLayer = 1 << 20;

// Data that need not fit in memory: called with a visitor, it gives that each part in turn.
template <typename Part>
using Parts = std::function<void(const std::function<void(const Part&)>&)>;

// A model that a job file can name: how it reads files, what it computes, and what it reports.
class BuiltInModel {
 public:
  virtual ~BuiltInModel() = default;

  const DataOptions& data_options() const { return data_; }
  void set_reader_version(int version) { data_.reader_version = version; }

  // Null, unless the settings ask for samples that need no file.
  virtual std::shared_ptr<const Dataset> SyntheticData() const { return nullptr; }

  // These two settle what the settings left to the data, such as the labels and the table sizes.
  // The first may look ahead in `source`, which must outlive the format.
  virtual RowFormat TrainingFormat(const Source& source) = 0;
  // `valid_fraction`, which may be 0, is held out; `key` chooses the rows where there is a choice.
  virtual DataSplit Fit(const Source& source, const std::shared_ptr<const Rows>& rows,
                        double valid_fraction, RandomKey key) = 0;
  // What was guessed about the data and is worth a line in the log, if anything.
  virtual std::string Guesses() const { return ""; }

  // For other data, once the model has learnt or was loaded.
  virtual RowFormat Format(bool with_labels) const = 0;
  virtual std::shared_ptr<const Dataset> Samples(const std::shared_ptr<const Rows>& rows,
                                                 bool with_labels) const = 0;
  // Those with labels, for rows that come in chunks.
  virtual Parts<Dataset> LabelledSamples(const Parts<std::shared_ptr<const Rows>>& chunks) const;

  // Known before Build, so that a model too large for the machine is refused before it allocates.
  // Until the model has learnt, it is a lower bound.
  virtual double ParameterCount() const = 0;
  virtual void Build(const Module& module) = 0;

  virtual OptimizerKind default_optimizer() const = 0;
  virtual Tensor Losses(const Batch& batch) const = 0;
  virtual Metrics Evaluate(const World& world, const Parts<Dataset>& data) const = 0;
  virtual std::vector<Prediction> Predictions(const World& world, const Dataset& data) const = 0;
  // A caller's samples as Batch::inputs, once they are checked.
  virtual Tensor AsInputs(const Tensor& /*samples*/) const {
    throw BadInput("Predict: a model of texts or of a table's columns needs a file, not a tensor");
  }
  // The prompt and its continuation.
  virtual std::string Generate(const GenerateOptions& /*options*/) const {
    throw BadInput("generate needs a language model, trained with model.kind = \"lstm_lm\"");
  }

  // Adds what makes this model again when it is read back as the keys of [model].
  virtual void Describe(nlohmann::ordered_json& description) const = 0;

 protected:
  BuiltInModel(Settings& settings, bool reads_tables)
      : data_(ReadDataOptions(settings, reads_tables)) {}

  using LogitFunction = std::function<Tensor(const Batch&)>;

  // Evaluate and Predictions, for logits with a column for each of `names`.
  static Metrics EvaluateClasses(const World& world, const Parts<Dataset>& data,
                                 const LogitFunction& logits);
  static std::vector<Prediction> PredictClasses(const World& world, const Dataset& data,
                                                const LogitFunction& logits,
                                                const std::vector<std::string>& names);

  // A list of numbers if all are, and else of texts.
  static nlohmann::ordered_json DescribeLabels(const std::vector<std::string>& names);

  DataOptions data_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_BUILT_IN_MODEL_H_
