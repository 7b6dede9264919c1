#ifndef LOCKSTEP_LAUNCHER_SPAWN_RANK_LOGS_H_
#define LOCKSTEP_LAUNCHER_SPAWN_RANK_LOGS_H_

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <utility>

namespace lockstep {

// Appends to NAME.log in a folder. A log that cannot be written is no reason to end a job, so
// nothing here throws.
class RankLogs {
 public:
  // An empty `folder` keeps nothing.
  explicit RankLogs(std::filesystem::path folder) : folder_(std::move(folder)) {}
  ~RankLogs();
  RankLogs(const RankLogs&) = delete;
  RankLogs& operator=(const RankLogs&) = delete;

  // Any piece of output. What a progress bar has erased is left out.
  void Write(const std::string& name, std::string_view text);
  // A line of the launcher's own, with the time.
  void Note(const std::string& name, std::string_view event);

 private:
  void Append(const std::string& name, std::string_view lines) const;

  std::filesystem::path folder_;
  std::map<std::string, std::string> unfinished_lines_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_SPAWN_RANK_LOGS_H_
