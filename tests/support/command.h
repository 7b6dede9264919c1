#ifndef LOCKSTEP_TESTS_SUPPORT_COMMAND_H_
#define LOCKSTEP_TESTS_SUPPORT_COMMAND_H_

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "nlohmann/json.hpp"
#include "tests/support/support.h"

namespace lockstep {

using Words = std::vector<std::string>;

struct Finished {
  // 128 plus the signal, if one ended it.
  int status;
  std::string out;
  std::string err;
};

Words operator+(Words first, const Words& second);

// Whether `holds` becomes true in time.
bool Eventually(const std::function<bool()>& holds, double seconds = 60);

// Status 2, and one line that has `message`.
void ExpectRefusal(const Finished& finished, const std::string& message);

// Runs real processes in a scratch folder that holds a small job: job.toml, train.svm (203 rows)
// and valid.svm (10 rows).
class CommandTest : public testing::Test {
 protected:
  CommandTest();

  static std::string Binary() { return std::filesystem::absolute("launcher/lockstep"); }

  // `variables` are "NAME=value". Output goes to the files "out" and "err".
  pid_t Start(const Words& command, const Words& variables = {}) const;
  Finished Wait(pid_t process) const;
  Finished Lockstep(Words arguments, const Words& variables = {}) const;
  // Standard output. It throws unless the status is 0.
  std::string Succeed(const Words& arguments) const;
  // `lockstep train job.toml -n RANKS --set ...`, and the same with --fresh.
  Words ResumeWith(int ranks, const Words& assignments = {}) const;
  Words TrainWith(int ranks, const Words& assignments = {}) const;

  // Makes job.toml a job of 12 epochs, at 10 steps each, whose validation loss falls and then
  // rises.
  void UseOverfittingJob() const;

  // The living processes that Start began, and their descendants.
  std::vector<pid_t> Processes() const;
  // The process of each rank's program, by rank. The rank monitors are left out.
  std::map<int, pid_t> RankProcesses() const;
  bool AllProcessesEnd() const {
    return Eventually([&] { return Processes().empty(); }, 10);
  }
  bool Exists(const std::string& path) const {
    return std::filesystem::exists(folder_.path() / path);
  }

  std::vector<nlohmann::json> Records(const std::string& event,
                                      const std::string& output = "run") const;
  // All of a saved model's weights as one vector.
  Tensor Weights(const std::string& output = "run") const;

  // Checks the predictions of a model in tests/fixtures on its own rows.
  void ExpectGoldenPredictions(const std::string& name, const std::string& file = "rows") const;

  ScratchFolder folder_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_TESTS_SUPPORT_COMMAND_H_
