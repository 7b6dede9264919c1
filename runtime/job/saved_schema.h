// Writes and reads the parts of model.json that say how a table's columns become features.

#ifndef LOCKSTEP_RUNTIME_JOB_SAVED_SCHEMA_H_
#define LOCKSTEP_RUNTIME_JOB_SAVED_SCHEMA_H_

#include <cstdint>

#include "nlohmann/json_fwd.hpp"
#include "runtime/ingest/schema/hashed_recipe.h"
#include "runtime/ingest/schema/schema.h"
#include "runtime/job/settings.h"

namespace lockstep {

void SaveSchema(const Schema& schema, nlohmann::ordered_json& description);
// Throws BadInput if the schema is damaged.
Schema LoadSchema(Settings& saved);

void SaveRecipe(const HashedRecipe& recipe, nlohmann::ordered_json& description);
// Throws BadInput if the recipe is damaged or needs more than `features` features.
HashedRecipe LoadRecipe(Settings& saved, int64_t features);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_SAVED_SCHEMA_H_
