#include "runtime/data/batch.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "ops/tensor/in_place.h"

namespace lockstep {

Feature::Feature(std::string name, Tensor values, Tensor lengths)
    : name(std::move(name)), values(std::move(values)), lengths(std::move(lengths)) {}

Feature::Feature(std::string name, const Ragged& sequences)
    : Feature(std::move(name), sequences.values(), sequences.lengths()) {}

Features::Features(std::initializer_list<Feature> features) {
  for (const Feature& feature : features) {
    if (std::ranges::count(features_, feature.name, &Feature::name) > 0)
      throw BadInput("two features are named \"", feature.name, "\"");
    Set(feature);
  }
}

Ragged Features::sequences(std::string_view name) const {
  const Feature& feature = Find(name);
  if (!feature.lengths.defined())
    throw BadInput("the feature \"", name, "\" holds no sequences; give it as a Ragged");
  return {feature.values, feature.lengths};
}

void Features::Set(Feature feature) {
  if (feature.name.empty()) throw BadInput("a feature needs a name");
  if (!feature.values.defined())
    throw BadInput("the feature \"", feature.name, "\" is an undefined tensor");
  const auto same = std::ranges::find(features_, feature.name, &Feature::name);
  if (same == features_.end()) return features_.push_back(std::move(feature));
  *same = std::move(feature);
}

const Feature& Features::Find(std::string_view name) const {
  const auto found = std::ranges::find(features_, name, &Feature::name);
  if (found != features_.end()) return *found;
  const auto append_name = [](std::string* out, const Feature& one) { *out += one.name; };
  throw BadInput("there is no feature \"", name, "\". The data has ",
                 empty() ? "none" : absl::StrJoin(features_, ", ", append_name));
}

GatheredRows Batch::AllGather(const Tensor& mine) const {
  if (mine.storage() != Storage::kDense || mine.rank() == 0)
    throw BadInput("Batch::AllGather: needs a dense tensor with rows, not ", mine.Describe());
  if (gather_over_ranks) return gather_over_ranks(mine);
  return {mine, Iota(mine.size(0), mine.device())};
}

}  // namespace lockstep
