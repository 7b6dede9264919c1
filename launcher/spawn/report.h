#ifndef LOCKSTEP_LAUNCHER_SPAWN_REPORT_H_
#define LOCKSTEP_LAUNCHER_SPAWN_REPORT_H_

#include <optional>
#include <string>
#include <string_view>

namespace lockstep {

// A message from a rank monitor to the launcher. It travels as one line of the monitor's standard
// error, which mpirun carries from any host. The rank's own standard error is wrapped in Reports.
struct Report {
  enum class Kind : char {
    kAlive = 'a',   // A heartbeat. The text is the host's name.
    kOutput = 'o',  // The text is a piece of the rank's standard error.
    kStatus = 's'   // The text is a status from waitpid: ended, stopped or continued.
  };

  int rank;
  Kind kind = Kind::kAlive;
  std::string text;

  std::string ToLine() const;
  // Parses a line that ToLine wrote. Returns nullopt for any other line, such as mpirun's own.
  static std::optional<Report> FromLine(std::string_view line);
};

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_SPAWN_REPORT_H_
