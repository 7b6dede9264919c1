#include "runtime/job/model_store.h"

#include "absl/strings/match.h"
#include "comm/group/job_control.h"
#include "comm/group/plain_collectives.h"
#include "comm/sharded/redistribute.h"
#include "nlohmann/json.hpp"
#include "runtime/checkpoint/checkpoint_folder.h"
#include "runtime/checkpoint/finite_weights.h"
#include "runtime/checkpoint/run_fingerprint.h"
#include "runtime/checkpoint/run_folder.h"
#include "runtime/io/checksum.h"
#include "runtime/io/json_nesting.h"
#include "runtime/io/safetensors_file.h"
#include "runtime/job/job_file.h"
#include "runtime/job/memory_plan.h"
#include "runtime/nn/parameters.h"

namespace lockstep {
namespace {

constexpr int64_t kFormatVersion = 2;
constexpr int64_t kLargestDescription = int64_t{1} << 30;

Settings::Scalar AsScalar(const nlohmann::json& json) {
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_integer()) return json.get<int64_t>();
  if (json.is_number()) return json.get<double>();
  if (json.is_string()) return json.get<std::string>();
  return {};
}

void AddMembers(const nlohmann::json& object, const std::string& prefix, const std::string& origin,
                Settings& settings) {
  for (const auto& [name, value] : object.items()) {
    const std::string key = absl::StrCat(prefix, ".", name);
    Settings::Entry entry{.is_list = value.is_array(), .origin = origin};
    if (!entry.is_list) entry.items.push_back(AsScalar(value));
    for (size_t i = 0; entry.is_list && i < value.size(); ++i) {
      entry.items.push_back(AsScalar(value[i]));
      if (value[i].is_object()) AddMembers(value[i], absl::StrCat(key, ".", i), origin, settings);
    }
    settings.Set(key, std::move(entry));
  }
}

Settings AsSettings(const nlohmann::json& description, const std::string& origin) {
  Settings settings(origin);
  AddMembers(description, "model", origin, settings);
  return settings;
}

nlohmann::json ReadJson(const std::filesystem::path& path) {
  const std::string text = ReadSmallFile(path, kLargestDescription, "a model's description");
  try {
    RequireShallowJson(text);
    return nlohmann::json::parse(text);
  } catch (const std::exception& error) {
    throw BadInput(path.string(), ": ", error.what());
  }
}

// The text of the newest checkpoint's model.json if an earlier release wrote it, or else "".
std::string DescriptionByEarlierRelease(const std::filesystem::path& parent) {
  for (const std::filesystem::path& checkpoint : ListCheckpoints(parent)) {
    try {
      const nlohmann::json description = ReadJson(checkpoint / "model.json");
      if (AsSettings(description, "").Integer("model.reader_version", 1) >= kReaderVersion)
        return "";
      // A damaged recipe would make the checkpoints before this one look like another job's.
      OpenCheckpoint(checkpoint);
      return description.dump();
    } catch (const Error&) {
      // Training warns of a checkpoint that it cannot use, and falls back on the one before it.
      continue;
    }
  }
  return "";
}

}  // namespace

std::string DescribeModel(const BuiltInModel& model) {
  nlohmann::ordered_json description = {{"format_version", kFormatVersion},
                                        {"kind", model.kind->name}};
  description.update(model.keys);
  model.featurizer->Describe(description);
  model.featurizer->data_options().Describe(description);
  return description.dump(2) + "\n";
}

std::filesystem::path ModelFolder(const std::filesystem::path& folder) {
  std::error_code ignored;
  return std::filesystem::exists(folder / "model" / "model.json", ignored) ? folder / "model"
                                                                           : folder;
}

Settings ReadDescription(const std::filesystem::path& path) {
  Settings settings = AsSettings(ReadJson(path), path);
  const std::optional<int64_t> version = settings.Integer("model.format_version", 1);
  if (!version.has_value())
    throw BadInput(path.string(), ": this is not a Lockstep model: it has no format_version");
  if (*version > kFormatVersion) {
    throw BadInput(path.string(), ": format version ", *version,
                   " needs a newer Lockstep; this one reads up to ", kFormatVersion);
  }
  return settings;
}

std::optional<Settings> DescriptionOfWarmStart(const Settings& job) {
  if (job.warm_start().empty()) return std::nullopt;
  return ReadDescription(job.warm_start());
}

void FollowEarlierRelease(const World& world, const TrainOptions& options, Featurizer& featurizer) {
  const std::filesystem::path checkpoints = RunPaths{options.output}.checkpoints();
  const bool may_resume = world.rank() == 0 && !options.fresh && !options.output.empty();
  const std::string text = BroadcastText(
      world.communicator(), may_resume ? DescriptionByEarlierRelease(checkpoints) : "");
  featurizer.set_reader_version(kReaderVersion);
  if (text.empty()) return;
  world.Log(
      "note: an earlier release began this run, so its files are read as that release read them; "
      "--fresh starts over with this one's readers");
  Settings stored = AsSettings(nlohmann::json::parse(text), checkpoints);
  featurizer.set_reader_version(
      static_cast<int>(stored.Integer("model.reader_version", 1).value_or(1)));
  featurizer.Resume(stored);
}

BuiltInModel LoadModel(const World& world, const std::filesystem::path& folder,
                       const std::vector<std::string>& assignments, TableLayout tables) {
  const std::filesystem::path saved = ModelFolder(folder);
  Settings description = ReadDescription(saved / "model.json");
  for (const std::string& assignment : assignments) {
    if (!absl::StartsWithIgnoreCase(assignment, "data."))
      throw BadInput("--set ", assignment, ": only keys of [data] can change for a trained model");
    Assign(description, assignment);
  }
  BuiltInModel model = MakeModel(description, /*trained=*/true);
  description.RejectUnknownKeys("data.");
  BuildNetwork(model, world, /*seed=*/1, PlanMemory(model, world, tables, /*training=*/nullptr));
  const std::vector<NamedTensor> state = model.network.module.state();
  const auto load = [&] {
    if (const auto note = LoadInto(saved / "model.safetensors", state)) world.Log(*note);
  };
  if (HasShards(state)) {
    const TimeoutScope timeout(world.communicator(), TimeoutPolicy::kLong);
    OnRankZero(world.communicator(), TensorsOf(state), load);
    BroadcastReplicated(world.communicator(), state);
  } else {
    load();
  }
  RequireFiniteAsLoaded(saved / "model.safetensors", state);
  if (world.size() > 1) {
    Checksum checksum;
    checksum.Add(DescribeModel(model));
    for (const auto& [name, weights] : state) {
      if (!internal::ShardIn(weights)) checksum.Add(weights);
    }
    RequireOnAllRanks(world.communicator(),
                      {{"the model's checksum", absl::StrCat(checksum.value())}});
  }
  return model;
}

}  // namespace lockstep
