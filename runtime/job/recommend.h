// What a two_tower does with a file of users. Each function reads it a chunk at a time, and shares
// each chunk among the ranks, which all call it. Any other model throws BadInput.

#ifndef LOCKSTEP_RUNTIME_JOB_RECOMMEND_H_
#define LOCKSTEP_RUNTIME_JOB_RECOMMEND_H_

#include <functional>
#include <span>

#include "runtime/job/built_in_model.h"
#include "runtime/job/data_input.h"

namespace lockstep {

void RecommendForFile(const World& world, const BuiltInModel& model, const DataInput& input,
                      int64_t top, const DataInputs& exclude,
                      const std::function<void(std::span<const Recommendation>)>& visit);

// EvaluateFile, with the pairs in `exclude` left out of the ranking.
Metrics EvaluateExcluding(const World& world, const BuiltInModel& model, const DataInput& input,
                          const DataInputs& exclude);

// What `lockstep eval` does for any model. It notes if a two_tower is given nothing to exclude.
Metrics EvaluateAny(const World& world, const BuiltInModel& model, const DataInput& input,
                    const DataInputs& exclude);

// Gives `visit` the numbers of some rows, and their users' vectors on the CPU.
void EmbedFile(
    const World& world, const BuiltInModel& model, const DataInput& input,
    const std::function<void(std::span<const int64_t> rows, const Tensor& vectors)>& visit);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_RECOMMEND_H_
