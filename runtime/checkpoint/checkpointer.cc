#include "runtime/checkpoint/checkpointer.h"

#include <algorithm>
#include <fstream>
#include <sstream>
#include <utility>

#include "absl/strings/str_format.h"
#include "comm/group/job_control.h"
#include "comm/group/plain_collectives.h"
#include "comm/sharded/redistribute.h"
#include "nlohmann/json.hpp"
#include "ops/tensor/in_place.h"
#include "runtime/checkpoint/checkpoint_folder.h"
#include "runtime/checkpoint/finite_weights.h"
#include "runtime/checkpoint/initial_state.h"
#include "runtime/checkpoint/plugin_states.h"
#include "runtime/checkpoint/shared_file.h"
#include "runtime/io/output_file.h"
#include "runtime/io/safetensors_file.h"
#include "runtime/nn/parameters.h"
#include "runtime/world/host.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr const char* kExtraState = "extra.safetensors";
constexpr const char* kPluginStates = "plugins.cbor";
constexpr const char* kInitFromFact = "the content of train.init_from";
constexpr const char* kWarmStartFact = "the model.json beside train.init_from";

// A job that has `fresh` meets the old run only when it is a later try of the job that began it.
std::string_view HowToStartOver(bool fresh) {
  return fresh ? "submit a new job to start over, with another LOCKSTEP_JOB_ID if that is set: a "
                 "job that is tried again resumes even with --fresh"
               : "pass --fresh (TrainOptions::fresh in C++) to set that run aside and start over";
}

std::string ResidualFile(int rank) { return absl::StrCat("owed-", rank, ".safetensors"); }

FileContents Holding(const std::vector<NamedTensor>& tensors) {
  return [&tensors](const ByteSink& sink) { WriteSafetensors(sink, tensors); };
}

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

Error AnotherJob(const fs::path& checkpoint, std::string_view changes, bool fresh) {
  return BadInput("cannot resume from ", checkpoint.lexically_normal().string(), ": ", changes,
                  ". Undo the change, choose another output folder, or ", HowToStartOver(fresh));
}

bool IsLaterTryBy(const Attempt& attempt, const RunOwner& owner) {
  return (attempt.is_restart && attempt.launch == owner.launch) ||
         (attempt.is_requeue && attempt.job == owner.job);
}

// The first release's checkpoints do not name the settings that came later.
RunFingerprint SettingsThatTheFirstReleaseImplies() {
  return {{"train.drop_last", "false"},
          {"train.logical_ranks", "0"},
          {"the list of frozen parameters", "[]"},
          {"the list of parameter groups", "[]"},
          {kTableOptimizerFact, "as the rest"},
          {"the list of extra state", "[]"}};
}

void KeepAsDamaged(const fs::path& folder) {
  const fs::path aside = folder.parent_path() / ("damaged-" + folder.filename().string());
  fs::remove_all(aside);
  Rename(folder, aside);
}

// The model.json beside the weights that are named `init_from` and are now at `located`, or an
// empty path. A link stays where it is when its target moves, and so does the file beside it.
fs::path DescriptionBeside(const fs::path& init_from, const fs::path& located) {
  std::error_code ignored;
  const bool is_link = fs::is_symlink(init_from, ignored) && !fs::is_directory(located, ignored);
  const fs::path path = (is_link ? init_from : WeightsFileOf(located)).parent_path() / kDescription;
  return fs::exists(path, ignored) ? path : fs::path();
}

// A built-in model's model.json, with the epoch that its weights are of. A program's own text stays
// as it is, even if it has a "kind".
std::string WithEpoch(const std::string& model_json, int64_t epoch) {
  constexpr std::string_view kStart = "{\n  \"format_version\": ";
  if (!model_json.starts_with(kStart)) return model_json;
  return std::string(model_json)
      .insert(model_json.find('\n', kStart.size()), absl::StrCat("\n  \"epoch\": ", epoch, ","));
}

}  // namespace

fs::path DescriptionOfInitialWeights(const fs::path& init_from, const fs::path& output,
                                     bool fresh) {
  if (init_from.empty()) return {};
  if (output.empty()) return DescriptionBeside(init_from, init_from);
  const RunFolder folder(output);
  const bool starts_over = fresh && !IsLaterTryBy(DetectAttempt(), folder.owner());
  fs::path beside = DescriptionBeside(init_from, folder.Locate(init_from, starts_over));
  if (!beside.empty() || starts_over || !fs::is_directory(folder.checkpoints())) return beside;
  for (const fs::path& checkpoint : ListCheckpoints(folder.checkpoints())) {
    const Json manifest = ManifestIfIntact(checkpoint);
    fs::path saved = checkpoint / kDescription;
    if (manifest.value("job", Json()).contains(kWarmStartFact) && fs::is_regular_file(saved) &&
        manifest.value(Json::json_pointer("/files") / kDescription, Json()) ==
            ChecksumOfFile(saved))
      return saved;
  }
  return {};
}

Checkpointer::Checkpointer(const World& world, const Module& model, TrainingState state,
                           RunFingerprint fingerprint, CheckpointOptions options)
    : world_(world),
      model_(model),
      state_(std::move(state)),
      fingerprint_(std::move(fingerprint)),
      options_(std::move(options)) {}

Progress Checkpointer::Begin() {
  Communicator& communicator = world_.communicator();
  const TimeoutScope timeout(communicator, TimeoutPolicy::kLong);
  Found found;
  OnRankZero([&] { found = Load(); });
  const Json news = Json::parse(BroadcastText(
      communicator, Json{folder_.has_value(), found.record.ranks, found.record.progress.ToJson(),
                         began_from_moved_weights_, found.has_initial_optimizer}
                        .dump()));
  saves_ = news[0];
  found.record.ranks = news[1];
  began_from_moved_weights_ = news[3];
  const Progress progress = Progress::FromJson(news[2]);
  if (found.record.ranks > 0) saved_step_ = progress.step;

  // Initial weights are broadcast too, since maths libraries may round random draws differently.
  Broadcast(state_.weights);
  if (found.record.ranks > 0 || news[4].get<bool>()) Broadcast(state_.optimizer);
  if (found.record.ranks > 0) Broadcast(state_.extra);
  ShareResiduals(found);
  if (saves_) SharePluginStates(found);
  return progress;
}

std::string_view Checkpointer::HowToResume() const {
  if (!options_.fresh || began_from_moved_weights_) return "the same command resumes";
  return DetectAttempt().job.empty()
             ? "the same command without --fresh resumes"
             : "a requeue resumes, and so does the same command without --fresh";
}

Checkpointer::Found Checkpointer::Load() {
  if (options_.output.empty()) {
    std::optional<InitialState> initial = LoadInitialWeights(options_.init_from);
    return BeginFrom(initial);
  }
  const Attempt attempt = DetectAttempt();
  if (!attempt.first_host.empty() && attempt.first_host != HostName() &&
      !fs::exists(RunPaths{options_.output}.metrics())) {
    throw BadInput("the job cannot go on without host ", attempt.first_host, ", because host ",
                   HostName(), " does not see the run in ", options_.output.string(),
                   ". Copy that folder here, or use one that the hosts share");
  }
  // After a cut link, the last attempt's rank 0 may not have given up yet.
  RunFolder& folder = folder_.emplace(options_.output, attempt.is_restart ? 30 : 2);
  bool starts_over = options_.fresh && !IsLaterTryBy(attempt, folder.owner());
  std::vector<std::string> model_files = {kWeights};
  if (!options_.model_json.empty()) model_files.emplace_back(kDescription);
  for (const auto& [name, text] : options_.model_files) {
    if (name != fs::path(name).filename() || name.empty() || name == kWeights ||
        name == kDescription)
      throw BadInput("model_files cannot have a file named \"", name, "\"");
    model_files.push_back(name);
  }
  folder.RequireNothingInTheWay(model_files, options_.writes_trace, starts_over);

  // A run that has a checkpoint needs its initial weights only to compare them.
  const fs::path init_from = folder.Locate(options_.init_from, starts_over);
  std::optional<InitialState> initial;
  if (starts_over || fs::exists(WeightsFileOf(init_from)) ||
      ListCheckpoints(folder.checkpoints()).empty())
    initial = LoadInitialWeights(init_from);
  if (!IsBuiltIn(fingerprint_) && init_from.empty()) initial_weights_ = SketchWeights(model_);
  // This command has already set aside the run that it names, and was then stopped.
  if (starts_over && init_from != options_.init_from && !folder.has_finished())
    starts_over = !CanResume();

  std::optional<Found> found = starts_over ? std::nullopt : FindCheckpoint();
  if (found.has_value()) {
    Resume(*found);
  } else if (starts_over) {
    found = BeginFrom(initial);
    const std::optional<fs::path> aside =
        folder.StartOver({attempt.launch, attempt.job}, options_.init_from);
    if (aside.has_value() && options_.show_progress)
      world_.Log(absl::StrCat("moved the old run to ", aside->lexically_normal().string()));
  } else if (folder.has_finished()) {
    throw BadInput(folder.folder.lexically_normal().string(),
                   ": it holds a finished run with no checkpoint to resume from. Choose another "
                   "output folder, or ",
                   HowToStartOver(options_.fresh));
  } else {
    found = BeginFrom(initial);
  }
  if (!starts_over)
    folder.Claim(options_.fresh ? RunOwner{attempt.launch, attempt.job} : folder.owner());
  began_from_moved_weights_ = folder.Locate(options_.init_from, false) != options_.init_from;
  return *found;
}

std::optional<InitialState> Checkpointer::LoadInitialWeights(const fs::path& path) {
  if (path.empty()) return std::nullopt;
  const bool is_described = !DescriptionBeside(options_.init_from, path).empty();
  // Only the old model.json tells a built-in model that the leading rows mean what they meant.
  InitialState initial(path, state_.weights, options_.load,
                       /*tables_grow=*/IsBuiltIn(fingerprint_) && is_described);
  // A program's buffers may hold infinities on purpose, as an attention mask does.
  RequireFiniteAsLoaded(initial.weights_file(),
                        IsBuiltIn(fingerprint_) ? state_.weights : model_.parameters());
  if (!folder_) return initial;
  Checksum checksum;
  for (const NamedTensor& weights : initial.weights()) checksum.Add(weights.tensor);
  fingerprint_[kInitFromFact] = absl::StrFormat("weights with checksum %08x", checksum.value());
  if (is_described) fingerprint_[kWarmStartFact] = "present";
  return initial;
}

Checkpointer::Found Checkpointer::BeginFrom(std::optional<InitialState>& initial) const {
  if (!initial.has_value()) return {};
  const bool has_optimizer = initial->LoadOptimizer(state_.optimizer, options_.init_from);
  for (const std::string& note : initial->notes()) world_.Log(note);
  return {.has_initial_optimizer = has_optimizer};
}

bool Checkpointer::CanResume() const {
  try {
    return FindCheckpoint().has_value();
  } catch (const Error& error) {
    if (error.exit_status() != 2) throw;
    return false;
  }
}

void Checkpointer::Resume(const Found& found) {
  LoadInto(found.folder / kWeights, state_.weights);
  LoadInto(found.folder / kOptimizer, state_.optimizer);
  if (!state_.extra.empty()) LoadInto(found.folder / kExtraState, state_.extra);
  resumed_from_ = found.folder;
  best_.Resume(found.folder);
  // A program may also go on with the model that its last call of Train left.
  const std::string other = FirstOtherWeights(initial_weights_, found.record.initial_weights);
  if (!other.empty() && !FirstOtherWeights(initial_weights_, SketchWeights(model_)).empty()) {
    throw AnotherJob(found.folder,
                     absl::StrCat("the initial weights of parameter ", other,
                                  " are not those that the run began with"),
                     options_.fresh);
  }
  // Later checkpoints say of the run's beginning what this one does.
  initial_weights_ = found.record.initial_weights;
  for (const char* name : {kInitFromFact, kWarmStartFact}) {
    fingerprint_.erase(name);
    if (const auto fact = found.record.job.find(name); fact != found.record.job.end())
      fingerprint_.insert(*fact);
  }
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
    record.job.merge(SettingsThatTheFirstReleaseImplies());
    const std::string changes = Differences(fingerprint_, "now", record.job, "in the checkpoint");
    if (!changes.empty()) throw AnotherJob(folder, changes, options_.fresh);
    for (const fs::path& newer : damaged) KeepAsDamaged(newer);
    return Found{folder, record};
  }
  if (damaged.empty()) return std::nullopt;
  throw BadInput(folder_->checkpoints().string(), ": every checkpoint is damaged; ",
                 HowToStartOver(options_.fresh));
}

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

void Checkpointer::KeepModel() {
  if (folder_) folder_->MarkFinished();
}

void Checkpointer::SaveModel(const std::vector<NamedTensor>& weights, int64_t epoch,
                             bool is_final) {
  WriteModel(Holding(weights), weights, epoch, is_final);
}

void Checkpointer::ForgetBest() {
  FinishSaving();
  best_.Forget();
}

void Checkpointer::StoreAsBest() {
  // A checkpoint in the background takes the best state along.
  FinishSaving();
  const TimeoutScope timeout(world_.communicator(), TimeoutPolicy::kLong);
  OnRankZero([&] {
    if (folder_) best_.Take(folder_->folder, state_.weights, state_.optimizer);
  });
  world_.communicator().Barrier();
}

void Checkpointer::SaveBestModel(int64_t epoch) {
  FinishSaving();
  WriteModel(folder_ ? best_.weights() : nullptr, {}, epoch, /*is_final=*/true);
}

void Checkpointer::WithBestWeights(const std::function<void()>& use) {
  const TimeoutScope timeout(world_.communicator(), TimeoutPolicy::kLong);
  const auto load = [&](const char* name) {
    OnRankZero([&] { LoadInto(resumed_from_ / name, state_.weights); });
    Broadcast(state_.weights);
  };
  load(kBestWeights);
  use();
  load(kWeights);
}

void Checkpointer::WriteModel(const FileContents& weights, const std::vector<NamedTensor>& tensors,
                              int64_t epoch, bool is_final) {
  const TimeoutScope timeout(world_.communicator(), TimeoutPolicy::kLong);
  // A rank that failed in its last step says so here, before the old model is replaced.
  world_.communicator().Barrier();
  const auto write = [&] {
    if (!folder_) return;
    std::map<std::string, FileContents> files = {{kWeights, weights}};
    if (!options_.model_json.empty()) {
      files[kDescription] = [&](const ByteSink& sink) {
        sink(IsBuiltIn(fingerprint_) ? WithEpoch(options_.model_json, epoch) : options_.model_json);
      };
    }
    for (const auto& file : options_.model_files)
      files[file.first] = [&file](const ByteSink& sink) { sink(file.second); };
    folder_->WriteModel(files, is_final);
    if (options_.show_progress)
      world_.Log(absl::StrCat("saved ", folder_->model().lexically_normal().string()));
  };
  OnRankZero(write, tensors);
  world_.communicator().Barrier();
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

void Checkpointer::SharePluginStates(const Found& found) const {
  if (found.record.ranks == 0) return WarnOfUnsavedPluginStates(world_);
  std::ostringstream saved;
  if (world_.rank() == 0)
    saved << std::ifstream(found.folder / kPluginStates, std::ios::binary).rdbuf();
  RestorePluginStates(world_, BroadcastText(world_.communicator(), saved.str()));
}

// When a run resumes on fewer ranks, some ranks take over the residuals of several.
void Checkpointer::ShareResiduals(const Found& found) const {
  for (int old_rank = 0; !state_.residuals.empty() && old_rank < found.record.ranks; ++old_rank) {
    const int heir = old_rank % world_.size();
    const std::vector<NamedTensor> residual = HostCopyOfResiduals();
    if (world_.rank() == 0) LoadInto(found.folder / ResidualFile(old_rank), residual);
    Send(residual, 0, heir);
    for (size_t i = 0; world_.rank() == heir && i < residual.size(); ++i)
      AddInto(state_.residuals[i].tensor, residual[i].tensor.To(world_.device()));
  }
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
