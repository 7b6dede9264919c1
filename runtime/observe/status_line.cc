#include "runtime/observe/status_line.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "runtime/world/host.h"

namespace lockstep {

int TerminalColumns() {
  if (const std::optional<int> passed_on = IntegerFromEnvironment("LOCKSTEP_TERMINAL_COLUMNS"))
    return *passed_on;
  winsize size{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0) return 0;
  return size.ws_col > 0 ? size.ws_col : 80;
}

void StatusLine::Show(double done, std::string_view status) {
  since_shown_.Lap();
  if (!has_bar()) return Note(status);
  const int width = std::clamp(columns_ - static_cast<int>(status.size()) - 4, 0, 30);
  std::string bar(static_cast<size_t>(done * width), '#');
  bar.resize(width, '.');
  std::cerr << absl::StrCat(kEraseLine,
                            absl::StrCat("[", bar, "] ", status).substr(0, columns_ - 1));
  is_shown_ = true;
}

void StatusLine::Note(std::string_view line) {
  Erase();
  std::cerr << absl::StrCat(line, "\n");
}

void StatusLine::Erase() {
  if (std::exchange(is_shown_, false)) std::cerr << kEraseLine;
}

std::string MetricText(double value) {
  const double size = std::abs(value);
  if (size != 0 && (size < 1e-3 || size >= 1e9)) return absl::StrFormat("%.4e", value);
  return absl::StrFormat("%.*f", size < 1e4 ? 4 : 0, value);
}

std::string MetricsText(const Metrics& metrics) {
  std::string text;
  for (const auto& [name, value] : metrics.values)
    absl::StrAppend(&text, " ", name, " ", MetricText(value));
  return text;
}

std::string MetricCell(const std::map<std::string, double>& values, const std::string& name) {
  return values.contains(name) && !std::isnan(values.at(name)) ? MetricText(values.at(name)) : "";
}

std::string TimeLeft(double done, double seconds) {
  const auto whole = static_cast<int64_t>(std::min(seconds * (1 - done) / done, 1e15));
  return absl::StrFormat("%d:%02d:%02d left", whole / 3600, whole / 60 % 60, whole % 60);
}

}  // namespace lockstep
