#ifndef LOCKSTEP_RUNTIME_OBSERVE_CHARTS_H_
#define LOCKSTEP_RUNTIME_OBSERVE_CHARTS_H_

#include <string>
#include <utility>
#include <vector>

#include "runtime/observe/page.h"
#include "runtime/observe/profile.h"

namespace lockstep {

using Points = std::vector<std::pair<double, double>>;

// Replaces neighbours with their means until there are at most `most`.
void Thin(Points& points, size_t most);

struct Series {
  std::string name;
  // The series' points. Those that are not finite are not drawn.
  Points points;
  bool dashed = false;
};

struct Axes {
  std::string x_name;
  // Whether x doubles from tick to tick.
  bool x_doubles = false;
  bool y_from_zero = false;
};

Html LineChart(const std::string& title, const Axes& axes, std::vector<Series> series);

struct Bar {
  std::string name;
  std::vector<double> parts;
};

// Draws a bar chart in which each bar ends with its total, followed by `unit`.
Html BarChart(const std::string& title, const std::vector<std::string>& part_names,
              const std::vector<Bar>& bars, const std::string& unit);

// A bar for each named step.
Html StepChart(const std::string& title,
               const std::vector<std::pair<std::string, StepParts>>& steps);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_OBSERVE_CHARTS_H_
