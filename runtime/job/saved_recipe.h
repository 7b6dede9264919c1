#ifndef LOCKSTEP_RUNTIME_JOB_SAVED_RECIPE_H_
#define LOCKSTEP_RUNTIME_JOB_SAVED_RECIPE_H_

#include <cstdint>
#include <optional>

#include "nlohmann/json_fwd.hpp"
#include "runtime/ingest/tabular_recipe.h"
#include "runtime/job/settings.h"

namespace lockstep {

// Into model.json.
void SaveRecipe(const TabularRecipe& recipe, nlohmann::ordered_json& description);

// Empty for a model that reads LibSVM. Throws BadInput unless it is whole and suits `features`.
std::optional<TabularRecipe> LoadRecipe(Settings& saved, int64_t features);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_SAVED_RECIPE_H_
