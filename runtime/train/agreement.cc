#include "runtime/train/agreement.h"

#include <algorithm>
#include <cmath>
#include <sstream>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "comm/channel.h"
#include "comm/plain_collectives.h"
#include "nlohmann/json.hpp"
#include "ops/engine/gradient_slot.h"
#include "ops/engine/tensor_state.h"
#include "runtime/checkpoint/checksum.h"
#include "runtime/optim/optimizer.h"

namespace lockstep {
namespace {

using Json = nlohmann::json;

std::string WithChecksum(std::string_view what, uint32_t checksum) {
  return absl::StrFormat("%s (checksum %08x)", what, checksum);
}

std::string Brief(const Json& value) {
  std::string text = value.dump(-1, ' ', false, Json::error_handler_t::replace);
  if (text.size() <= 80) return text;
  return WithChecksum(value.is_array() ? absl::StrCat("a list of ", value.size()) : "long",
                      Checksum().Add(text).value());
}

void AddModel(const Module& model, const std::string& model_json, Facts& facts) {
  const Json description = Json::parse(model_json, nullptr, /*allow_exceptions=*/false);
  if (description.is_object()) {
    for (const auto& [key, value] : description.items()) {
      if (key != "format_version") facts[absl::StrCat("model.", key)] = Brief(value);
    }
  }
  std::vector<std::string> names;
  for (const auto& [name, tensor] : model.parameters()) {
    names.push_back(absl::Utf8SafeCEscape(name));
    std::string& fact = facts["parameter " + names.back()];
    fact = absl::StrCat(NameOf(tensor.dtype()), " ", tensor.shape());
    if (const auto& csr = tensor.state().csr) {
      fact = WithChecksum(absl::StrCat(fact, " in a CSR pattern"),
                          Checksum().Add(csr->offsets).Add(csr->columns).value());
    } else if (internal::IsTable(tensor)) {
      fact += " table";
    }
  }
  facts["the list of parameters"] = Brief(names);
}

Json SettingsOf(const TrainOptions& options) {
  constexpr const char* kKinds[] = {"sgd", "adagrad", "adam", "adamw"};
  constexpr const char* kSchedules[] = {"constant", "linear", "cosine"};
  constexpr const char* kCompressions[] = {"none", "bfloat16", "topk"};
  const OptimizerOptions& optimizer = options.optimizer;
  // From the output folder, so that the same job may be started from anywhere, or moved.
  const std::filesystem::path init_from =
      options.init_from.empty()
          ? ""
          : std::filesystem::proximate(std::filesystem::absolute(options.init_from),
                                       std::filesystem::absolute(options.output / "."));
  return {{"optimizer.kind", kKinds[static_cast<int>(optimizer.kind)]},
          {"optimizer.learning_rate", BaseRate(optimizer)},
          {"optimizer.momentum", optimizer.momentum},
          {"optimizer.weight_decay", optimizer.weight_decay},
          {"optimizer.clip_norm", optimizer.clip_norm},
          {"optimizer.beta1", optimizer.beta1},
          {"optimizer.beta2", optimizer.beta2},
          {"optimizer.epsilon", EpsilonOf(optimizer)},
          {"optimizer.schedule", kSchedules[static_cast<int>(optimizer.schedule)]},
          {"optimizer.warmup_steps", optimizer.warmup_steps},
          {"train.batch_size", options.batch_size},
          {"train.accumulate", options.accumulate},
          {"train.seed", options.seed},
          {"train.shuffle", options.shuffle},
          {"train.compression", kCompressions[static_cast<int>(options.exchange.compression)]},
          {"train.topk_fraction", options.exchange.topk_fraction},
          {"train.init_from", init_from}};
}

}  // namespace

Facts FactsOfData(const Dataset& data) {
  return {{"data", WithChecksum(absl::StrCat(data.size(), " samples"), data.Fingerprint())}};
}

Facts FactsOfRun(const Module& model, const Dataset& data, const TrainOptions& options) {
  Facts facts = FactsOfData(data);
  AddModel(model, options.model_json, facts);
  for (const Json settings = SettingsOf(options); const auto& [key, value] : settings.items())
    facts[key] = Brief(value);
  return facts;
}

Facts SketchWeights(const Module& model) {
  Facts sketch;
  for (const auto& [name, tensor] : model.parameters()) {
    double projection = 0;
    double squares = 0;
    // Knuth's linear congruential generator gives the direction.
    uint64_t state = 0;
    const auto add = [&](const auto& weights) {
      for (const double weight : weights) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        projection += weight * (static_cast<double>(state >> 40) / (1 << 23) - 1);
        squares += weight * weight;
      }
    };
    ForEachPiece(internal::ValuesOf(tensor).Detach(), [&](const Tensor& piece) {
      piece.dtype() == DType::kFloat32 ? add(piece.ToVector<float>())
                                       : add(piece.ToVector<double>());
    });
    sketch[absl::Utf8SafeCEscape(name)] =
        absl::StrFormat("%.9g %.9g", projection, std::sqrt(squares));
  }
  return sketch;
}

std::string FirstOtherWeights(const Facts& first, const Facts& second) {
  constexpr double kRounding = 1e-4;
  const auto read = [](const std::string& text) {
    std::pair<double, double> numbers;
    std::istringstream(text) >> numbers.first >> numbers.second;
    return numbers;
  };
  for (const auto& [name, text] : first) {
    if (!second.contains(name)) continue;
    const auto [projection, norm] = read(text);
    const auto [other_projection, other_norm] = read(second.at(name));
    if (std::abs(projection - other_projection) + std::abs(norm - other_norm) > kRounding * norm)
      return name;
  }
  return "";
}

std::string Differences(const Facts& first, std::string_view first_place, const Facts& second,
                        std::string_view second_place) {
  constexpr size_t kMostListed = 5;
  std::vector<std::string> found;
  for (const auto& [name, value] : first) {
    const auto other = second.find(name);
    if (other == second.end() || other->second == value) continue;
    found.push_back(absl::StrCat(name, " is ", value, " ", first_place, " and ", other->second, " ",
                                 second_place));
  }
  // A parameter's shape mostly follows from a setting, which says more.
  std::ranges::stable_partition(found,
                                [](const auto& text) { return !text.starts_with("parameter"); });
  if (found.size() > kMostListed) {
    found[kMostListed] = absl::StrCat(found.size() - kMostListed, " more");
    found.resize(kMostListed + 1);
  }
  return absl::StrJoin(found, "; ");
}

void RequireOnAllRanks(Communicator& communicator, const Facts& mine) {
  const Facts first = Json::parse(BroadcastText(communicator, Json(mine).dump()));
  const std::string place = "on " + communicator.channel().NameOfRank(communicator.rank());
  for (const std::string& found : AllGatherText(
           communicator,
           Differences(mine, place, first, "on " + communicator.channel().NameOfRank(0)))) {
    if (!found.empty())
      throw BadInput("ranks disagree: ", found,
                     ". All need the same job, model and whole data set");
  }
}

void RequireSameReplicas(Communicator& communicator, uint64_t checksum, int64_t step) {
  const std::vector<uint64_t> all = AllGatherStructs<uint64_t>(communicator, {checksum});
  if (std::ranges::count(all, all[0]) == std::ssize(all)) return;
  const auto commonest =
      std::ranges::max_element(all, {}, [&](uint64_t one) { return std::ranges::count(all, one); });
  const auto odd = std::ranges::find_if(all, [&](uint64_t one) { return one != *commonest; });
  throw Failure("replicas differ at step ", step, ": the weights or optimizer state of ",
                communicator.channel().NameOfRank(static_cast<int>(odd - all.begin())),
                " are not those of ",
                communicator.channel().NameOfRank(static_cast<int>(commonest - all.begin())),
                ", so nothing was saved. Suspect its memory, or code that changes a parameter");
}

}  // namespace lockstep
