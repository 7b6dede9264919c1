#ifndef LOCKSTEP_RUNTIME_JOB_SAVED_RECIPE_H_
#define LOCKSTEP_RUNTIME_JOB_SAVED_RECIPE_H_

#include <cstdint>
#include <optional>

#include "nlohmann/json_fwd.hpp"
#include "runtime/ingest/tabular_recipe.h"
#include "runtime/job/settings.h"

namespace lockstep {

// Adds the recipe to the contents of model.json.
void SaveRecipe(const TabularRecipe& recipe, nlohmann::ordered_json& description);

// Reads the recipe from a model.json, which has none if the model reads LibSVM. Throws BadInput if
// the recipe is damaged or needs more than `features` features.
std::optional<TabularRecipe> LoadRecipe(Settings& saved, int64_t features);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_SAVED_RECIPE_H_
