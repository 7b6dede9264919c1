#ifndef LOCKSTEP_RUNTIME_NN_PARAMETERS_H_
#define LOCKSTEP_RUNTIME_NN_PARAMETERS_H_

#include <string>
#include <string_view>
#include <vector>

#include "comm/gradients/parameter.h"
#include "comm/group/communicator.h"
#include "runtime/nn/module.h"

namespace lockstep {

// The parameters of `model`, in the order they were made. Those whose names match a glob of
// `freeze` are frozen. Each other one is in group g + 1 if `groups[g]` is the first glob that it
// matches, or else in group 0. A glob that selects no parameter throws BadInput.
std::vector<Parameter> ParametersOf(const Module& model,
                                    const std::vector<std::string>& freeze = {},
                                    const std::vector<std::string>& groups = {});

std::vector<Tensor> TensorsOf(const std::vector<NamedTensor>& named);
bool HasShards(const std::vector<NamedTensor>& tensors);

// Overwrites the tensors on every rank with rank 0's, apart from sharded ones.
void BroadcastReplicated(Communicator& communicator, const std::vector<NamedTensor>& tensors);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_NN_PARAMETERS_H_
