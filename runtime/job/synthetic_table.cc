#include "runtime/job/synthetic_table.h"

#include <algorithm>
#include <cmath>

#include "runtime/data/synthetic_clicks.h"
#include "runtime/ingest/schema/fit_quantity.h"

namespace lockstep {

SyntheticTable ReadSyntheticTable(Settings& settings, const std::vector<int64_t>& table_rows,
                                  bool has_column_tables) {
  constexpr int64_t kFieldsOfCriteo = 26;
  ClickShape shape{
      .samples = settings.Integer("data.samples", 1, int64_t{1} << 40).value_or(1 << 17),
      .numbers = settings.Integer("data.dense_features", 0, 1 << 14).value_or(13),
      .seed = static_cast<uint64_t>(settings.Integer("data.seed", 0).value_or(1))};
  const std::vector<int64_t> bags =
      settings.Integers("data.bags", 1, 1 << 14)
          .value_or(
              std::vector<int64_t>(table_rows.size() > 1 ? table_rows.size() : kFieldsOfCriteo, 1));
  if (bags.empty())
    throw settings.Problem("data.bags", "must have the number of ids for at least one table");
  if (table_rows.size() > 1 && table_rows.size() != bags.size()) {
    throw settings.Problem("model.table_rows", "has ", table_rows.size(),
                           " numbers, and data.bags has ", bags.size());
  }
  const double scale = settings.Number("data.table_scale", 1 << 20).value_or(1);
  if (scale == 0) throw settings.Problem("data.table_scale", "must be above 0");

  Schema schema{.columns = {{"label", ColumnKind::kLabel}}, .has_column_tables = has_column_tables};
  for (int64_t i = 0; i < shape.numbers; ++i) {
    schema.columns.push_back({absl::StrCat("dense_", i), ColumnKind::kNumeric, /*is_chosen=*/true,
                              FitQuantity({{-2, 2, 1}}, NumberViews::kRaw, /*extrapolates=*/true)});
  }
  for (size_t i = 0; i < bags.size(); ++i) {
    const int64_t unscaled =
        table_rows.empty() ? 1 << 16 : table_rows[std::min(i, table_rows.size() - 1)];
    const auto rows = static_cast<int64_t>(std::ceil(static_cast<double>(unscaled) * scale));
    shape.fields.push_back({rows, bags[i]});
    schema.columns.push_back({.name = absl::StrCat("sparse_", i),
                              .kind = ColumnKind::kIndices,
                              .is_chosen = true,
                              .index_rows = rows});
  }
  // These are the features of missing numbers.
  shape.gap = has_column_tables ? 0 : shape.numbers;
  return {schema, SyntheticClicks(shape)};
}

}  // namespace lockstep
