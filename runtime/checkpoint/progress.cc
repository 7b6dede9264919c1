#include "runtime/checkpoint/progress.h"

#include <string>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "nlohmann/json.hpp"

namespace lockstep {
namespace {

using Json = nlohmann::json;

// These names are part of the checkpoint format.
template <typename Visit>
void ForEachField(Progress& progress, const Visit& visit) {
  visit("step", progress.step);
  visit("epoch", progress.epoch.number);
  visit("epoch_samples", progress.epoch.samples);
  visit("epoch_seconds", progress.epoch.seconds);
  visit("epoch_bytes", progress.epoch.traffic.bytes);
  for (const auto algorithm :
       {SparseAlgorithm::kGather, SparseAlgorithm::kOwner, SparseAlgorithm::kDense}) {
    visit(absl::StrCat("epoch_exchanges_by_", NameOf(algorithm)),
          progress.epoch.traffic.exchanges[algorithm]);
  }
  visit("loss_sum_before_epoch", progress.epoch.loss_sum_before);
  visit("loss_count_before_epoch", progress.epoch.loss_count_before);
  visit("loss_sum", progress.stats.loss_sum);
  visit("loss_count", progress.stats.loss_count);
  visit("last_loss", progress.stats.last_loss);
  visit("skipped", progress.stats.skipped);
  visit("last_skipped_step", progress.stats.last_skipped_step);
  visit("skipped_in_a_row", progress.stats.skipped_in_a_row);
}

Json Stored(int64_t count) { return count; }
// A double is stored as text, which keeps every bit, and also NaN and infinity.
Json Stored(double number) { return absl::StrFormat("%.17g", number); }

bool Load(const Json& json, int64_t& count) {
  if (json.is_number_integer()) count = json;
  // A count must be far from overflow, since training goes on counting.
  return json.is_number_integer() && count >= 0 && count < int64_t{1} << 62;
}
bool Load(const Json& json, double& number) {
  return json.is_string() && absl::SimpleAtod(json.get<std::string>(), &number);
}

Json BestToJson(const Progress::Best& best) {
  Json values = Json::object();
  for (const auto& [name, value] : best.values) values[name] = Stored(value);
  return {{"epoch", best.epoch},        {"step", best.step},
          {"metric", best.metric},      {"validation_id", best.validation_id},
          {"samples", best.samples},    {"values", values},
          {"is_stored", best.is_stored}};
}

Progress::Best BestFromJson(const Json& json) {
  Progress::Best best{.metric = json.at("metric"),
                      .validation_id = json.at("validation_id"),
                      .samples = json.at("samples"),
                      .is_stored = json.at("is_stored")};
  bool is_valid = Load(json.at("epoch"), best.epoch) && Load(json.at("step"), best.step);
  for (const auto& [name, value] : json.at("values").items())
    is_valid = is_valid && Load(value, best.values[name]);
  if (!is_valid) throw BadInput("the checkpoint's progress has no valid \"best\"");
  return best;
}

}  // namespace

void Traffic::Add(const Traffic& other) {
  bytes += other.bytes;
  for (const auto& [algorithm, count] : other.exchanges) exchanges[algorithm] += count;
}

Json Progress::ToJson() const {
  Json json;
  Progress copy = *this;
  ForEachField(copy, [&](const std::string& name, auto value) { json[name] = Stored(value); });
  Json rates = Json::array();
  for (const std::optional<double> rate : choices.learning_rates)
    rates.push_back(rate.has_value() ? Json(*rate) : Json());
  json["choices"] = {{"learning_rates", rates},
                     {"rate_factor", choices.rate_factor},
                     {"stopped_early", choices.stopped_early},
                     {"saved_model", choices.saved_model}};
  json["logged_loss_factor"] = Stored(logged_loss_factor);
  if (best.has_value()) json["best"] = BestToJson(*best);
  if (began_in_first_release) json["began_in_first_release"] = true;
  return json;
}

Progress Progress::FromJson(const Json& json) {
  Progress progress;
  ForEachField(progress, [&](const std::string& name, auto& value) {
    if (!json.contains(name) || !Load(json[name], value))
      throw BadInput("the checkpoint's progress has no valid \"", name, "\"");
  });
  std::erase_if(progress.epoch.traffic.exchanges, [](auto entry) { return entry.second == 0; });
  progress.stats.steps = progress.step;
  Load(json.value("logged_loss_factor", Json()), progress.logged_loss_factor);
  if (json.contains("best")) progress.best = BestFromJson(json["best"]);
  // The first release's checkpoints have no choices.
  progress.began_in_first_release = json.value("began_in_first_release", !json.contains("choices"));
  if (!json.contains("choices")) return progress;
  const Json& choices = json["choices"];
  progress.choices = {.rate_factor = choices.at("rate_factor"),
                      .stopped_early = choices.at("stopped_early"),
                      .saved_model = choices.at("saved_model")};
  for (const Json& rate : choices.at("learning_rates"))
    progress.choices.learning_rates.push_back(rate.is_null() ? std::nullopt
                                                             : std::optional(rate.get<double>()));
  return progress;
}

Json RunRecord::ToJson() const {
  return {{"ranks", ranks},
          {"job", job},
          {"progress", progress.ToJson()},
          {"initial_weights", initial_weights}};
}

RunRecord RunRecord::FromJson(const Json& json) {
  try {
    int64_t ranks = 0;
    if (!Load(json.at("ranks"), ranks) || ranks == 0 || !std::in_range<int>(ranks))
      throw BadInput("the checkpoint has no valid \"ranks\"");
    return {static_cast<int>(ranks), json.at("job"), Progress::FromJson(json.at("progress")),
            json.value("initial_weights", Json::object())};
  } catch (const Json::exception& error) {
    throw BadInput("the checkpoint's record is not valid: ", error.what());
  }
}

}  // namespace lockstep
