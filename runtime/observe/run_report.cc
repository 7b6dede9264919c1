#include "runtime/observe/run_report.h"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <map>
#include <numeric>

#include "absl/strings/str_format.h"
#include "nlohmann/json.hpp"
#include "runtime/checkpoint/run_folder.h"
#include "runtime/ingest/text/line_reader.h"
#include "runtime/io/json_nesting.h"
#include "runtime/observe/charts.h"
#include "runtime/observe/history.h"
#include "runtime/observe/outcome.h"
#include "runtime/observe/status_line.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

std::optional<Profile> ReadProfile(const fs::path& path) {
  if (!fs::exists(path)) return std::nullopt;
  const std::string text = ReadSmallFile(path, int64_t{1} << 28, "a profile");
  try {
    RequireShallowJson(text);
    return Json::parse(text).get<Profile>();
  } catch (const std::exception& error) {
    throw BadInput(path.string(), ": ", error.what());
  }
}

void AddKeptEpoch(const KeptEpoch& kept, Page& page) {
  page.AddHeading("Kept " + kept.Name());
  if (kept.valid.values.empty()) return page.AddParagraph("It has not been validated.");
  TextTable table = {{"validation"}, {"this model"}, {"a constant"}};
  for (const auto& [name, value] : kept.valid.values) {
    table[0].push_back(name);
    table[1].push_back(MetricCell(kept.valid.values, name));
    table[2].push_back(MetricCell(kept.constant.values, name));
  }
  if (kept.constant.values.empty()) table.pop_back();
  page.AddTable(table);
  if (kept.IsNoBetterThanConstant())
    page.AddParagraph("This model is no better than a constant, which ignores its inputs.");
}

void AddSettingsTable(const Outcome& outcome, Page& page) {
  TextTable table = {{"setting", "value"}};
  for (const auto& [key, value] : outcome.settings) table.push_back({key, value});
  page.AddHeading("Settings");
  page.AddTable(table);
}

void AddLatestFigures(const History& history, const std::optional<Profile>& profile, Page& page) {
  std::vector<std::pair<std::string, std::string>> figures;
  const auto add_last = [&](const std::string& name, const Points& points) {
    if (!points.empty()) figures.emplace_back(name, absl::StrFormat("%.4g", points.back().second));
  };
  figures.emplace_back("step", absl::StrFormat("%.0f", history.step));
  add_last("training loss",
           history.epoch_losses.empty() ? history.step_losses : history.epoch_losses);
  for (const auto& [name, points] : history.valid) add_last("validation " + name, points);
  if (profile.has_value()) figures.emplace_back("samples/s", ShortNumber(profile->samples_per_s()));
  page.AddFacts(figures);
}

void AddLearning(History history, Page& page) {
  std::vector<Html> charts = {LineChart("Loss", {"step"},
                                        {{"one step", history.step_losses},
                                         {"epoch's mean", history.epoch_losses},
                                         {"validation", history.valid["loss"]}})};
  history.valid.erase("loss");
  for (const auto& [name, points] : history.valid)
    charts.push_back(LineChart("Validation " + name, {"step"}, {{name, points}}));
  for (const auto& [name, points] : history.values)
    charts.push_back(LineChart(name, {"step"}, {{name, points}}));
  page.AddHeading("Learning");
  page.AddCharts(charts);
}

// Of many ranks, the fastest and the slowest.
Html RankChart(const Profile& profile) {
  constexpr int kAtEachEnd = 8;
  std::vector<int> ranks(profile.ranks.size());
  std::iota(ranks.begin(), ranks.end(), 0);
  const bool has_many = std::ssize(ranks) > int64_t{2} * kAtEachEnd;
  if (has_many) {
    std::ranges::sort(ranks, {}, [&](int rank) { return profile.ranks[rank].own_work(); });
    ranks.erase(ranks.begin() + kAtEachEnd, ranks.end() - kAtEachEnd);
  }
  std::vector<std::pair<std::string, StepParts>> steps;
  steps.reserve(ranks.size());
  for (const int rank : ranks)
    steps.emplace_back(absl::StrCat("rank ", rank), profile.ranks[rank].Times(profile.PerStep(1)));
  return StepChart(has_many ? "A step on the fastest and slowest ranks" : "A step on each rank",
                   steps);
}

// Of many ranks, those that hold the least and the most.
Html MemoryChart(const std::vector<double>& memory) {
  constexpr size_t kMostShown = 16;
  const auto [least, most] = std::ranges::minmax_element(memory);
  std::vector<Bar> bars;
  for (auto bytes = memory.begin(); bytes != memory.end(); ++bytes) {
    if (memory.size() <= kMostShown || bytes == least || bytes == most)
      bars.push_back({absl::StrCat("rank ", bytes - memory.begin()), {*bytes}});
  }
  return BarChart("Each rank's peak memory", {"bytes"}, bars, "B");
}

void AddSpeed(const History& history, const Profile& profile, Page& page) {
  page.AddHeading("Speed");
  std::string summary = absl::StrFormat("The last %d steps took %.3g s, on %s.", profile.steps,
                                        profile.seconds, profile.world);
  if (const std::optional<int> rank = profile.Straggler())
    absl::StrAppend(&summary, " The others wait for rank ", *rank, ".");
  if (!profile.sharding.empty())
    absl::StrAppend(&summary, " Sharded over the ranks: ", profile.sharding, ".");
  page.AddParagraph(summary);
  std::vector<Html> charts = {
      LineChart("Samples a second", {.x_name = "step", .y_from_zero = true},
                {{"recent steps", profile.speeds}, {"epoch's mean", history.epoch_speeds}}),
      RankChart(profile)};
  if (profile.ranks.size() > 1) {
    charts.push_back(BarChart("A rank's traffic in a step", {"bytes"},
                              {{"this run", {profile.PerStep(profile.bytes)}},
                               {"dense all-reduce", {profile.PerStep(profile.dense_bytes)}}},
                              "B"));
  }
  if (!profile.memory.empty()) charts.push_back(MemoryChart(profile.memory));
  page.AddCharts(charts);
}

}  // namespace

fs::path WriteRunReport(const fs::path& folder) {
  const RunPaths paths{folder};
  const History history = ReadHistory(folder);
  if (IsForeignPage(paths.report())) {
    throw BadInput(paths.report().string(),
                   ": Lockstep did not write this, and a report would replace it. Move it away");
  }
  const Outcome outcome = ReadOutcome(folder);
  const std::optional<Profile> profile = ReadProfile(paths.profile());

  const fs::path whole = fs::canonical(folder);
  Page page("Run " + whole.filename().string(), whole.string());
  if (outcome.kept.has_value()) {
    AddKeptEpoch(*outcome.kept, page);
    page.AddHeading("At the end");
  }
  AddLatestFigures(history, profile, page);
  if (history.step > 0) {
    AddLearning(history, page);
  } else {
    page.AddParagraph("No step has been logged yet.");
  }
  if (profile.has_value()) AddSpeed(history, *profile, page);
  if (!outcome.settings.empty()) AddSettingsTable(outcome, page);
  page.Write(paths.report());
  return paths.report();
}

}  // namespace lockstep
