#include "runtime/job/saved_recipe.h"

#include <algorithm>
#include <cmath>

#include "nlohmann/json.hpp"

namespace lockstep {

void SaveRecipe(const TabularRecipe& recipe, nlohmann::ordered_json& description) {
  description["recipe_has_header"] = recipe.has_header;
  if (recipe.decimal != DecimalMark::kUnknown)
    description["recipe_decimal"] = recipe.decimal == DecimalMark::kPoint ? "." : ",";
  nlohmann::ordered_json& columns = description["recipe"];
  for (const ColumnRecipe& column : recipe.columns) {
    columns.push_back({{"name", column.name}, {"kind", NameOf(column.kind)}});
    if (column.kind == ColumnKind::kBucketed) columns.back()["edges"] = column.edges;
    if (column.kind == ColumnKind::kScaled)
      columns.back().update({{"mean", column.mean}, {"deviation", column.deviation}});
    if (column.extremes.has_value())
      columns.back().update({{"least", column.extremes->least}, {"most", column.extremes->most}});
  }
}

std::optional<TabularRecipe> LoadRecipe(Settings& saved, int64_t features) {
  if (!saved.Has("model.recipe")) return std::nullopt;
  TabularRecipe recipe{.has_header = saved.Boolean("model.recipe_has_header").value_or(true)};
  if (const std::optional<size_t> mark = saved.Choice("model.recipe_decimal", {".", ","}))
    recipe.decimal = *mark == 0 ? DecimalMark::kPoint : DecimalMark::kComma;
  while (true) {
    const std::string key = absl::StrCat("model.recipe.", recipe.columns.size(), ".");
    const std::optional<std::string> name = saved.Name(key + "name");
    const std::optional<size_t> kind =
        saved.Choice(key + "kind", {"categorical", "bucketed", "scaled", "label", "ignored"});
    if (!name.has_value() && !kind.has_value()) break;
    ColumnRecipe& column =
        recipe.columns.emplace_back(name.value_or(""), static_cast<ColumnKind>(kind.value_or(0)),
                                    saved.Numbers(key + "edges").value_or(std::vector<double>()),
                                    saved.SignedNumber(key + "mean").value_or(0),
                                    saved.Number(key + "deviation", INFINITY).value_or(1));
    const std::optional<double> least = saved.SignedNumber(key + "least");
    const std::optional<double> most = saved.SignedNumber(key + "most");
    if (least.has_value() && most.has_value()) column.extremes = {*least, *most};
    if (!name.has_value() || !kind.has_value() || column.deviation == 0 ||
        !std::ranges::is_sorted(column.edges))
      throw saved.Problem("model.recipe", "is damaged at column ", recipe.columns.size());
  }
  if (recipe.CountOf(ColumnKind::kLabel) != 1 ||
      features < recipe.CountOf(ColumnKind::kScaled) + std::min<int64_t>(recipe.CountOfHashed(), 1))
    throw saved.Problem("model.recipe",
                        "must have one label, and columns that suit model.features");
  return recipe;
}

}  // namespace lockstep
