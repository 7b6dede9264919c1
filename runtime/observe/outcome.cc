#include "runtime/observe/outcome.h"

#include <algorithm>
#include <cmath>

#include "nlohmann/json.hpp"
#include "runtime/checkpoint/run_folder.h"
#include "runtime/ingest/text/line_reader.h"
#include "runtime/io/json_nesting.h"
#include "runtime/io/output_file.h"
#include "runtime/observe/status_line.h"

namespace lockstep {
namespace {

Metrics MetricsFromJson(const nlohmann::json& json) {
  Metrics metrics{.samples = json.at("samples")};
  for (const auto& [name, value] : json.items()) {
    if (name != "samples") metrics.values[name] = value.is_null() ? NAN : value.get<double>();
  }
  return metrics;
}

}  // namespace

bool KeptEpoch::IsNoBetterThanConstant() const {
  if (valid.values.contains("ndcg") && constant.values.contains("ndcg"))
    return !(valid.values.at("ndcg") > 1.02 * constant.values.at("ndcg"));
  if (!valid.values.contains("loss") || !constant.values.contains("loss")) return false;
  const auto samples = static_cast<double>(std::max<int64_t>(valid.samples, 1));
  // On n samples, luck alone lowers a loss by a few parts in n.
  const double noise = std::clamp(4 / samples, 0.005, 0.5);
  if (valid.values.at("loss") < (1 - noise) * constant.values.at("loss")) return false;
  if (!valid.values.contains("accuracy") || !constant.values.contains("accuracy")) return true;
  // An overconfident classifier has a high loss, and is still of use if it is right more often, by
  // three standard errors of the difference.
  const double right = valid.values.at("accuracy");
  const double by_constant = constant.values.at("accuracy");
  const double variance = (right * (1 - right) + by_constant * (1 - by_constant)) / samples;
  return !(right - by_constant > std::max(0.005, 3 * std::sqrt(variance)));
}

std::string KeptEpoch::Name() const {
  if (epoch == 0) {
    return absl::StrCat("epoch 0, the initial weights",
                        last_epoch > 0 ? ", which no epoch beat by " + best_by : "");
  }
  return absl::StrCat("epoch ", epoch, " of ", last_epoch,
                      best_by.empty() ? ", the last" : ", the best by " + best_by);
}

std::string Outcome::Line() const {
  if (!kept.has_value()) return "";
  std::string line = "kept " + kept->Name();
  const auto setting = [&](const std::string& key) {
    return settings.contains(key) ? settings.at(key) : "";
  };
  const std::string kind = setting("model.kind");
  const std::string of_tables = settings.contains("optimizer.table_kind")
                                    ? absl::StrCat(", tables by ", setting("optimizer.table_kind"),
                                                   " at ", setting("optimizer.table_learning_rate"))
                                    : "";
  absl::StrAppend(&line, " (", kind, kind.empty() ? "" : ", ", setting("optimizer.kind"), " at ",
                  setting("optimizer.learning_rate"), of_tables, ", batches of ",
                  setting("train.batch_size"), ")");
  if (kept->valid.values.empty()) return line + ", with no validation";
  absl::StrAppend(&line, ":", MetricsText(kept->valid));
  if (!kept->constant.values.empty())
    absl::StrAppend(&line, "; a constant gives", MetricsText(kept->constant));
  if (kept->IsNoBetterThanConstant()) line += ". This model is no better than a constant";
  return line;
}

void WriteOutcome(const std::filesystem::path& run_folder, const Outcome& outcome) {
  using Ordered = nlohmann::ordered_json;
  // RunFolder knows the file by its first key.
  Ordered json = {{"lockstep_outcome", 1}, {"settings", outcome.settings}};
  if (const std::optional<KeptEpoch>& kept = outcome.kept) {
    json["kept"] = {{"epoch", kept->epoch},
                    {"last_epoch", kept->last_epoch},
                    {"best_by", kept->best_by},
                    {"valid", Ordered::parse(kept->valid.ToJson())},
                    {"constant", Ordered::parse(kept->constant.ToJson())},
                    {"no_better_than_constant", kept->IsNoBetterThanConstant()}};
  }
  WriteFile(RunPaths{run_folder}.outcome(),
            json.dump(2, ' ', false, Ordered::error_handler_t::replace) + "\n");
}

Outcome ReadOutcome(const std::filesystem::path& run_folder) {
  const RunPaths paths{run_folder};
  if (!HasOutcome(paths)) return {};
  const std::string text = ReadSmallFile(paths.outcome(), int64_t{1} << 28, "a run's outcome");
  try {
    RequireShallowJson(text);
    const nlohmann::json json = nlohmann::json::parse(text);
    Outcome outcome{.settings = json.at("settings")};
    if (const auto kept = json.find("kept"); kept != json.end()) {
      outcome.kept = {kept->at("epoch"), kept->at("last_epoch"), kept->at("best_by"),
                      MetricsFromJson(kept->at("valid")), MetricsFromJson(kept->at("constant"))};
    }
    return outcome;
  } catch (const std::exception& error) {
    throw BadInput(paths.outcome().string(), ": ", error.what());
  }
}

}  // namespace lockstep
