#include "runtime/job/built_in_model.h"

#include <algorithm>

#include "runtime/io/glob.h"
#include "runtime/job/pretrained.h"

namespace lockstep {
namespace {

int64_t ClassCount(const BuiltInModel& model) { return std::ssize(model.featurizer->classes()); }

// The network's parameters, with their shapes and no memory.
Module ShapesOf(const BuiltInModel& model, const World& world, int64_t classes,
                TableLayout tables = TableLayout::kReplicated) {
  Module module({.device = world.device(), .shapes_only = true, .world = &world, .tables = tables});
  model.make_network(module, classes);
  return module;
}

}  // namespace

const std::vector<ModelKind>& ModelKinds() {
#define LOCKSTEP_LIST_KIND(Name) Name##Kind(),
  static const std::vector<ModelKind> kinds = {LOCKSTEP_MODEL_KINDS(LOCKSTEP_LIST_KIND)};
#undef LOCKSTEP_LIST_KIND
  return kinds;
}

BuiltInModel MakeModel(Settings& settings, bool trained) {
  trained ? AdoptSavedDataKeys(settings) : Pretrained::SuggestKind(settings);
  std::vector<std::string_view> names;
  for (const ModelKind& kind : ModelKinds()) names.push_back(kind.name);
  const ModelKind& kind = ModelKinds()[settings.Choice("model.kind", names).value_or(0)];
  BuiltInModel model = kind.make(settings, trained);
  model.kind = &kind;
  return model;
}

bool CoversOutputLayer(const BuiltInModel& model, const World& world,
                       const std::vector<std::string>& skip) {
  const std::vector<NamedTensor> for_two = ShapesOf(model, world, /*classes=*/2).parameters();
  const std::vector<NamedTensor> for_three = ShapesOf(model, world, /*classes=*/3).parameters();
  Names layer;
  for (size_t i = 0; i < for_two.size(); ++i) {
    if (for_two[i].tensor.shape() != for_three.at(i).tensor.shape())
      layer.push_back(for_two[i].name);
  }
  const auto is_skipped = [&](const std::string& name) { return MatchesAnyGlob(skip, name); };
  return !layer.empty() && std::ranges::all_of(layer, is_skipped);
}

Module ShapesOfNetwork(const BuiltInModel& model, const World& world, TableLayout tables) {
  return ShapesOf(model, world, ClassCount(model), tables);
}

void BuildNetwork(BuiltInModel& model, const World& world, uint64_t seed, TableLayout tables) {
  const Module module({.device = world.device(), .seed = seed, .world = &world, .tables = tables});
  model.network = model.make_network(module, ClassCount(model));
  model.network.units = model.featurizer->target_units();
  model.network.module = module;
}

}  // namespace lockstep
