// The part of Checkpointer that keeps the best epoch's state, and writes the model.

#include "comm/group/job_control.h"
#include "runtime/checkpoint/checkpointer.h"
#include "runtime/checkpoint/state_files.h"

namespace lockstep {
namespace {

// A built-in model's model.json, with the epoch that its weights are of. A program's own text stays
// as it is, even if it has a "kind".
std::string WithEpoch(const std::string& model_json, int64_t epoch) {
  constexpr std::string_view kStart = "{\n  \"format_version\": ";
  if (!model_json.starts_with(kStart)) return model_json;
  return std::string(model_json)
      .insert(model_json.find('\n', kStart.size()), absl::StrCat("\n  \"epoch\": ", epoch, ","));
}

}  // namespace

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

}  // namespace lockstep
