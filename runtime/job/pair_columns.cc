#include "runtime/job/pair_columns.h"
#include "runtime/ingest/utf8.h"

#include <algorithm>

namespace lockstep {
namespace {

bool MayHoldLists(const ColumnSample& column) {
  int64_t lists = 0;
  for (int64_t row = 0; row < column.size(); ++row)
    lists +=
        column[row].find('|') != std::string_view::npos || column[row].starts_with('[') ? 1 : 0;
  return 10 * lists > column.size();
}

// A glob may pass over columns that have another use, which a name must not give.
std::vector<size_t> ColumnsOfTower(const TabularSample& sample, const Names& items, const char* key,
                                   const ChosenKinds& kinds) {
  std::vector<size_t> columns = FindChosenColumns(sample, items, key);
  const auto is_no_feature = [&](size_t i) { return kinds[i] >= ColumnKind::kLabel; };
  for (const std::string& item : items) {
    const std::vector<size_t> found = FindChosenColumns(sample, {item}, key);
    if (!std::ranges::all_of(found, is_no_feature)) continue;
    throw BadInput(sample.where, ": ", key, " has ", Quoted(item),
                   ", which is ignored or is the weight, and so is no feature");
  }
  std::erase_if(columns, is_no_feature);
  return columns;
}

}  // namespace

PairColumns AssignTowers(const TabularSample& sample, const ColumnChoices& choices,
                         ChosenKinds& kinds) {
  const PairColumns pairs{
      ColumnsOfTower(sample, choices.user_columns, "model.user_columns", kinds),
      ColumnsOfTower(sample, choices.item_columns, "model.item_columns", kinds)};
  std::vector<int> towers(kinds.size());
  for (const std::vector<size_t>* tower : {&pairs.user, &pairs.item}) {
    for (const size_t i : *tower) ++towers[i];
  }
  if (choices.valid_by.has_value()) {
    const size_t i = FindChosenColumn(sample, *choices.valid_by, "data.valid_by");
    if (towers[i] == 0 && !kinds[i].has_value()) kinds[i] = ColumnKind::kIgnored;
  }
  Names strays;
  for (size_t i = 0; i < kinds.size(); ++i) {
    if (towers[i] > 1) {
      throw BadInput(sample.where, ": the column ", Quoted(sample.names[i]),
                     " is in both model.user_columns and model.item_columns");
    }
    if (towers[i] == 0 && kinds[i] < ColumnKind::kLabel) strays.push_back(sample.names[i]);
  }
  if (!strays.empty()) {
    throw BadInput(
        sample.where, strays.size() == 1 ? ": the column " : ": the columns ", ListOf(strays),
        strays.size() == 1 ? " is in neither tower. List it" : " are in neither tower. List each",
        " in model.user_columns, model.item_columns or data.ignore");
  }
  // An id that is a number is no quantity.
  if (const size_t i = pairs.user.front(); !kinds[i].has_value())
    kinds[i] = MayHoldLists(sample.columns[i]) ? ColumnKind::kList : ColumnKind::kCategorical;
  if (const size_t i = pairs.item.front(); !kinds[i].has_value())
    kinds[i] = ColumnKind::kCategorical;
  return pairs;
}

}  // namespace lockstep
