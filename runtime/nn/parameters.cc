#include "runtime/nn/parameters.h"

#include <algorithm>

#include "ops/tensor/storage.h"
#include "runtime/io/checksum.h"
#include "runtime/io/glob.h"

namespace lockstep {
namespace {

Error SelectsNothing(std::string_view what, std::string_view glob,
                     const std::vector<Parameter>& all) {
  constexpr size_t kMostListed = 12;
  std::string names;
  for (size_t i = 0; i < std::min(all.size(), kMostListed); ++i)
    absl::StrAppend(&names, i > 0 ? ", " : "", all[i].name);
  return BadInput(what, " \"", glob, "\" matches no parameter. The model has ", names,
                  all.size() > kMostListed ? ", ..." : "",
                  "; end a glob with * to take a whole layer");
}

}  // namespace

std::vector<Parameter> ParametersOf(const Module& model, const std::vector<std::string>& freeze,
                                    const std::vector<std::string>& groups) {
  std::vector<Parameter> all;
  for (const auto& [name, tensor] : model.parameters()) all.push_back(Parameter::Of(name, tensor));
  const auto matching = [&](std::string_view what, const std::string& glob) {
    std::vector<Parameter*> found;
    for (Parameter& parameter : all) {
      if (MatchesGlob(glob, parameter.name)) found.push_back(&parameter);
    }
    if (found.empty()) throw SelectsNothing(what, glob, all);
    return found;
  };
  for (const std::string& glob : freeze) {
    for (Parameter* parameter : matching("the freeze glob", glob)) parameter->frozen = true;
  }
  for (size_t group = 0; group < groups.size(); ++group) {
    std::vector<Parameter*> members = matching("the parameter group", groups[group]);
    std::erase_if(members, [](const Parameter* parameter) { return parameter->group != 0; });
    if (members.empty()) {
      throw BadInput("the parameter group \"", groups[group],
                     "\" is empty, since earlier groups take all that it matches; list it first");
    }
    for (Parameter* parameter : members) parameter->group = group + 1;
  }
  return all;
}

std::vector<Tensor> TensorsOf(const std::vector<NamedTensor>& named) {
  std::vector<Tensor> tensors(named.size());
  std::ranges::transform(named, tensors.begin(), &NamedTensor::tensor);
  return tensors;
}

bool HasShards(const std::vector<NamedTensor>& tensors) {
  return std::ranges::any_of(
      tensors, [](const NamedTensor& one) { return internal::ShardIn(one.tensor) != nullptr; });
}

void BroadcastReplicated(Communicator& communicator, const std::vector<NamedTensor>& tensors) {
  for (const auto& [name, tensor] : tensors) {
    if (internal::ShardIn(tensor)) continue;
    ForEachPiece(internal::StoredValues(tensor).Detach(),
                 [&](const Tensor& piece) { communicator.Broadcast(piece); });
  }
}

}  // namespace lockstep
