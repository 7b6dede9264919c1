#include <fstream>
#include <map>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "launcher/inspect/inspect.h"
#include "nlohmann/json.hpp"
#include "runtime/checkpoint/checkpoint_folder.h"
#include "runtime/checkpoint/progress.h"
#include "runtime/checkpoint/weights_fingerprint.h"
#include "runtime/io/safetensors_file.h"
#include "runtime/job/model_store.h"
#include "runtime/observe/outcome.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

// Quotes a tensor's name without shortening it, since long names often differ only at the end.
std::string QuotedName(const std::string& name) {
  return absl::StrCat("\"", absl::Utf8SafeCHexEscape(name), "\"");
}

void AddWeights(const fs::path& file, Names& lines) {
  const SafetensorsReader reader(file);
  int64_t count = 0;
  std::map<std::string_view, int64_t> by_type;
  Names tensors;
  for (const auto& [name, entry] : reader.entries()) {
    count += entry.elements;
    ++by_type[entry.type->code];
    tensors.push_back(absl::StrFormat("  %-36s %s [%s]", QuotedName(name), entry.type->name,
                                      absl::StrJoin(entry.sizes, ", ")));
  }
  for (const auto& [name, kept] : reader.ties())
    tensors.push_back(absl::StrFormat("  %-36s tied to %s", QuotedName(name), QuotedName(kept)));
  Names types;
  for (const auto& [code, uses] : by_type) types.push_back(absl::StrCat(uses, " ", code));
  lines.push_back(absl::StrCat("tensors: ", types.empty() ? "none" : absl::StrJoin(types, ", ")));
  lines.push_back(absl::StrCat("fingerprint: ", FingerprintOfWeights(reader)));
  lines.push_back(absl::StrCat("parameters: ", count));
  lines.insert(lines.end(), tensors.begin(), tensors.end());
}

void AddSettings(const fs::path& file, Names& lines) {
  constexpr size_t kLongestList = 20;
  Settings settings = ReadDescription(file);
  const BuiltInModel model = MakeModel(settings, /*trained=*/true);
  if (const std::optional<int64_t> epoch = settings.Integer("model.epoch", 0))
    lines.push_back(absl::StrCat("epoch: ", *epoch));
  const auto description = nlohmann::ordered_json::parse(DescribeModel(model));
  for (const auto& [key, value] : description.items()) {
    if (key == "recipe") {
      lines.push_back(model.featurizer->Guesses());
    } else if (key.starts_with("pretrained_")) {
      lines.push_back(absl::StrCat(key, ": ", value.get<std::string>().size(), " bytes"));
    } else if (value.size() > kLongestList) {
      lines.push_back(absl::StrCat(key, ": ", value.size(), " entries, from ", value[0].dump(),
                                   " to ", value.back().dump()));
    } else if (!value.empty()) {
      lines.push_back(absl::StrCat(key, ": ", value.dump()));
    }
  }
}

void AddCheckpoint(const fs::path& folder, Names& lines) {
  RunRecord record;
  try {
    record = RunRecord::FromJson(OpenCheckpoint(folder));
  } catch (const Error& error) {
    if (!absl::IsDataLoss(error.status())) throw;
    throw BadInput("the checkpoint is damaged: ", error.what());
  }
  const Progress& progress = record.progress;
  lines.push_back(absl::StrCat("checkpoint ", folder.string(), ", whose checksums match"));
  lines.push_back(absl::StrCat("step: ", progress.step));
  lines.push_back(absl::StrCat("epoch: ", progress.epoch.number + 1, ", after ",
                               progress.epoch.samples, " samples"));
  lines.push_back(absl::StrCat("loss: ", progress.logged_loss_factor * progress.stats.last_loss));
  if (progress.best.has_value()) {
    lines.push_back(
        absl::StrCat("best epoch so far: ", progress.best->epoch, ", by ", progress.best->metric));
  }
  lines.push_back(absl::StrCat("ranks: ", record.ranks));
  for (const auto& [name, value] : record.job) {
    if (name == "data" || name.starts_with("optimizer.") || name.starts_with("train."))
      lines.push_back(absl::StrCat(name, ": ", value));
  }
}

// Whether a folder is a run, a model or a checkpoint, or holds checkpoints. Any other holds data.
bool HoldsSavedState(const fs::path& folder) {
  std::error_code ignored;
  for (const char* name : {"metrics.jsonl", "model.json", "checkpoint.json", "checkpoints"}) {
    if (fs::exists(folder / name, ignored)) return true;
  }
  return fs::exists(ModelFolder(folder) / "model.safetensors", ignored) ||
         fs::exists(ModelFolder(folder / "model") / "model.safetensors", ignored) ||
         !ListCheckpoints(folder).empty();
}

}  // namespace

bool IsSavedState(const fs::path& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) return HoldsSavedState(path);
  return path.extension() == ".safetensors" || path.filename() == "model.json" ||
         path.filename() == "checkpoint.json" || StartsLikeSafetensors(path);
}

std::string DescribeSavedState(const fs::path& path) {
  Names lines;
  if (!fs::exists(path)) throw BadInput(path.string(), ": there is no such file");
  if (path.extension() == ".safetensors" || StartsLikeSafetensors(path)) {
    try {
      if (const fs::path beside = path.parent_path() / "model.json";
          path.filename() == "model.safetensors" && fs::exists(beside))
        AddSettings(beside, lines);
    } catch (const Error& error) {
      // Another program's model.json is no reason to leave the weights undescribed.
      lines.push_back(absl::StrCat("note: ", error.what()));
    }
    AddWeights(path, lines);
    return absl::StrJoin(lines, "\n");
  }

  const fs::path given = fs::is_directory(path) ? path : path.parent_path() / "";
  std::vector<fs::path> checkpoints = ListCheckpoints(given / "checkpoints");
  if (checkpoints.empty() && !given.empty()) checkpoints = ListCheckpoints(given);
  fs::path folder = ModelFolder(given);
  if (!fs::exists(folder / "model.safetensors")) folder = ModelFolder(given / "model");
  if (!fs::exists(folder / "model.safetensors") && checkpoints.empty())
    throw BadInput(path.string(), ": this folder has no model or checkpoint");
  if (!fs::exists(folder / "model.safetensors")) folder = checkpoints.front();

  if (fs::exists(folder / "checkpoint.json")) {
    AddCheckpoint(folder, lines);
  } else {
    lines.push_back(absl::StrCat("model ", folder.string()));
    if (const std::string kept = ReadOutcome(given).Line(); !kept.empty()) lines.push_back(kept);
  }
  if (fs::exists(folder / "model.json")) AddSettings(folder / "model.json", lines);
  AddWeights(folder / "model.safetensors", lines);
  Names steps;
  for (const fs::path& checkpoint : checkpoints) steps.push_back(checkpoint.filename());
  if (!steps.empty()) lines.push_back(absl::StrCat("checkpoints: ", absl::StrJoin(steps, ", ")));
  return absl::StrJoin(lines, "\n");
}

}  // namespace lockstep
