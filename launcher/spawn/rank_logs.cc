#include "launcher/spawn/rank_logs.h"

#include <chrono>
#include <format>
#include <fstream>

#include "runtime/observe/status_line.h"

namespace lockstep {

RankLogs::~RankLogs() {
  for (const auto& [name, line] : unfinished_lines_) {
    if (!line.empty()) Append(name, line + "\n");
  }
}

void RankLogs::Write(const std::string& name, std::string_view text) {
  constexpr size_t kLongestLine = 1 << 16;
  std::string& line = unfinished_lines_[name];
  std::string finished;
  for (const char c : text) {
    line += c;
    if (line.ends_with(kEraseLine)) line.clear();
    if (c == '\n' || line.size() == kLongestLine) finished += std::exchange(line, "");
  }
  if (!finished.empty()) Append(name, finished);
}

void RankLogs::Note(const std::string& name, std::string_view event) {
  const auto now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  Write(name, std::format("{}== {:%F %T} UTC: {}\n", unfinished_lines_[name].empty() ? "" : "\n",
                          now, event));
}

// The file is opened for each write, since a job may have more ranks than a process has
// descriptors.
void RankLogs::Append(const std::string& name, std::string_view lines) const {
  if (folder_.empty()) return;
  std::error_code ignored;
  std::filesystem::create_directories(folder_, ignored);
  std::ofstream(folder_ / (name + ".log"), std::ios::app) << lines;
}

}  // namespace lockstep
