#include "runtime/observe/history.h"

#include "nlohmann/json.hpp"
#include "runtime/checkpoint/run_folder.h"
#include "runtime/ingest/text/line_reader.h"
#include "runtime/io/json_nesting.h"

namespace lockstep {
namespace {

void AddRecord(const nlohmann::json& record, History& history) {
  const double step = history.step = record["step"];
  const auto has = [](const nlohmann::json& object, const std::string& key) {
    return object.contains(key) && object[key].is_number();
  };
  const auto add = [&](const nlohmann::json& object, const std::string& key, Points& points) {
    if (has(object, key)) points.emplace_back(step, object[key]);
  };
  add(record, "loss", history.step_losses);
  add(record, "train_loss", history.epoch_losses);
  add(record, "samples_per_s", history.epoch_speeds);
  if (has(record, "epoch")) history.epoch_at[step] = record["epoch"];
  for (const auto& [key, series] :
       {std::pair("valid", &history.valid), {"values", &history.values}}) {
    if (!record.contains(key) || !record[key].is_object()) continue;
    for (const auto& [name, value] : record[key].items()) {
      if (value.is_number()) add(record[key], name, (*series)[name]);
    }
  }
  history.valid.erase("samples");
}

}  // namespace

History ReadHistory(const std::filesystem::path& run_folder) {
  const std::filesystem::path path = RunPaths{run_folder}.metrics();
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored))
    throw BadInput(run_folder.string(),
                   ": this is not a run's folder, since it has no metrics.jsonl");
  History history;
  for (LineReader lines(path); const std::optional<std::string_view> line = lines.Next();) {
    RequireShallowJson(*line);
    // The job may be writing the last line.
    const auto record = nlohmann::json::parse(*line, nullptr, /*allow_exceptions=*/false);
    if (record.contains("step") && record["step"].is_number()) AddRecord(record, history);
  }
  return history;
}

}  // namespace lockstep
