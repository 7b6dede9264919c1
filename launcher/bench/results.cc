#include "launcher/bench/results.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "nlohmann/json.hpp"
#include "runtime/io/output_file.h"
#include "runtime/observe/charts.h"

namespace lockstep {
namespace {

using Json = nlohmann::ordered_json;

Json JsonOf(const ScalingPoint& point) {
  return {{"ranks", point.ranks},           {"samples_per_s", point.samples_per_s},
          {"efficiency", point.efficiency}, {"parts", point.parts},
          {"bytes", point.bytes},           {"bottleneck", point.bottleneck}};
}

Json JsonOf(const MeasuredPoint& point) {
  const Profile& profile = point.median.profile;
  Json json = JsonOf(static_cast<const ScalingPoint&>(point));
  json.update({{"spread", point.spread},
               {"step_seconds", profile.PerStep(profile.seconds)},
               {"dense_bytes", profile.PerStep(profile.dense_bytes)},
               {"cores", point.median.cores},
               {"world", profile.world},
               {"memory", profile.memory},
               {"sharding", profile.sharding}});
  if (const std::optional<int> rank = profile.Straggler()) json["slowest_rank"] = *rank;
  return json;
}

std::vector<std::string> Heading() {
  std::vector<std::string> names = {"ranks", "samples/s", "efficiency"};
  for (const auto& [name, part] : kStepParts) names.emplace_back(name);
  names.emplace_back("bottleneck");
  return names;
}

std::vector<std::string> RowOf(const ScalingPoint& point) {
  std::vector<std::string> cells = {absl::StrCat(point.ranks),
                                    absl::StrFormat("%.0f", point.samples_per_s),
                                    absl::StrFormat("%.3f", point.efficiency)};
  for (const auto& [name, part] : kStepParts)
    cells.push_back(absl::StrFormat("%.2f", 1e3 * (point.parts.*part)));
  cells.push_back(point.bottleneck);
  return cells;
}

// The last column is on the left, and the others on the right.
std::string Aligned(const TextTable& table) {
  std::vector<std::string> lines(table.size());
  for (size_t column = 0; column + 1 < table[0].size(); ++column) {
    size_t width = 0;
    for (const auto& row : table) width = std::max(width, row[column].size());
    for (size_t i = 0; i < table.size(); ++i)
      absl::StrAppendFormat(&lines[i], "%*s  ", width, table[i][column]);
  }
  for (size_t i = 0; i < table.size(); ++i) lines[i] += table[i].back();
  return absl::StrJoin(lines, "\n");
}

template <typename Point>
Points Along(const std::vector<Point>& points, double ScalingPoint::* figure) {
  Points along;
  for (const ScalingPoint& point : points) along.emplace_back(point.ranks, point.*figure);
  return along;
}

template <typename Point>
Html PartsChart(const std::string& title, const std::vector<Point>& points) {
  std::vector<std::pair<std::string, StepParts>> steps;
  steps.reserve(points.size());
  for (const ScalingPoint& point : points)
    steps.emplace_back(absl::StrCat(point.ranks, point.ranks == 1 ? " rank" : " ranks"),
                       point.parts);
  return StepChart(title, steps);
}

}  // namespace

ScalingResults::ScalingResults(std::filesystem::path job_file, const Job& job,
                               const ScalingOptions& options, std::vector<Measurement> repeats)
    : job_file_(std::move(job_file)),
      options_(options),
      measured_(Summarize(std::move(repeats), options.weak)) {
  // Ranks that take turns on a processor say little about ranks that do not.
  const MeasuredPoint* many = nullptr;
  for (const MeasuredPoint& point : measured_) {
    const bool shares = point.median.shares_core || point.median.shares_gpu;
    if (point.ranks > 1 && (many == nullptr || !shares)) many = &point;
  }
  if (many == nullptr) return;
  link_ = many->median.link;
  if (options.gigabits.has_value()) link_.bytes_per_s = *options.gigabits * 1e9 / 8;
  if (options.microseconds.has_value()) link_.latency = *options.microseconds / 1e6;
  projected_ = Project(measured_.front(), *many,
                       {options.weak, job.training.exchange.sparse_algorithm, link_});
}

std::vector<std::string> ScalingResults::Warnings() const {
  std::vector<std::string> warnings;
  for (const MeasuredPoint& point : measured_) {
    if (!point.median.shares_core && !point.median.shares_gpu) continue;
    warnings.push_back(
        absl::StrCat("warning: with ", point.median.profile.world, ", ",
                     point.median.shares_gpu ? "ranks share a GPU" : "threads share a core",
                     ", so that figure understates how the job scales"));
  }
  return warnings;
}

std::string ScalingResults::Method() const {
  const Profile& last = measured_.back().median.profile;
  return absl::StrFormat(
      "%s scaling up to %s%s. The median of %d x %g s; a step's parts are in ms.",
      options_.weak ? "Weak" : "Strong", last.world,
      last.sharding.empty() ? "" : absl::StrCat(" (sharded: ", last.sharding, ")"),
      options_.repeats, options_.seconds);
}

std::string ScalingResults::ProjectionNote() const {
  if (projected_.empty())
    return "A projection needs a measurement on 2 ranks or more, with a sample for each.";
  const auto source = [](std::optional<double> given) {
    return given.has_value() ? "as given" : "as measured";
  };
  return absl::StrFormat(
      "Projection, not measured: for %.4g Gbit/s a rank (%s) and %.3g us a message (%s).",
      link_.bytes_per_s * 8 / 1e9, source(options_.gigabits), link_.latency * 1e6,
      source(options_.microseconds));
}

TextTable ScalingResults::MeasuredTable() const {
  constexpr int kSpreadColumn = 2;
  TextTable table = {Heading()};
  table[0].insert(table[0].begin() + kSpreadColumn, "spread");
  table[0].insert(table[0].end() - 1, "MB a rank");
  for (const MeasuredPoint& point : measured_) {
    std::vector<std::string>& row = table.emplace_back(RowOf(point));
    row.insert(row.begin() + kSpreadColumn, absl::StrFormat("%.0f%%", 100 * point.spread));
    const std::vector<double>& memory = point.median.profile.memory;
    row.insert(row.end() - 1,
               absl::StrFormat("%.0f", memory.empty() ? 0 : std::ranges::max(memory) / 1e6));
    if (const std::optional<int> rank = point.median.profile.Straggler())
      absl::StrAppend(&row.back(), "; rank ", *rank, " is slowest");
  }
  return table;
}

TextTable ScalingResults::ProjectedTable() const {
  TextTable table = {Heading()};
  table[0][1] = "projected samples/s";
  for (const ScalingPoint& point : projected_) table.push_back(RowOf(point));
  return table;
}

std::string ScalingResults::AsText() const {
  return absl::StrCat(Method(), "\n", Aligned(MeasuredTable()), "\n\n", ProjectionNote(),
                      projected_.empty() ? "" : "\n" + Aligned(ProjectedTable()));
}

std::string ScalingResults::AsJsonLines(const std::vector<int>& counts) const {
  std::vector<std::string> lines;
  for (const MeasuredPoint& point : measured_) {
    if (std::ranges::count(counts, point.ranks) > 0) lines.push_back(JsonOf(point).dump());
  }
  return absl::StrJoin(lines, "\n");
}

Page ScalingResults::AsPage() const {
  Page page("Scaling of " + job_file_.filename().string(), Method());
  for (const std::string& warning : Warnings()) page.AddParagraph(warning);
  const MeasuredPoint& last = measured_.back();
  page.AddFacts({{"ranks", absl::StrCat(last.ranks)},
                 {"samples/s", ShortNumber(last.samples_per_s)},
                 {"efficiency", absl::StrFormat("%.2f", last.efficiency)},
                 {"bottleneck", last.bottleneck}});

  const Axes axes{.x_name = "ranks", .x_doubles = true, .y_from_zero = true};
  const Points speeds = Along(measured_, &ScalingPoint::samples_per_s);
  const Series efficiency{"measured", Along(measured_, &ScalingPoint::efficiency)};
  Points perfect = speeds;
  for (auto& [ranks, speed] : perfect) speed = ranks * speeds.front().second;
  page.AddHeading("Measured");
  page.AddTable(MeasuredTable());
  page.AddCharts({LineChart("Samples a second", axes,
                            {{"measured", speeds}, {"perfect", perfect, /*dashed=*/true}}),
                  LineChart("Efficiency", axes, {efficiency}), PartsChart("A step", measured_)});

  page.AddHeading("Projection");
  page.AddParagraph(ProjectionNote());
  if (projected_.empty()) return page;
  const auto projection = [&](double ScalingPoint::* figure) {
    return Series{"projection", Along(projected_, figure), /*dashed=*/true};
  };
  page.AddCharts(
      {LineChart("Projected samples a second", axes,
                 {{"measured", speeds}, projection(&ScalingPoint::samples_per_s)}),
       LineChart("Projected efficiency", axes, {efficiency, projection(&ScalingPoint::efficiency)}),
       PartsChart("A projected step", projected_)});
  page.AddTable(ProjectedTable());
  return page;
}

std::filesystem::path ScalingResults::Write() const {
  Json json = {{"weak", options_.weak}, {"warnings", Warnings()}};
  for (const MeasuredPoint& point : measured_) json["measured"].push_back(JsonOf(point));
  if (!projected_.empty()) {
    json["projection"] = {{"gigabits", link_.bytes_per_s * 8 / 1e9},
                          {"microseconds", link_.latency * 1e6}};
    for (const ScalingPoint& point : projected_)
      json["projection"]["points"].push_back(JsonOf(point));
  }
  WriteFile(options_.output / "scaling.json", json.dump(2) + "\n");
  AsPage().Write(options_.output / "scaling.html");
  return options_.output / "scaling.html";
}

}  // namespace lockstep
