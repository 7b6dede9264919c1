// The part of Checkpointer that begins a run or resumes one.

#include <fstream>
#include <sstream>

#include "absl/strings/str_format.h"
#include "comm/group/job_control.h"
#include "comm/group/plain_collectives.h"
#include "nlohmann/json.hpp"
#include "ops/tensor/in_place.h"
#include "runtime/checkpoint/checkpointer.h"
#include "runtime/checkpoint/finite_weights.h"
#include "runtime/checkpoint/initial_state.h"
#include "runtime/checkpoint/plugin_states.h"
#include "runtime/checkpoint/state_files.h"
#include "runtime/io/output_file.h"
#include "runtime/world/host.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr const char* kInitFromFact = "the content of train.init_from";
constexpr const char* kWarmStartFact = "the model.json beside train.init_from";

// A job that has `fresh` meets the old run only when it is a later try of the job that began it.
std::string_view HowToStartOver(bool fresh) {
  return fresh ? "submit a new job to start over, with another LOCKSTEP_JOB_ID if that is set: a "
                 "job that is tried again resumes even with --fresh"
               : "pass --fresh (TrainOptions::fresh in C++) to set that run aside and start over";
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

}  // namespace lockstep
