#include "runtime/models/built_in_model.h"

#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>

#include "absl/strings/str_format.h"
#include "nlohmann/json.hpp"
#include "runtime/checkpoint/checksum.h"
#include "runtime/checkpoint/safetensors.h"
#include "runtime/models/fm.h"
#include "runtime/models/lstm_classifier.h"
#include "runtime/models/lstm_lm.h"
#include "runtime/train/agreement.h"
#include "runtime/train/host.h"

namespace lockstep {
namespace {

using Json = nlohmann::ordered_json;

constexpr int64_t kFormatVersion = 1;

Settings::Scalar AsScalar(const Json& json) {
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_integer()) return json.get<int64_t>();
  if (json.is_number()) return json.get<double>();
  if (json.is_string()) return json.get<std::string>();
  return {};
}

Settings ReadDescription(const std::filesystem::path& path) {
  std::ifstream file(path);
  if (!file) throw BadInput(path.string(), ": cannot open: ", std::strerror(errno));
  Json description;
  try {
    description = Json::parse(file);
  } catch (const Json::exception& error) {
    throw BadInput(path.string(), ": ", error.what());
  }

  Settings settings(path.string());
  for (const auto& [key, value] : description.items()) {
    Settings::Entry entry{.is_list = value.is_array(), .origin = path.string()};
    if (!entry.is_list) entry.items.push_back(AsScalar(value));
    for (size_t i = 0; entry.is_list && i < value.size(); ++i)
      entry.items.push_back(AsScalar(value[i]));
    settings.Set("model." + key, std::move(entry));
  }
  const std::optional<int64_t> version = settings.Integer("model.format_version", 1);
  if (!version.has_value())
    throw BadInput(path.string(), ": this is not a Lockstep model: it has no format_version");
  if (*version > kFormatVersion) {
    throw BadInput(path.string(), ": format version ", *version,
                   " needs a newer Lockstep; this one reads up to ", kFormatVersion);
  }
  return settings;
}

std::unique_ptr<BuiltInModel> MakeKind(Settings& settings, bool trained) {
  constexpr std::array kMakers = {MakeFm, MakeLstmClassifier, MakeLstmLm};
  return kMakers[settings.Choice("model.kind", {"fm", "lstm_classifier", "lstm_lm"}).value_or(0)](
      settings, trained);
}

}  // namespace

std::unique_ptr<BuiltInModel> MakeModel(Settings& settings) {
  return MakeKind(settings, /*trained=*/false);
}

std::optional<Settings> DescriptionOfWarmStart(Settings& job) {
  const std::optional<std::filesystem::path> weights = job.Path("train.init_from");
  std::error_code ignored;
  if (!weights.has_value() ||
      !std::filesystem::exists(weights->parent_path() / "model.json", ignored))
    return std::nullopt;
  return ReadDescription(weights->parent_path() / "model.json");
}

std::string DescribeModel(const BuiltInModel& model) {
  Json description = {{"format_version", kFormatVersion}};
  model.Describe(description);
  return description.dump(2) + "\n";
}

Module BuildModel(BuiltInModel& model, const World& world, uint64_t seed, int copies) {
  const double needed = model.ParameterCount() * sizeof(float) * copies * world.ranks_on_host();
  const auto usable = static_cast<double>(UsableMemoryBytes());
  if (world.device() == Device::kCpu && needed > usable) {
    throw BadInput(absl::StrFormat(
        "the model's %.0f parameters need %.1f GiB on this host, which has %.1f GiB. Lower "
        "the sizes under [model]; for fm, model.features is by default the largest index plus one",
        model.ParameterCount(), needed * 0x1p-30, usable * 0x1p-30));
  }
  Module module({.device = world.device(), .seed = seed});
  model.Build(module);
  return module;
}

std::unique_ptr<BuiltInModel> LoadModel(const World& world, std::filesystem::path folder) {
  std::error_code ignored;
  if (std::filesystem::exists(folder / "model" / "model.json", ignored)) folder /= "model";
  Settings settings = ReadDescription(folder / "model.json");
  std::unique_ptr<BuiltInModel> model = MakeKind(settings, /*trained=*/true);
  const Module module = BuildModel(*model, world, /*seed=*/1, /*copies=*/1);
  LoadWeights(folder / "model.safetensors", module);
  if (world.size() > 1) {
    Checksum checksum;
    checksum.Add(DescribeModel(*model));
    for (const auto& [name, weights] : module.parameters()) checksum.Add(weights);
    RequireOnAllRanks(world.communicator(),
                      {{"the model's checksum", absl::StrCat(checksum.value())}});
  }
  return model;
}

}  // namespace lockstep
