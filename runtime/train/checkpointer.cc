#include "runtime/train/checkpointer.h"

#include <utility>

#include "comm/channel.h"
#include "comm/plain_collectives.h"
#include "comm/watchdog/watchdog.h"
#include "nlohmann/json.hpp"
#include "ops/engine/in_place.h"
#include "ops/engine/tensor_state.h"
#include "runtime/checkpoint/checkpoint_folder.h"
#include "runtime/checkpoint/output_file.h"
#include "runtime/checkpoint/safetensors.h"
#include "runtime/checkpoint/safetensors_file.h"
#include "runtime/train/host.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr const char* kWeights = "model.safetensors";
constexpr const char* kDescription = "model.json";
constexpr const char* kOptimizer = "optimizer.safetensors";
constexpr std::string_view kHowToStartOver =
    "pass --fresh (TrainOptions::fresh in C++) to set that run aside and start over";

std::string OwedFile(int rank) { return absl::StrCat("owed-", rank, ".safetensors"); }

FileContents Holding(const std::vector<NamedTensor>& tensors) {
  return [&tensors](const ByteSink& sink) { WriteSafetensors(sink, tensors); };
}

void KeepAsDamaged(const fs::path& folder) {
  const fs::path aside = folder.parent_path() / ("damaged-" + folder.filename().string());
  fs::remove_all(aside);
  Rename(folder, aside);
}

}  // namespace

Checkpointer::Checkpointer(const World& world, const Module& model, TrainingState state,
                           Facts facts, const TrainOptions& options)
    : world_(world),
      model_(model),
      state_(std::move(state)),
      facts_(std::move(facts)),
      options_(options) {}

Progress Checkpointer::Begin() {
  Communicator& communicator = world_.communicator();
  const Watchdog::Allow allow(communicator.channel().watchdog(), Patience::kLong);
  Found found = world_.rank() == 0 ? Load() : Found();
  const Json news = Json::parse(BroadcastText(
      communicator, Json{folder_.has_value(), found.ranks, found.progress.ToJson()}.dump()));
  saves_ = news[0];
  found.ranks = news[1];

  const auto broadcast = [&](const std::vector<NamedTensor>& tensors) {
    for (const auto& [name, tensor] : tensors) {
      ForEachPiece(internal::ValuesOf(tensor),
                   [&](const Tensor& piece) { communicator.Broadcast(piece); });
    }
  };
  // Initial weights too, since maths libraries may round random draws differently.
  broadcast(state_.weights);
  if (found.ranks > 0) broadcast(state_.optimizer);
  ShareOwed(found);
  return Progress::FromJson(news[2]);
}

Checkpointer::Found Checkpointer::Load() {
  const Attempt attempt = DetectAttempt();
  // After a cut link, the last attempt's rank 0 may not have given up yet.
  if (!options_.output.empty()) folder_.emplace(options_.output, attempt.is_restart ? 30 : 2);
  const bool starts_over =
      folder_ && options_.fresh && !(attempt.is_restart && folder_->owner() == attempt.launch);

  if (const std::optional<Found> found = starts_over ? std::nullopt : FindCheckpoint()) {
    LoadWeights(found->folder / kWeights, model_);
    LoadInto(found->folder / kOptimizer, state_.optimizer);
    return *found;
  }
  // First, because the file may be in the run that is set aside.
  if (!options_.init_from.empty()) {
    if (const auto note = LoadInto(options_.init_from, model_.state())) world_.Log(*note);
  }
  if (starts_over) {
    if (const std::optional<fs::path> aside = folder_->SetRunAside();
        aside.has_value() && options_.show_progress)
      world_.Log(absl::StrCat("moved the old run to ", aside->lexically_normal().string()));
    folder_->set_owner(attempt.launch);
  }
  return {};
}

std::optional<Checkpointer::Found> Checkpointer::FindCheckpoint() const {
  if (!folder_) return std::nullopt;
  std::vector<fs::path> damaged;
  for (const fs::path& folder : ListCheckpoints(folder_->checkpoints())) {
    RunRecord record;
    try {
      record = RunRecord::FromJson(OpenCheckpoint(folder));
    } catch (const Error& error) {
      if (!absl::IsDataLoss(error.status())) throw;
      world_.Log(absl::StrCat("warning: passing over a damaged checkpoint: ", error.what()));
      damaged.push_back(folder);
      continue;
    }
    const std::string changes = Differences(facts_, "now", record.job, "in the checkpoint");
    if (!changes.empty()) {
      throw BadInput("cannot resume from ", folder.lexically_normal().string(), ": ", changes,
                     ". Undo the change, choose another output folder, or ", kHowToStartOver);
    }
    for (const fs::path& newer : damaged) KeepAsDamaged(newer);
    return Found{folder, record.progress, record.ranks};
  }
  if (damaged.empty()) return std::nullopt;
  throw BadInput(folder_->checkpoints().string(), ": every checkpoint is damaged; ",
                 kHowToStartOver);
}

void Checkpointer::Save(const Progress& progress) {
  const Watchdog::Allow allow(world_.communicator().channel().watchdog(), Patience::kLong);
  std::optional<CheckpointWriter> writer;
  if (folder_) writer.emplace(folder_->checkpoints(), progress.step);
  // The other ranks go through the same bytes, and only sum them.
  const auto add = [&](const std::string& name, const FileContents& contents) -> uint64_t {
    if (writer) return writer->Add(name, contents);
    Checksum checksum;
    contents([&](std::string_view bytes) { checksum.Add(bytes); });
    return checksum.value();
  };
  const uint64_t of_weights = add(kWeights, Holding(state_.weights));
  const uint64_t of_optimizer = add(kOptimizer, Holding(state_.optimizer));
  RequireSameReplicas(world_.communicator(), of_weights << 32 | of_optimizer, progress.step);

  for (int rank = 0; !state_.owed.empty() && rank < world_.size(); ++rank) {
    const std::vector<NamedTensor> owed = HostCopyOfOwed();
    Send(owed, rank, 0);
    if (writer) writer->Add(OwedFile(rank), Holding(owed));
  }
  if (folder_ && writer) {
    if (!options_.model_json.empty())
      writer->Add(kDescription, [&](const ByteSink& sink) { sink(options_.model_json); });
    if (fs::exists(folder_->metrics())) SyncPath(folder_->metrics());
    writer->Commit(RunRecord{world_.size(), facts_, progress}.ToJson(), options_.keep_checkpoints);
  }
  world_.communicator().Barrier();
}

void Checkpointer::SaveModel() {
  const Watchdog::Allow allow(world_.communicator().channel().watchdog(), Patience::kLong);
  // A rank that failed in its last step says so here, before the old model is replaced.
  world_.communicator().Barrier();
  if (folder_) {
    CreateFolder(folder_->model());
    OutputFile weights(folder_->model() / kWeights);
    WriteSafetensors([&](std::string_view bytes) { weights.Write(bytes); }, state_.weights);
    weights.Sync();
    if (!options_.model_json.empty())
      WriteFile(folder_->model() / kDescription, options_.model_json);
    weights.Commit();
    if (options_.show_progress)
      world_.Log(absl::StrCat("saved ", folder_->model().lexically_normal().string()));
  }
  world_.communicator().Barrier();
}

// On fewer ranks, some take over what several owed.
void Checkpointer::ShareOwed(const Found& found) const {
  for (int old_rank = 0; !state_.owed.empty() && old_rank < found.ranks; ++old_rank) {
    const int heir = old_rank % world_.size();
    const std::vector<NamedTensor> owed = HostCopyOfOwed();
    if (world_.rank() == 0) LoadInto(found.folder / OwedFile(old_rank), owed);
    Send(owed, 0, heir);
    for (size_t i = 0; world_.rank() == heir && i < owed.size(); ++i)
      AddInto(state_.owed[i].tensor, owed[i].tensor.To(world_.device()));
  }
}

std::vector<NamedTensor> Checkpointer::HostCopyOfOwed() const {
  std::vector<NamedTensor> copy = state_.owed;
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
