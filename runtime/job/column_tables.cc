#include "runtime/job/column_tables.h"

#include <utility>

#include "runtime/data/split_columns.h"

namespace lockstep {
namespace {

std::string FeatureOfSide(Side side, std::string_view name) {
  return absl::StrCat(side == Side::kItem ? "item_" : "", name);
}

}  // namespace

ColumnInputs InputsOfSide(const std::optional<TableEncoding>& table, Side side,
                          bool averages_lists) {
  ColumnInputs inputs{.dense_feature = FeatureOfSide(side, "dense"),
                      .bags = {.joined_feature = FeatureOfSide(side, "ids")}};
  for (const ColumnIds& ids : table.has_value() ? table->ids() : std::vector<ColumnIds>()) {
    const ColumnSchema& column = *ids.column;
    if (column.side != side) continue;
    inputs.dense_inputs += column.CountValued();
    if (ids.table.size() == 0) continue;
    const bool has_lists = column.kind == ColumnKind::kList || column.kind == ColumnKind::kIndices;
    inputs.bags.tables.push_back({column.name, ids.table.size()});
    inputs.bags.fields.push_back({.feature = column.name, .mean = averages_lists && has_lists});
  }
  return inputs;
}

std::shared_ptr<const Dataset> WithColumnInputs(std::shared_ptr<const Dataset> data,
                                                const TableEncoding& table) {
  const std::vector<ColumnIds> columns = table.ids();
  std::vector<ColumnRange> ranges;
  int64_t end = 0;
  for (const bool is_dense : {true, false}) {
    for (const Side side : {Side::kUser, Side::kItem}) {
      const int64_t begin = end;
      for (const ColumnIds& ids : columns) {
        if (ids.column->side == side)
          end += is_dense ? ids.column->CountValued() : ids.table.size();
      }
      ranges.push_back({FeatureOfSide(side, is_dense ? "dense" : "ids"), {begin, end}, is_dense});
    }
  }
  return SplitColumns(std::move(data), std::move(ranges));
}

}  // namespace lockstep
