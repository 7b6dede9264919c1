#include "runtime/observe/comparison.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "runtime/checkpoint/run_folder.h"
#include "runtime/observe/history.h"
#include "runtime/observe/outcome.h"
#include "runtime/observe/status_line.h"

namespace lockstep {
namespace {

struct ComparedRun {
  std::string name;
  History history;
  Outcome outcome;

  // The kept epoch's metrics, or the latest of a run that names no such epoch.
  std::map<std::string, double> Results() const {
    if (outcome.kept.has_value()) return outcome.kept->valid.values;
    std::map<std::string, double> latest;
    for (const auto& [metric, points] : history.valid) latest[metric] = points.back().second;
    return latest;
  }
};

TextTable ResultsOfRuns(const std::vector<ComparedRun>& runs) {
  std::set<std::string> metrics;
  for (const ComparedRun& run : runs) {
    for (const auto& [metric, value] : run.Results()) metrics.insert(metric);
  }
  TextTable table = {{"run"}};
  table[0].insert(table[0].end(), metrics.begin(), metrics.end());
  table[0].insert(table[0].end(), {"a constant's loss", "kept"});
  for (const ComparedRun& run : runs) {
    std::vector<std::string>& row = table.emplace_back(1, run.name);
    const std::map<std::string, double> results = run.Results();
    for (const std::string& metric : metrics) row.push_back(MetricCell(results, metric));
    const std::optional<KeptEpoch>& kept = run.outcome.kept;
    if (!kept.has_value()) {
      row.insert(row.end(), {"", "not recorded; these are its latest metrics"});
      continue;
    }
    row.push_back(MetricCell(kept->constant.values, "loss"));
    row.push_back(kept->Name() +
                  (kept->IsNoBetterThanConstant() ? "; no better than a constant" : ""));
  }
  return table;
}

// Only runs that have recorded their settings are compared.
void AddDifferentSettings(const std::vector<ComparedRun>& runs, Page& page) {
  TextTable table = {{"setting"}};
  std::map<std::string, std::vector<std::string>> values;
  for (const ComparedRun& run : runs) {
    if (run.outcome.settings.empty()) continue;
    table[0].push_back(run.name);
    for (const auto& [key, value] : run.outcome.settings) {
      values[key].resize(table[0].size() - 1, "not set");
      values[key].back() = value;
    }
  }
  for (auto& [key, row] : values) {
    row.resize(table[0].size() - 1, "not set");
    if (std::ranges::count(row, row[0]) == std::ssize(row)) continue;
    row.insert(row.begin(), key);
    table.push_back(row);
  }
  page.AddHeading("Settings that differ");
  table.size() > 1 ? page.AddTable(table) : page.AddParagraph("No recorded setting differs.");
}

// Batch sizes may differ, so curves are drawn by epoch if all of their points end one.
template <typename CurveOf>
Html CurvesOfRuns(const std::string& title, const std::vector<ComparedRun>& runs,
                  const CurveOf& curve_of) {
  std::vector<Series> series;
  bool by_epoch = true;
  for (const ComparedRun& run : runs) {
    series.push_back({run.name, curve_of(run.history)});
    for (const auto& [step, value] : series.back().points)
      by_epoch = by_epoch && run.history.epoch_at.contains(step);
  }
  for (size_t i = 0; by_epoch && i < runs.size(); ++i) {
    for (auto& [x, value] : series[i].points) x = runs[i].history.epoch_at.at(x);
  }
  return LineChart(title, {by_epoch ? "epoch" : "step"}, series);
}

std::vector<Html> ChartsOfRuns(const std::vector<ComparedRun>& runs) {
  std::vector<Html> charts = {CurvesOfRuns("Training loss", runs, [](const History& history) {
    return history.epoch_losses.empty() ? history.step_losses : history.epoch_losses;
  })};
  std::set<std::string> metrics;
  for (const ComparedRun& run : runs) {
    for (const auto& [metric, points] : run.history.valid) metrics.insert(metric);
  }
  for (const std::string& metric : metrics) {
    charts.push_back(CurvesOfRuns("Validation " + metric, runs, [&](const History& history) {
      return history.valid.contains(metric) ? history.valid.at(metric) : Points();
    }));
  }
  return charts;
}

}  // namespace

void WriteComparison(const std::vector<std::filesystem::path>& run_folders,
                     const std::filesystem::path& path) {
  std::vector<ComparedRun> runs;
  std::set<std::string> validation_data;
  for (const std::filesystem::path& folder : run_folders) {
    runs.push_back({folder.string(), ReadHistory(folder), ReadOutcome(folder)});
    const auto& settings = runs.back().outcome.settings;
    if (settings.contains(kValidationDataSetting))
      validation_data.insert(settings.at(kValidationDataSetting));
  }
  if (IsForeignPage(path)) {
    throw BadInput(path.string(),
                   ": Lockstep did not write this, and the comparison would replace it. Name "
                   "another file with --output");
  }

  Page page(absl::StrCat(runs.size(), runs.size() == 1 ? " run" : " runs"),
            "The validation metrics of the epoch that each run kept.");
  page.AddTable(ResultsOfRuns(runs));
  if (validation_data.size() > 1)
    page.AddParagraph("The runs' validation samples differ, in their rows or in their encoding.");
  AddDifferentSettings(runs, page);
  page.AddHeading("Learning");
  page.AddCharts(ChartsOfRuns(runs));
  page.Write(path);
}

}  // namespace lockstep
