#ifndef LOCKSTEP_RUNTIME_JOB_FEATURIZER_H_
#define LOCKSTEP_RUNTIME_JOB_FEATURIZER_H_

#include <functional>
#include <memory>
#include <string>

#include "nlohmann/json_fwd.hpp"
#include "runtime/data/sampling.h"
#include "runtime/ingest/labels.h"
#include "runtime/ingest/row_cache.h"
#include "runtime/ingest/schema/schema.h"
#include "runtime/job/data_options.h"
#include "runtime/job/settings.h"

namespace lockstep {

// Data that need not fit in memory: called with a visitor, it gives the visitor each part in turn.
template <typename Part>
using Parts = std::function<void(const std::function<void(const Part&)>&)>;

// The units of a regression's target. Batch::labels and the network's outputs are
// (target - offset) / scale, so that neither float32 nor the learning rate limits the target.
struct TargetUnits {
  double offset = 0;
  double scale = 1;
};

// What a featurizer needs to read through the training files before they are parsed.
struct Survey {
  Communicator& communicator;
  DataFiles& files;
  CacheOptions cache;
  double valid_fraction = 0;
};

// The part of a built-in model that turns files into batches. What it learns from the training
// data, such as the labels or a vocabulary, is saved in model.json, so that later files are read
// the same way.
class Featurizer {
 public:
  virtual ~Featurizer() = default;

  const DataOptions& data_options() const { return data_; }
  void set_reader_version(int version) { data_.reader_version = version; }
  // The data to train on if the job asks for samples that need no file, and otherwise null.
  const std::shared_ptr<const Dataset>& synthetic_data() const { return synthetic_data_; }

  // Makes Fit take the labels from the data, and not from the model that train.init_from names.
  void ForgetLabels() { labels_.clear(); }

  // Takes from the model.json of an earlier release's checkpoint what this release would learn
  // differently from the same data, so that the run can resume.
  virtual void Resume(Settings& /*stored*/) {}

  // Learns what must be known of the training files before they are parsed. All ranks call it.
  virtual void Study(const Survey& /*survey*/) {}
  // How to parse the training files. It may look ahead in `files`, which must outlive the result.
  virtual RowFormat TrainingFormat(const DataFiles& files) = 0;
  // Learns from the parsed training rows what the job left open, and returns them as samples.
  // `valid_fraction` of them, which may be 0, are held out, and `key` chooses which.
  virtual DataSplit Fit(const DataFiles& files, const std::shared_ptr<const Rows>& rows,
                        double valid_fraction, RandomKey key) = 0;

  // How to parse other files, after Fit or in a loaded model.
  virtual RowFormat Format(bool with_labels) const = 0;
  // The samples in rows that were parsed by Format.
  virtual std::shared_ptr<const Dataset> Samples(const std::shared_ptr<const Rows>& rows,
                                                 bool with_labels) const = 0;
  // The labelled samples in rows that arrive in chunks.
  virtual Parts<Dataset> LabelledSamples(const Parts<std::shared_ptr<const Rows>>& chunks) const;
  // Checks samples that a program holds in memory, and returns them as Batch::inputs.
  virtual Tensor AsInputs(const Tensor& samples) const;

  // The name of each class that Batch::labels can number. It is empty for regression.
  virtual const Names& classes() const { return labels_; }
  const TargetUnits& target_units() const { return target_units_; }
  // How the columns of a table become features. It is null for any other data.
  virtual const Schema* schema() const { return nullptr; }
  // A line for the log on what was guessed about the data, or an empty text.
  virtual std::string Guesses() const { return ""; }
  // Sets the keys of model.json from which the constructor makes this featurizer again.
  virtual void Describe(nlohmann::ordered_json& description) const = 0;

 protected:
  Featurizer(Settings& settings, bool reads_tabular)
      : data_(ReadDataOptions(settings, reads_tabular)) {}

  // The rule that reads this model's labels. With `advises_init_skip`, the error for an unknown one
  // says how to fine-tune on new labels.
  LabelRule RuleForLabels(LabelKind kind, bool advises_init_skip) const;
  // Sets "labels", to numbers if all are numbers, and an empty "vocabulary".
  void DescribeLabels(nlohmann::ordered_json& description) const;

  DataOptions data_;
  std::shared_ptr<const Dataset> synthetic_data_;
  Names labels_;
  TargetUnits target_units_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_FEATURIZER_H_
