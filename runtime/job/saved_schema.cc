#include "runtime/job/saved_schema.h"

#include <algorithm>
#include <cmath>

#include "nlohmann/json.hpp"
#include "runtime/ingest/libsvm/libsvm.h"
#include "runtime/job/data_options.h"

namespace lockstep {
namespace {

void SaveCategories(const CategoryRows& rows, nlohmann::ordered_json& saved) {
  if (!rows.values.empty()) saved["values"] = rows.values;
  if (rows.hashed > 0) saved["hashed"] = rows.hashed;
}

CategoryRows LoadCategories(Settings& saved, const std::string& key) {
  return {saved.Texts(key + "values").value_or(Names()),
          saved.Integer(key + "hashed", 0, kLargestLibSvmIndex).value_or(0)};
}

constexpr std::pair<const char*, double Quantity::*> kQuantityKeys[] = {
    {"mean", &Quantity::mean},
    {"deviation", &Quantity::deviation},
    {"floor", &Quantity::floor},
    {"ceiling", &Quantity::ceiling},
    {"least", &Quantity::least},
    {"most", &Quantity::most},
    {"knot_value", &Quantity::knot_value},
    {"category_value", &Quantity::category_value}};

nlohmann::ordered_json SaveColumn(const ColumnSchema& column) {
  nlohmann::ordered_json saved = {{"name", column.name}, {"kind", NameOf(column.kind)}};
  if (!column.is_feature()) return saved;
  if (column.is_chosen) saved["chosen"] = true;
  if (const std::optional<Quantity>& quantity = column.quantity) {
    for (const auto& [name, member] : kQuantityKeys) saved[name] = *quantity.*member;
    saved["knots"] = quantity->knots;
  }
  for (const CalendarPart part : column.calendar)
    saved["calendar"].push_back(kCalendarPartNames[static_cast<int>(part)]);
  if (!column.separators.empty()) saved["separators"] = column.separators;
  if (column.lists_numbers) saved["lists_numbers"] = true;
  if (column.hashes_case) saved["hashes_case"] = true;
  if (column.kind == ColumnKind::kIndices) saved["rows"] = column.index_rows;
  if (column.side == Side::kItem) saved["of_item"] = true;
  SaveCategories(column.categories, saved);
  return saved;
}

ColumnSchema LoadColumn(Settings& saved, const std::string& key) {
  const auto damage = [&](const char* name) { return saved.Problem(key + name, "is damaged"); };
  const std::optional<size_t> kind = saved.Choice(key + "kind", kColumnKindNames);
  if (!kind.has_value()) throw damage("kind");
  ColumnSchema column{.name = saved.Name(key + "name").value_or(""),
                      .kind = static_cast<ColumnKind>(*kind),
                      .is_chosen = saved.Boolean(key + "chosen").value_or(false),
                      .separators = saved.Name(key + "separators").value_or(""),
                      .lists_numbers = saved.Boolean(key + "lists_numbers").value_or(false),
                      .categories = LoadCategories(saved, key),
                      .hashes_case = saved.Boolean(key + "hashes_case").value_or(false),
                      .index_rows = saved.Integer(key + "rows", 1, kLargestLibSvmIndex).value_or(0),
                      .side = saved.Boolean(key + "of_item") == true ? Side::kItem : Side::kUser};
  if (column.kind == ColumnKind::kIndices && column.index_rows == 0) throw damage("rows");
  if (column.kind == ColumnKind::kList && column.separators.empty()) throw damage("separators");
  for (const std::string& name : saved.Texts(key + "calendar").value_or(Names())) {
    const auto* const part = std::ranges::find(kCalendarPartNames, name);
    if (part == std::end(kCalendarPartNames) || column.kind != ColumnKind::kDate)
      throw damage("calendar");
    column.calendar.push_back(static_cast<CalendarPart>(part - kCalendarPartNames));
  }
  if (const std::optional<std::vector<double>> knots = saved.Numbers(key + "knots")) {
    Quantity& quantity = column.quantity.emplace(Quantity{.knots = *knots});
    for (const auto& [name, member] : kQuantityKeys) {
      const std::optional<double> number = saved.SignedNumber(key + name);
      if (!number.has_value()) throw damage(name);
      quantity.*member = *number;
    }
    if (quantity.floor > quantity.ceiling) throw damage("floor");
    if (!std::ranges::is_sorted(*knots)) throw damage("knots");
  }
  return column;
}

}  // namespace

void SaveSchema(const Schema& schema, nlohmann::ordered_json& description) {
  if (schema.day_order != DayOrder::kUnknown)
    description["schema_date_order"] = kDayOrderNames[static_cast<int>(schema.day_order) - 1];
  if (schema.has_column_tables) description["schema_column_tables"] = true;
  for (const ColumnSchema& column : schema.columns)
    description["schema"].push_back(SaveColumn(column));
  for (const auto& [column, categories] : schema.additions) {
    nlohmann::ordered_json saved = {{"column", column + 1}};
    SaveCategories(categories, saved);
    description["schema_additions"].push_back(std::move(saved));
  }
}

Schema LoadSchema(Settings& saved) {
  Schema schema{.day_order = ReadDayOrder(saved, "model.schema_date_order"),
                .has_column_tables = saved.Boolean("model.schema_column_tables").value_or(false)};
  const auto keys_of = [&](const std::string& list) {
    Names keys;
    const auto found = saved.entries().find(list);
    for (size_t i = 0; found != saved.entries().end() && i < found->second.items.size(); ++i)
      keys.push_back(absl::StrCat(list, ".", i, "."));
    return keys;
  };
  for (const std::string& key : keys_of("model.schema"))
    schema.columns.push_back(LoadColumn(saved, key));
  for (const std::string& key : keys_of("model.schema_additions")) {
    const int64_t column = saved.Integer(key + "column", 1, std::ssize(schema.columns)).value_or(0);
    if (column == 0 || !schema.columns[column - 1].is_feature())
      throw saved.Problem(key + "column", "is damaged");
    schema.additions.push_back({static_cast<size_t>(column - 1), LoadCategories(saved, key)});
  }
  if (std::ranges::count(schema.columns, ColumnKind::kLabel, &ColumnSchema::kind) !=
          (saved.Has("model.item_columns") ? 0 : 1) ||
      schema.CountFeatures() > kLargestLibSvmIndex)
    throw saved.Problem("model.schema",
                        "must have one label, or none for pairs, and fewer than 2^31 features");
  return schema;
}

void SaveRecipe(const HashedRecipe& recipe, nlohmann::ordered_json& description) {
  using Kind = HashedRecipe::Kind;
  nlohmann::ordered_json& columns = description["recipe"];
  for (const HashedRecipe::Entry& column : recipe.columns) {
    columns.push_back(
        {{"name", column.name}, {"kind", HashedRecipe::kKindNames[static_cast<int>(column.kind)]}});
    if (column.kind == Kind::kBucketed) columns.back()["edges"] = column.edges;
    if (column.kind == Kind::kScaled)
      columns.back().update({{"mean", column.mean}, {"deviation", column.deviation}});
  }
}

HashedRecipe LoadRecipe(Settings& saved, int64_t features) {
  HashedRecipe recipe;
  while (true) {
    const std::string key = absl::StrCat("model.recipe.", recipe.columns.size(), ".");
    const std::optional<std::string> name = saved.Name(key + "name");
    const std::optional<size_t> kind = saved.Choice(key + "kind", HashedRecipe::kKindNames);
    if (!name.has_value() && !kind.has_value()) break;
    const HashedRecipe::Entry& column = recipe.columns.emplace_back(
        name.value_or(""), static_cast<HashedRecipe::Kind>(kind.value_or(0)),
        saved.Numbers(key + "edges").value_or(std::vector<double>()),
        saved.SignedNumber(key + "mean").value_or(0),
        saved.Number(key + "deviation", INFINITY).value_or(1));
    if (!name.has_value() || !kind.has_value() || column.deviation == 0 ||
        !std::ranges::is_sorted(column.edges))
      throw saved.Problem("model.recipe", "is damaged at column ", recipe.columns.size());
  }
  if (recipe.CountOf(HashedRecipe::Kind::kLabel) != 1 || features < recipe.FewestFeatures())
    throw saved.Problem("model.recipe",
                        "must have one label, and columns that suit model.features");
  return recipe;
}

}  // namespace lockstep
