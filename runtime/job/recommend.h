// What a two_tower does with a file of users. Each function reads it a chunk at a time, and shares
// each chunk among the ranks, which all call it. Any other model throws BadInput.

#ifndef LOCKSTEP_RUNTIME_JOB_RECOMMEND_H_
#define LOCKSTEP_RUNTIME_JOB_RECOMMEND_H_

#include <filesystem>
#include <functional>
#include <span>

#include "runtime/job/built_in_model.h"

namespace lockstep {

void RecommendForFile(const World& world, const BuiltInModel& model,
                      const std::filesystem::path& file, const RecommendOptions& options,
                      const std::function<void(std::span<const Recommendation>)>& visit);

// EvaluateFile, with the pairs in the files `exclude` left out of the ranking.
Metrics EvaluateExcluding(const World& world, const BuiltInModel& model,
                          const std::filesystem::path& file, const Files& exclude);

// Gives `visit` the numbers of some rows, and their users' vectors on the CPU.
void EmbedFile(
    const World& world, const BuiltInModel& model, const std::filesystem::path& file,
    const std::function<void(std::span<const int64_t> rows, const Tensor& vectors)>& visit);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_RECOMMEND_H_
