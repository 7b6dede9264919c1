#include "runtime/ingest/schema/fit_quantity.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>

namespace lockstep {
namespace {

constexpr double kHour = 3600;
constexpr double kDay = 24 * kHour;

// Quantiles, or every number if there are few. A number that fills many rows takes only one knot.
std::vector<double> KnotsOf(Bins bins) {
  constexpr int64_t kMostKnots = 64;
  constexpr double kRowsForAKnot = 16;
  const int64_t rows = CountIn(bins);
  const int64_t count = std::clamp<int64_t>(
      std::llround(std::sqrt(static_cast<double>(rows) / kRowsForAKnot)), 3, kMostKnots);
  std::vector<double> knots;
  for (Bin& bin : bins) bin.count = std::min(bin.count, rows / count + 1);
  const bool takes_all = std::ssize(bins) <= count;
  const auto total = static_cast<double>(CountIn(bins));
  double before = 0;
  for (const Bin& bin : bins) {
    // The outer knots stand a little inside the extremes, which may be far from all other numbers.
    const auto knots_up_to = [&](double rank) {
      return std::floor(rank / total * (static_cast<double>(count) - 0.8) + 0.9);
    };
    const double after = before + static_cast<double>(bin.count);
    if (takes_all || knots_up_to(after) > knots_up_to(before)) knots.push_back(bin.least);
    before = after;
  }
  return knots;
}

}  // namespace

std::optional<Quantity> FitQuantity(const Bins& bins, NumberViews views, bool extrapolates) {
  if (views == NumberViews::kRaw) {
    constexpr double kLargest = std::numeric_limits<float>::max();
    Quantity raw{.deviation = 1, .floor = -kLargest, .ceiling = kLargest};
    if (!bins.empty())
      std::tie(raw.least, raw.most) = std::pair(bins.front().least, bins.back().most);
    return raw;
  }
  if (bins.empty() || bins.front().least == bins.back().most) return std::nullopt;
  Quantity quantity{.least = bins.front().least, .most = bins.back().most};
  const double low = QuantileOf(bins, 0.01);
  const double high = QuantileOf(bins, 0.99);
  const bool is_open = high > low && extrapolates;
  quantity.floor = high > low ? low - (high - low) : quantity.least;
  quantity.ceiling = high > low ? high + (high - low) : quantity.most;
  const double least = std::max(quantity.least, quantity.floor);
  const double most = std::min(quantity.most, quantity.ceiling);
  if (!is_open) std::tie(quantity.floor, quantity.ceiling) = std::pair(least, most);
  if (views != NumberViews::kBucketed) {
    // In a column that is nearly always 0, the other numbers would be dozens of deviations away.
    constexpr double kMostDeviations = 6;
    const Moments moments = MomentsOf(bins, least, most);
    quantity.mean = moments.mean;
    quantity.deviation = std::max(
        moments.deviation, std::max(most - moments.mean, moments.mean - least) / kMostDeviations);
  }
  if (views == NumberViews::kBucketed || (views == NumberViews::kAuto && bins.size() > 2))
    quantity.knots = KnotsOf(bins);
  return quantity;
}

std::vector<CalendarPart> CalendarOf(const Bins& times) {
  if (times.empty()) return {};
  std::vector<CalendarPart> parts;
  const auto add = [&](CalendarPart part, double shortest_span) {
    const auto differs = [&](const Bin& bin) {
      const int first = PartOfTime(times.front().least, part);
      return PartOfTime(bin.least, part) != first || PartOfTime(bin.most, part) != first;
    };
    if (times.back().most - times.front().least >= shortest_span &&
        std::ranges::any_of(times, differs))
      parts.push_back(part);
  };
  add(CalendarPart::kHour, kHour);
  add(CalendarPart::kWeekday, 6 * kDay);
  add(CalendarPart::kDay, 58 * kDay);
  add(CalendarPart::kMonth, 330 * kDay);
  return parts;
}

bool LookLikeCounts(const Bins& numbers) {
  if (numbers.empty()) return false;
  const double least = QuantileOf(numbers, 0.01);
  return 5 * (QuantileOf(numbers, 0.5) - least) < QuantileOf(numbers, 0.99) - least;
}

}  // namespace lockstep
