#ifndef LOCKSTEP_LAUNCHER_SPAWN_RANK_LOGS_H_
#define LOCKSTEP_LAUNCHER_SPAWN_RANK_LOGS_H_

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <utility>

namespace lockstep {

// Appends each rank's output to a file NAME.log in one folder. A log that cannot be written is no
// reason to end a job, so no method throws.
class RankLogs {
 public:
  // If `folder` is empty, no logs are written.
  explicit RankLogs(std::filesystem::path folder) : folder_(std::move(folder)) {}
  ~RankLogs();
  RankLogs(const RankLogs&) = delete;
  RankLogs& operator=(const RankLogs&) = delete;

  // Appends output, which need not end a line, to log `name`. Text that a progress bar erased is
  // left out.
  void Write(const std::string& name, std::string_view text);
  // Appends a line of the launcher's own to log `name`, with the time.
  void Note(const std::string& name, std::string_view event);

 private:
  void Append(const std::string& name, std::string_view lines) const;

  std::filesystem::path folder_;
  std::map<std::string, std::string> unfinished_lines_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_SPAWN_RANK_LOGS_H_
