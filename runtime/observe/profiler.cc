#include "runtime/observe/profiler.h"

#include <algorithm>
#include <utility>

#include "comm/group/job_control.h"
#include "comm/group/plain_collectives.h"
#include "nlohmann/json.hpp"
#include "ops/device/backend.h"
#include "ops/elementwise/elementwise.h"
#include "ops/reduce/reduce.h"
#include "runtime/checkpoint/run_folder.h"
#include "runtime/io/output_file.h"
#include "runtime/world/host.h"

namespace lockstep {
namespace {

constexpr int64_t kStepsBetweenSettling = 100;
constexpr double kSecondsBetweenWrites = 10;
constexpr size_t kMostSpeeds = 500;

double RingBytes(const std::vector<Parameter>& parameters, int ranks) {
  double bytes = 0;
  for (const Parameter& parameter : parameters)
    bytes += static_cast<double>(parameter.tensor.byte_size());
  return 2 * bytes * (ranks - 1) / ranks;
}

double BytesInUse(Device device) {
  if (device == Device::kCpu) return static_cast<double>(PeakResidentBytes());
  const MemorySize memory = BackendOf(device).Memory();
  return static_cast<double>(memory.total - memory.free);
}

double StepParts::* PartOf(Task task) {
  if (task == Task::kData) return &StepParts::data;
  if (task == Task::kUpdate) return &StepParts::update;
  return task == Task::kForward || task == Task::kBackward ? &StepParts::compute
                                                           : &StepParts::communication;
}

}  // namespace

Profiler::Profiler(const World& world, const std::vector<Parameter>& parameters,
                   int64_t trace_steps)
    : world_(world),
      dense_bytes_a_step_(RingBytes(parameters, world.size())),
      trace_steps_(trace_steps),
      timeline_(world.device()) {
  if (trace_steps > 0) trace_.emplace(world.communicator());
  timeline_.set_detailed(trace_.has_value());
  Take();
}

void Profiler::WriteTo(std::filesystem::path folder) {
  folder_ = std::move(folder);
  // An earlier launch's may be of other ranks.
  if (!folder_.empty()) std::filesystem::remove(RunPaths{folder_}.profile());
}

void Profiler::BeginStep() {
  calls_before_ = CollectivesSoFar(world_.communicator());
  Timeline::Begin(Task::kData);
}

void Profiler::EndStep(int64_t samples, int64_t bytes, const internal::SparseVolume& sparse) {
  Timeline::Begin(Task::kIdle);
  ++unsettled_steps_;
  ++profile_.steps;
  profile_.samples += samples;
  profile_.collectives += CollectivesSoFar(world_.communicator()) - calls_before_;
  profile_.bytes += static_cast<double>(bytes);
  profile_.dense_bytes += dense_bytes_a_step_;
  profile_.sparse.local += sparse.local;
  profile_.sparse.merged += sparse.merged;
  profile_.sparse.whole += sparse.whole;
}

bool Profiler::is_due() const {
  return unsettled_steps_ == kStepsBetweenSettling ||
         (trace_.has_value() && profile_.steps == trace_steps_);
}

void Profiler::Settle(int64_t step) {
  if (unsettled_steps_ == 0) return;
  const std::vector<Span> spans = timeline_.Take();
  AddParts(spans);
  AddSpeed(step);
  if (trace_.has_value()) trace_->Add(spans, step - unsettled_steps_ + 1);
  unsettled_steps_ = 0;
  if (profile_.steps >= trace_steps_) WriteTrace();
  if (!since_written_.has_value() || since_written_->seconds() > kSecondsBetweenWrites)
    WriteProfile();
}

void Profiler::Finish(int64_t step) {
  Settle(step);
  if (profile_.steps == 0) return;
  WriteTrace();
  WriteProfile();
}

Profile Profiler::Take() {
  samples_at_speed_ = 0;
  seconds_at_speed_ = 0;
  return std::exchange(profile_, {.world = world_.description(),
                                  .ranks = std::vector<StepParts>(world_.size()),
                                  .memory = std::vector<double>(world_.size()),
                                  .sharding = profile_.sharding});
}

void Profiler::AddParts(const std::vector<Span>& spans) {
  StepParts mine;
  // For each step, and apart from that for each sum of batch statistics, since another rank may be
  // late at each.
  std::vector<double> held_up;
  size_t step = 0;
  for (const Span& span : spans) {
    if (span.lane != 0) break;
    if (span.task == Task::kIdle) {
      step = held_up.size();
      held_up.push_back(0);
    } else if (held_up.empty()) {
      // The span belongs to a step that a loop began and then left.
    } else if (span.task == Task::kStatistics) {
      held_up.push_back(span.end - span.begin);
    } else {
      const auto part = PartOf(span.task);
      (part == &StepParts::communication ? held_up[step] : mine.*part) += span.end - span.begin;
    }
  }
  Communicator& communicator = world_.communicator();
  const Tensor least = Tensor::FromVector(held_up);
  communicator.AllReduce(least, Reduction::kMinimum);
  mine.communication = Sum(least).item();
  mine.waiting = Sum(Tensor::FromVector(held_up) - least).item();
  struct OfRank {
    StepParts parts;
    double memory;
  };
  const auto ranks = AllGatherStructs<OfRank>(communicator, {{mine, BytesInUse(world_.device())}});
  for (size_t rank = 0; rank < ranks.size(); ++rank) {
    for (const auto& [name, part] : kStepParts)
      profile_.ranks[rank].*part += ranks[rank].parts.*part;
    profile_.memory[rank] = std::max(profile_.memory[rank], ranks[rank].memory);
  }
}

// Points grow further apart as the run goes on, so that there are never many.
void Profiler::AddSpeed(int64_t step) {
  const double seconds = profile_.seconds - seconds_at_speed_;
  if (seconds < profile_.seconds / kMostSpeeds) return;
  const int64_t samples = profile_.samples - std::exchange(samples_at_speed_, profile_.samples);
  profile_.speeds.emplace_back(step, static_cast<double>(samples) / seconds);
  seconds_at_speed_ = profile_.seconds;
}

void Profiler::WriteProfile() {
  if (folder_.empty()) return;
  WriteFile(RunPaths{folder_}.profile(), nlohmann::ordered_json(profile_).dump() + "\n");
  since_written_.emplace();
}

void Profiler::WriteTrace() {
  if (!trace_.has_value()) return;
  trace_->Write(folder_.empty() ? folder_ : RunPaths{folder_}.trace());
  trace_.reset();
  timeline_.set_detailed(false);
}

}  // namespace lockstep
