#ifndef LOCKSTEP_LAUNCHER_SPAWN_REPORT_H_
#define LOCKSTEP_LAUNCHER_SPAWN_REPORT_H_

#include <optional>
#include <string>
#include <string_view>

namespace lockstep {

// What a keeper tells the launcher. It is one line of the keeper's standard error, which mpirun
// carries from any host. All that the rank itself writes there is wrapped in one.
struct Report {
  enum class Kind : char {
    kAlive = 'a',   // The text is the host's name.
    kOutput = 'o',  // The text is a piece of the rank's standard error.
    kStatus = 's'   // The text is a status from waitpid: ended, stopped or continued.
  };

  int rank;
  Kind kind = Kind::kAlive;
  std::string text;

  std::string ToLine() const;
  // Empty for a line of mpirun's own.
  static std::optional<Report> FromLine(std::string_view line);
};

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_SPAWN_REPORT_H_
