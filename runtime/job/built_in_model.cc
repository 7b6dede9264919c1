#include "runtime/job/built_in_model.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "runtime/io/glob.h"
#include "runtime/nn/parameters.h"
#include "runtime/world/host.h"

namespace lockstep {
namespace {

int64_t ClassCount(const BuiltInModel& model) { return std::ssize(model.featurizer->classes()); }

// The network's parameters, with their shapes and no memory.
Module ShapesOf(const BuiltInModel& model, const World& world, int64_t classes) {
  Module module({.device = world.device(), .shapes_only = true});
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
  if (trained) AdoptSavedDataKeys(settings);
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
  const auto is_skipped = [&](const std::string& name) {
    return std::ranges::any_of(skip,
                               [&](const std::string& glob) { return MatchesGlob(glob, name); });
  };
  return !layer.empty() && std::ranges::all_of(layer, is_skipped);
}

void RequireRoomFor(const BuiltInModel& model, const World& world, const OptimizerLoad& load) {
  if (world.device() != Device::kCpu) return;
  double count = 0;
  double needed = 0;
  for (const Parameter& parameter :
       ParametersOf(ShapesOf(model, world, ClassCount(model)), load.freeze)) {
    const auto elements = static_cast<double>(parameter.shape.elements());
    count += elements;
    needed += elements * sizeof(float) * (parameter.frozen ? 1 : 1 + load.moments);
  }
  needed *= world.ranks_on_host();
  if (const auto usable = static_cast<double>(UsableMemoryBytes()); needed > usable) {
    throw BadInput(absl::StrFormat(
        "the model's %.0f parameters need %.1f GiB on this host, which has %.1f GiB. Lower "
        "the sizes under [model]; for LibSVM, model.features is by default the largest index plus "
        "one",
        count, needed * 0x1p-30, usable * 0x1p-30));
  }
}

Module BuildNetwork(BuiltInModel& model, const World& world, uint64_t seed,
                    const OptimizerLoad& load) {
  RequireRoomFor(model, world, load);
  Module module({.device = world.device(), .seed = seed});
  model.network = model.make_network(module, ClassCount(model));
  model.network.units = model.featurizer->target_units();
  return module;
}

}  // namespace lockstep
