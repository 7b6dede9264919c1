#ifndef LOCKSTEP_RUNTIME_INGEST_SCHEMA_SCHEMA_ENCODER_H_
#define LOCKSTEP_RUNTIME_INGEST_SCHEMA_SCHEMA_ENCODER_H_

#include <cstdint>
#include <memory>
#include <optional>

#include "runtime/ingest/feature_encoder.h"
#include "runtime/ingest/schema/schema.h"
#include "runtime/ingest/schema/summarize.h"

namespace lockstep {

struct EncodingOptions {
  // The model's features. If the schema has more, the ids past the last are hashed among the
  // others.
  int64_t features = 0;
  // Whether the rows get their weights. Only training requires the column.
  bool with_weights = false;
  bool is_training = false;
  // The order of day and month that the job sets.
  DayOrder day_order = DayOrder::kUnknown;
  std::optional<HoldOutRule> hold_out;
  // For pairs: the column that takes the label's place, and whether the item's features are read.
  std::string item_column;
  bool with_item_side = true;
};

// A schema with the tables that find the ids of its categories, which take a while to build.
class IndexedSchema;
std::shared_ptr<const IndexedSchema> IndexSchema(std::shared_ptr<const Schema> schema);

// Where the ids of a column that is a feature start.
struct ColumnIds {
  const ColumnSchema* column;
  // The scaled view, if there is one, and then the knots.
  int64_t valued = 0;
  // A missing value, and then the calendar's parts and the categories.
  int64_t missing = 0;
  // With Schema::has_column_tables, all of the column's one-hot features. It may have none.
  Range table{};
};
std::vector<ColumnIds> IdsOfColumns(const IndexedSchema& schema);

std::shared_ptr<const ColumnEncoder> MakeSchemaEncoder(std::shared_ptr<const IndexedSchema> schema,
                                                       const EncodingOptions& options);

// Lines for the log on the cells that did not suit the schema: unreadable numbers and dates, and
// columns whose categories are mostly new. `summary` is of rows that its encoder made.
Names DescribeMisfits(const Schema& schema, const DataFiles& files, const RowSummary& summary);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_SCHEMA_SCHEMA_ENCODER_H_
