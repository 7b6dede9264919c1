#include "runtime/nn/weights.h"

#include <iostream>

#include "comm/group/job_control.h"
#include "comm/group/plain_collectives.h"
#include "comm/sharded/redistribute.h"
#include "nlohmann/json.hpp"
#include "runtime/io/safetensors_file.h"
#include "runtime/nn/parameters.h"
#include "runtime/world/host.h"
#include "runtime/world/world.h"

namespace lockstep {

LoadReport LoadWeights(const std::filesystem::path& path, const Module& model,
                       const LoadOptions& options) {
  LoadReport report;
  std::optional<std::string> note;
  const auto load = [&] { note = LoadInto(path, model.state(), options, &report); };
  if (HasShards(model.state())) {
    Communicator& communicator = model.world()->communicator();
    const TimeoutScope timeout(communicator, TimeoutPolicy::kLong);
    // A program may catch the error for a file and go on, so every rank must throw it.
    std::string refusal;
    OnRankZero(communicator, TensorsOf(model.state()), [&] {
      try {
        load();
      } catch (const Error& error) {
        if (error.exit_status() != 2) throw;
        refusal = error.what();
      }
    });
    if (refusal = BroadcastText(communicator, refusal); !refusal.empty()) throw BadInput(refusal);
    const auto lists = nlohmann::json::parse(BroadcastText(
        communicator, nlohmann::json::array({report.not_loaded, report.unused}).dump()));
    report = {lists[0], lists[1]};
    BroadcastReplicated(communicator, model.state());
  } else {
    load();
  }
  // Every rank loads the same file, and one line is enough for the job.
  if (note.has_value() && DetectLaunch().rank == 0) std::cerr << *note + "\n";
  return report;
}

}  // namespace lockstep
