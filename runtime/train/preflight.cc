#include "runtime/train/preflight.h"

#include "absl/strings/str_join.h"
#include "comm/group/plain_collectives.h"
#include "ops/plugin/plugin.h"
#include "runtime/observe/trace.h"
#include "runtime/train/sample_checksums.h"

namespace lockstep {
namespace {

void RequireAtLeast(std::string_view name, std::optional<int64_t> value, int64_t least) {
  if (value.has_value() && *value < least)
    throw BadInput(name, " must be at least ", least, ", not ", *value);
}

void RequireSameOperatorsOnAllRanks(Communicator& communicator) {
  const std::vector<std::string> all =
      AllGatherText(communicator, absl::StrJoin(LoadedOperators(), ", "));
  for (int rank = 1; rank < communicator.size(); ++rank) {
    if (all[rank] != all[0])
      throw BadInput("rank 0 has loaded the operators [", all[0], "], and rank ", rank,
                     " has loaded [", all[rank], "]; all ranks must load the same plug-ins");
  }
}

void RequireTrainable(const World& world, const Module& model, const Dataset& data,
                      const TrainOptions& options) {
  RequireSameOperatorsOnAllRanks(world.communicator());
  RequireAtLeast("batch_size", options.batch_size, 1);
  RequireAtLeast("accumulate", options.accumulate, 1);
  RequireAtLeast("epochs", options.epochs, 0);
  RequireAtLeast("max_steps", options.max_steps, 0);
  RequireAtLeast("log_every", options.log_every, 1);
  RequireAtLeast("checkpoint_every", options.checkpoint_every, 0);
  RequireAtLeast("keep_checkpoints", options.keep_checkpoints, 1);
  RequireAtLeast("trace_steps", options.trace_steps, 0);
  if (options.trace_steps > Trace::kMostSteps)
    throw BadInput("trace_steps must be at most ", Trace::kMostSteps, ", not ",
                   options.trace_steps);
  RequireAtLeast("the number of training samples", data.size(), 1);
  if (model.tensor_options().device != world.device()) {
    throw BadInput("the model is on ", NameOf(model.tensor_options().device),
                   " and this rank trains on ", NameOf(world.device()),
                   "; make it with Module({.device = world.device()})");
  }
}

// Adds what may change when a run resumes, but not between its ranks.
RunFingerprint FingerprintOfRank(RunFingerprint fingerprint, const TrainOptions& options) {
  const auto text = [](std::optional<int64_t> limit) {
    return limit.has_value() ? absl::StrCat(*limit) : "not set";
  };
  // Only rank 0 reads it.
  fingerprint.erase("train.init_from");
  fingerprint.insert({{"train.epochs", text(options.epochs)},
                      {"train.max_steps", text(options.max_steps)},
                      {"train.trace_steps", text(options.trace_steps)},
                      {"train.precision", NameOf(options.precision)},
                      {"train.sparse_algorithm", NameOf(options.exchange.sparse_algorithm)}});
  return fingerprint;
}

}  // namespace

RunFingerprint CheckRun(const World& world, const Module& model, const Dataset& data,
                        const TrainOptions& options) {
  RequireTrainable(world, model, data, options);
  RunFingerprint fingerprint = FingerprintOfRun(model, data, options);
  RequireOnAllRanks(world.communicator(), FingerprintOfRank(fingerprint, options));
  // Rank 0's output folder is the one that counts.
  if (!IsBuiltIn(fingerprint) && data.Fingerprint() == 0 &&
      !BroadcastText(world.communicator(), options.output.string()).empty())
    fingerprint.merge(FingerprintOfSamples(world, data));
  return fingerprint;
}

}  // namespace lockstep
