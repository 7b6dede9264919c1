#include "runtime/checkpoint/checkpointer.h"

#include <algorithm>
#include <utility>

#include "comm/group/job_control.h"
#include "comm/group/plain_collectives.h"
#include "comm/sharded/redistribute.h"
#include "nlohmann/json.hpp"
#include "runtime/checkpoint/checkpoint_folder.h"
#include "runtime/checkpoint/plugin_states.h"
#include "runtime/checkpoint/shared_file.h"
#include "runtime/checkpoint/state_files.h"
#include "runtime/io/output_file.h"
#include "runtime/io/safetensors_file.h"
#include "runtime/nn/parameters.h"
#include "runtime/world/host.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

// Copies the safetensors file of `tensors` into memory, and shows `watch` each piece.
FileContents CopyOfFile(const std::vector<NamedTensor>& tensors, const ByteSink& watch) {
  const std::vector<NamedTensor> dense = AsDenseTensors(tensors);
  size_t size = SafetensorsHeader(dense).size();
  for (const NamedTensor& named : dense) size += named.tensor.byte_size();
  const std::shared_ptr<char> copy = RoomForCopy(size);
  char* end = copy.get();
  WriteSafetensors(
      [&](std::string_view bytes) {
        end += bytes.copy(end, bytes.size());
        watch(bytes);
      },
      dense);
  return [copy, size](const ByteSink& sink) {
    constexpr size_t kPiece = 1 << 20;
    for (size_t at = 0; at < size; at += kPiece)
      sink({copy.get() + at, std::min(kPiece, size - at)});
  };
}

}  // namespace

Checkpointer::Checkpointer(const World& world, const Module& model, TrainingState state,
                           RunFingerprint fingerprint, CheckpointOptions options)
    : world_(world),
      model_(model),
      state_(std::move(state)),
      fingerprint_(std::move(fingerprint)),
      options_(std::move(options)) {}

void Checkpointer::Save(const Progress& progress, Saving how) {
  FinishSaving();
  const TimeoutScope timeout(world_.communicator(), TimeoutPolicy::kLong);
  BackgroundWrites writes;
  BackgroundWrites* const later =
      how == Saving::kInBackground && HasRoomForCopy() ? &writes : nullptr;
  const auto writer =
      folder_ ? std::make_shared<CheckpointWriter>(folder_->checkpoints(), progress.step) : nullptr;
  const uint64_t of_weights = AddTensors(writer, kWeights, state_.weights, later);
  const uint64_t of_optimizer = AddTensors(writer, kOptimizer, state_.optimizer, later);
  if (!state_.extra.empty()) AddTensors(writer, kExtraState, state_.extra, later);
  RequireSameReplicas(world_.communicator(), of_weights << 32 | of_optimizer, progress.step);

  for (int rank = 0; !state_.residuals.empty() && rank < world_.size(); ++rank) {
    const std::vector<NamedTensor> residual = HostCopyOfResiduals();
    Send(residual, rank, 0);
    if (writer) writer->Add(ResidualFile(rank), Holding(residual));
  }
  const auto commit = [this, writer, plugin_states = GatherPluginStates(world_.communicator()),
                       record =
                           RunRecord{world_.size(), fingerprint_, progress, initial_weights_}] {
    if (!folder_) return;
    if (!options_.model_json.empty())
      writer->Add(kDescription, [&](const ByteSink& sink) { sink(options_.model_json); });
    best_.AddTo(*writer);
    if (fs::exists(folder_->metrics())) SyncPath(folder_->metrics());
    if (!plugin_states.empty())
      writer->Add(kPluginStates, [&](const ByteSink& sink) { sink(plugin_states); });
    writer->Commit(record.ToJson(), options_.keep_checkpoints);
  };
  is_saving_ = later != nullptr;
  if (!is_saving_) {
    commit();
  } else if (HasShards(state_.weights) || HasShards(state_.optimizer) || HasShards(state_.extra)) {
    commit_ = commit;
  } else {
    writes.Add(commit);
  }
  background_ = std::move(writes);
  background_.Start();
  world_.communicator().Barrier();
  saved_step_ = progress.step;
}

bool Checkpointer::IsWritingShare() { return background_.IsRunning() && commit_; }

void Checkpointer::CommitInBackground() {
  if (!commit_) return;
  background_.Add(std::exchange(commit_, nullptr));
  background_.Start();
}

void Checkpointer::FinishSaving() {
  if (!std::exchange(is_saving_, false)) return;
  const TimeoutScope timeout(world_.communicator(), TimeoutPolicy::kLong);
  background_.Wait();
  world_.communicator().Barrier();
  if (commit_) std::exchange(commit_, nullptr)();
  world_.communicator().Barrier();
}

bool Checkpointer::HasRoomForCopy() const {
  // Below this, a checkpoint takes hardly longer than its syncs.
  constexpr int64_t kLeastWorthCopying = 8 << 20;
  int64_t mine = 0;
  int64_t all = 0;
  for (const auto* file : {&state_.weights, &state_.optimizer, &state_.extra}) {
    int64_t bytes = 0;
    for (const NamedTensor& named : AsDenseTensors(*file))
      bytes += static_cast<int64_t>(named.tensor.byte_size());
    all += bytes;
    if (HasShards(*file)) mine += bytes / world_.size() * world_.ranks_on_host();
    if (!HasShards(*file) && world_.rank() == 0) mine += bytes;
  }
  // The ranks of a host decide at the same moment, so each counts the copies of all.
  const int64_t unclaimed = UsableMemoryBytes() - world_.ranks_on_host() * PeakResidentBytes();
  return all >= kLeastWorthCopying &&
         !IsTrueOnAnyRank(world_.communicator(),
                          mine > std::min(unclaimed, AvailableMemoryBytes()) / 2);
}

uint32_t Checkpointer::AddTensors(const std::shared_ptr<CheckpointWriter>& writer,
                                  const std::string& name, const std::vector<NamedTensor>& tensors,
                                  BackgroundWrites* later) const {
  Checksum checksum;
  if (!HasShards(tensors)) {
    if (writer && later == nullptr) return writer->Add(name, Holding(tensors));
    // The other ranks go through the same bytes, and only take their checksum.
    const auto compare = [&](std::string_view bytes) {
      if (world_.size() > 1) checksum.Add(bytes);
    };
    if (writer) {
      later->Add([writer, name, copy = CopyOfFile(tensors, compare)] { writer->Add(name, copy); });
    } else {
      WriteSafetensors(compare, tensors);
    }
    return checksum.value();
  }
  const std::optional<uint32_t> written =
      WriteSideBySide(world_.communicator(), writer ? writer->PathFor(name) : "", tensors, later);
  if (!written.has_value()) {
    OnRankZero([&] { writer->Add(name, Holding(tensors)); });
  } else if (writer) {
    writer->AddWritten(name, *written);
  }
  for (const NamedTensor& one : tensors) {
    if (!internal::ShardIn(one.tensor)) checksum.Add(one.tensor);
  }
  return checksum.value();
}

void Checkpointer::OnRankZero(const std::function<void()>& work,
                              const std::vector<NamedTensor>& more) const {
  std::vector<Tensor> tensors;
  for (const auto* list : {&state_.weights, &state_.optimizer, &state_.extra, &more})
    std::ranges::copy(TensorsOf(*list), std::back_inserter(tensors));
  lockstep::OnRankZero(world_.communicator(), tensors, work);
}

void Checkpointer::Broadcast(const std::vector<NamedTensor>& tensors) const {
  BroadcastReplicated(world_.communicator(), tensors);
}

std::vector<NamedTensor> Checkpointer::HostCopyOfResiduals() const {
  std::vector<NamedTensor> copy = state_.residuals;
  for (auto& [name, tensor] : copy)
    tensor = tensor.device() == Device::kCpu ? tensor.Clone() : tensor.To(Device::kCpu);
  return copy;
}

void Checkpointer::Send(const std::vector<NamedTensor>& tensors, int from, int to) const {
  if (from == to) return;
  std::vector<Message> sends;
  std::vector<Message> receives;
  for (const auto& [name, tensor] : tensors) {
    if (world_.rank() == from) sends.push_back({to, tensor});
    if (world_.rank() == to) receives.push_back({from, tensor});
  }
  world_.communicator().AllToAll(Device::kCpu, sends, receives);
}

}  // namespace lockstep
