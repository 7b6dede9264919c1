#ifndef LOCKSTEP_TESTS_INTEGRATION_COMMAND_H_
#define LOCKSTEP_TESTS_INTEGRATION_COMMAND_H_

#include <sys/types.h>

#include <filesystem>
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
  // `lockstep train job.toml -n RANKS --set ...`
  Words TrainWith(int ranks, const Words& assignments = {}) const;

  std::vector<nlohmann::json> Records(const std::string& event,
                                      const std::string& output = "run") const;
  // All of a saved model's weights as one vector.
  Tensor Weights(const std::string& output = "run") const;

  ScratchFolder folder_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_TESTS_INTEGRATION_COMMAND_H_
