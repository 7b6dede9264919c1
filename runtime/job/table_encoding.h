#ifndef LOCKSTEP_RUNTIME_JOB_TABLE_ENCODING_H_
#define LOCKSTEP_RUNTIME_JOB_TABLE_ENCODING_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "nlohmann/json_fwd.hpp"
#include "runtime/ingest/schema/fit_schema.h"
#include "runtime/ingest/schema/hashed_recipe.h"
#include "runtime/ingest/schema/schema_encoder.h"
#include "runtime/ingest/tabular/tabular_format.h"
#include "runtime/job/featurizer.h"

namespace lockstep {

// The keys of [data] that choose columns.
ColumnChoices ReadColumnChoices(Settings& settings);

// The layout of the files whose first rows are `sample`.
TrainingLayout LayoutOf(const TabularSample& sample);

// Summarizes all rows of a table, as a job that makes `choices` does before it trains.
TableSummary SummarizeTable(const Survey& survey, const DataOptions& options,
                            const TabularSample& sample, const ColumnChoices& choices);

// How a model reads a table: by a schema, or by the recipe of a model of format version 1.
class TableEncoding {
 public:
  // Fits a schema to the training files. Rows that data.valid_by holds out do not count.
  TableEncoding(const Survey& survey, DataOptions& options, const ColumnChoices& choices,
                const SchemaOptions& sizes);
  // For synthetic data, whose columns need no fitting.
  explicit TableEncoding(Schema schema);
  // Reads it from a model.json for which IsIn holds.
  TableEncoding(Settings& saved, int64_t features);
  static bool IsIn(const Settings& saved);

  // Prepares a loaded encoding to train on more data. The columns keep their features, since the
  // loaded weights depend on them, and new categories get new ones.
  void Extend(const Survey& survey, const DataOptions& options, const ColumnChoices& choices,
              bool has_new_label, int64_t most_hashed);
  // Throws BadInput if the choices are not those that a recipe of version 1 was made by.
  void RequireMadeBy(const DataFiles& files, const DataOptions& options,
                     const ColumnChoices& choices) const;

  RowFormat Format(const DataOptions& options, int64_t features, const LabelRule& labels,
                   bool is_training, bool with_item_side = true) const;
  // How the first features' values change as batches are taken.
  std::vector<Scaling> Scalings() const;
  void Describe(nlohmann::ordered_json& description) const;

  // Null for a recipe of version 1.
  const Schema* schema() const { return schema_.get(); }
  std::vector<ColumnIds> ids() const { return IdsOfColumns(*index_); }
  // For pairs, the names of each tower's columns in the job's order. Otherwise they are empty.
  const Names& user_columns() const { return user_columns_; }
  const Names& item_columns() const { return item_columns_; }
  // The mean and deviation of the labels that are numbers, if this was fitted.
  const Moments& label_moments() const { return label_moments_; }
  // Whether the training rows are marked for data.valid_by.
  bool marks_held_out() const { return hold_out_.has_value(); }

 private:
  // Summarizes the rows that data.valid_by leaves for training, and sets `hold_out_`.
  TableSummary SummarizeTrainingRows(const Survey& survey, const DataOptions& options,
                                     SummaryRequest request);
  void Adopt(Schema schema);

  TrainingLayout layout_;
  std::shared_ptr<const Schema> schema_;
  std::shared_ptr<const IndexedSchema> index_;
  HashedRecipe recipe_;
  std::optional<HoldOutRule> hold_out_;
  Names user_columns_;
  Names item_columns_;
  Moments label_moments_;
  // The checksum of the schema, for the cache's key. Only training sets it.
  uint32_t checksum_ = 0;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_TABLE_ENCODING_H_
