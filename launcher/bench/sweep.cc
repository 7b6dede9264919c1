#include "launcher/bench/sweep.h"

#include <algorithm>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "runtime/ingest/text/line_reader.h"

namespace lockstep {

std::vector<int> RankCounts(const std::optional<std::string>& list, int most) {
  std::vector<int> counts;
  if (!list.has_value()) {
    for (int count = 1; count < most; count *= 2) counts.push_back(count);
    counts.push_back(most);
    return counts;
  }
  for (const std::string_view item : absl::StrSplit(*list, ',')) {
    int count = 0;
    if (!absl::SimpleAtoi(item, &count) || count < 1)
      throw BadInput("--ranks: ", Quoted(item),
                     " is not a number of ranks; give a list such as 1,2,4");
    if (std::ranges::count(counts, count) > 0)
      throw BadInput("--ranks: ", count, " is listed twice");
    counts.push_back(count);
  }
  std::ranges::sort(counts);
  return counts;
}

std::filesystem::path ScalingFolder(const std::filesystem::path& asked,
                                    const std::filesystem::path& job_output) {
  const auto whole = [](const std::filesystem::path& path) {
    return (std::filesystem::weakly_canonical(std::filesystem::absolute(path)) / "").parent_path();
  };
  std::filesystem::path taken = whole(job_output);
  if (asked.empty()) return taken += "-scaling";
  if (*whole(asked).lexically_relative(taken).begin() != "..")
    throw BadInput("--output ", asked.string(),
                   " is in the job's own train.output; choose another folder");
  return asked;
}

void CompareWithOneRank(const ScalingPoint& one, bool weak, ScalingPoint& point) {
  point.efficiency = point.samples_per_s / (point.ranks * one.samples_per_s);
  const StepParts perfect = one.parts.Times(point.ranks == 1 ? 0 : weak ? 1 : 1.0 / point.ranks);
  point.bottleneck = std::ranges::max(kStepParts, {}, [&](const auto& named) {
                       return point.parts.*named.second - perfect.*named.second;
                     }).first;
}

std::vector<MeasuredPoint> Summarize(std::vector<Measurement> repeats, bool weak) {
  std::ranges::sort(repeats, {}, [](const Measurement& one) {
    return std::pair(one.ranks(), one.profile.samples_per_s());
  });
  std::vector<MeasuredPoint> points;
  for (auto next = repeats.begin(); next != repeats.end();) {
    const auto alike = std::ranges::equal_range(repeats, next->ranks(), {}, &Measurement::ranks);
    next = alike.end();
    MeasuredPoint& point = points.emplace_back();
    point.median = alike[(std::ssize(alike) - 1) / 2];
    const Profile& profile = point.median.profile;
    point.ranks = point.median.ranks();
    point.samples_per_s = profile.samples_per_s();
    point.parts = profile.FastestStep();
    point.bytes = profile.PerStep(profile.bytes);
    point.spread = (alike.back().profile.samples_per_s() - alike.front().profile.samples_per_s()) /
                   point.samples_per_s;
    CompareWithOneRank(points.front(), weak, point);
  }
  return points;
}

}  // namespace lockstep
