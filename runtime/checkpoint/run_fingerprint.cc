#include "runtime/checkpoint/run_fingerprint.h"

#include <algorithm>
#include <cmath>
#include <sstream>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "comm/group/job_control.h"
#include "comm/group/plain_collectives.h"
#include "nlohmann/json.hpp"
#include "ops/tensor/storage.h"
#include "runtime/io/checksum.h"

namespace lockstep {
namespace {

using Json = nlohmann::json;

constexpr const char* kFrozenFact = "the list of frozen parameters";

std::string WithChecksum(std::string_view what, uint32_t checksum) {
  return absl::StrFormat("%s (checksum %08x)", what, checksum);
}

// The weights' projection on a fixed direction, and their norm.
std::string SketchOf(const Tensor& weights) {
  double projection = 0;
  double squares = 0;
  // Knuth's linear congruential generator gives the direction.
  uint64_t state = 0;
  const auto add = [&](const auto& numbers) {
    for (const double weight : numbers) {
      state = state * 6364136223846793005U + 1442695040888963407U;
      projection += weight * (static_cast<double>(state >> 40) / (1 << 23) - 1);
      squares += weight * weight;
    }
  };
  ReadPieces(weights, [&](const Tensor& piece) {
    piece.dtype() == DType::kFloat32 ? add(piece.ToVector<float>()) : add(piece.ToVector<double>());
  });
  return absl::StrFormat("%.9g %.9g", projection, std::sqrt(squares));
}

}  // namespace

RunFingerprint FingerprintOfData(const Dataset& data) {
  return {{"data", WithChecksum(absl::StrCat(data.size(), " samples"), data.Fingerprint())}};
}

std::string Brief(const Json& value) {
  std::string text = value.dump(-1, ' ', false, Json::error_handler_t::replace);
  if (text.size() <= 80) return text;
  return WithChecksum(value.is_array() ? absl::StrCat("a list of ", value.size()) : "long",
                      Checksum().Add(text).value());
}

RunFingerprint FingerprintOfModel(const std::vector<Parameter>& parameters,
                                  const std::string& model_json) {
  RunFingerprint fingerprint;
  const Json description = Json::parse(model_json, nullptr, /*allow_exceptions=*/false);
  if (description.is_object()) {
    for (const auto& [key, value] : description.items()) {
      if (key != "format_version") fingerprint[absl::StrCat("model.", key)] = Brief(value);
    }
  }
  std::vector<std::string> names;
  std::vector<std::string> frozen;
  for (const Parameter& parameter : parameters) {
    const Tensor& tensor = parameter.tensor;
    names.push_back(absl::Utf8SafeCEscape(parameter.name));
    if (parameter.frozen) frozen.push_back(names.back());
    std::string& text = fingerprint["parameter " + names.back()];
    text = absl::StrCat(NameOf(tensor.dtype()), " ", parameter.shape);
    if (tensor.storage() == Storage::kCsr) {
      text = WithChecksum(
          absl::StrCat(text, " in a CSR pattern"),
          Checksum().Add(internal::CsrOffsets(tensor)).Add(internal::CsrColumns(tensor)).value());
    } else if (parameter.is_table) {
      text += " table";
    }
  }
  fingerprint["the list of parameters"] = Brief(names);
  fingerprint[kFrozenFact] = Brief(frozen);
  return fingerprint;
}

RunFingerprint SketchWeights(const Module& model) {
  constexpr int64_t kRowsOfAShardedTable = 4096;
  RunFingerprint sketch;
  for (const auto& [name, tensor] : model.saved_parameters()) {
    const std::shared_ptr<internal::Shard>& shard = internal::ShardIn(tensor);
    const bool is_long =
        Parameter::Of(name, tensor).is_table && tensor.size(0) > kRowsOfAShardedTable;
    if (!shard || !is_long)
      sketch[absl::Utf8SafeCEscape(name)] = SketchOf(internal::StoredValues(tensor).Detach());
    if (!is_long) continue;
    // Rank 0 would take long to read all shards, so this is all that both layouts have in common.
    const Shape first = tensor.shape().With(0, kRowsOfAShardedTable);
    sketch[absl::Utf8SafeCEscape(name) + ", in its first rows,"] =
        SketchOf(shard ? internal::MakeSharded(first, shard) : tensor.Detach().View(first));
  }
  return sketch;
}

std::string FirstOtherWeights(const RunFingerprint& first, const RunFingerprint& second) {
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

std::string Differences(const RunFingerprint& first, std::string_view first_place,
                        const RunFingerprint& second, std::string_view second_place) {
  constexpr size_t kMostListed = 5;
  std::vector<std::string> found;
  for (const auto& [name, value] : first) {
    const auto other = second.find(name);
    if (other == second.end() || other->second == value) continue;
    // A long list shows only as a checksum, so the message names the setting behind it.
    const char* const setting = name == kFrozenFact ? " (train.freeze)" : "";
    found.push_back(absl::StrCat(name, setting, " is ", value, " ", first_place, " and ",
                                 other->second, " ", second_place));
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

void RequireOnAllRanks(Communicator& communicator, const RunFingerprint& mine) {
  const RunFingerprint first = Json::parse(BroadcastText(communicator, Json(mine).dump()));
  const std::string place = "on " + NameOfRank(communicator, communicator.rank());
  const std::string own = Differences(mine, place, first, "on " + NameOfRank(communicator, 0));
  if (!IsTrueOnAnyRank(communicator, !own.empty())) return;
  for (const std::string& found : AllGatherText(communicator, own)) {
    if (!found.empty())
      throw BadInput("ranks disagree: ", found,
                     ". All need the same job, model and whole data set");
  }
}

void RequireSameReplicas(Communicator& communicator, uint64_t checksum, int64_t step) {
  const std::string mine = absl::StrCat(checksum);
  if (!IsTrueOnAnyRank(communicator, BroadcastText(communicator, mine) != mine)) return;
  const std::vector<uint64_t> all = AllGatherStructs<uint64_t>(communicator, {checksum});
  const auto commonest =
      std::ranges::max_element(all, {}, [&](uint64_t one) { return std::ranges::count(all, one); });
  const auto odd = std::ranges::find_if(all, [&](uint64_t one) { return one != *commonest; });
  throw Failure("replicas differ at step ", step, ": the weights or optimizer state of ",
                NameOfRank(communicator, static_cast<int>(odd - all.begin())), " are not those of ",
                NameOfRank(communicator, static_cast<int>(commonest - all.begin())),
                ", so nothing was saved. Suspect its memory, or code that changes a parameter. "
                "All ranks must make the same Trainer calls, such as SetLearningRate");
}

}  // namespace lockstep
