#ifndef LOCKSTEP_TESTS_RECOVERY_RECOVERY_H_
#define LOCKSTEP_TESTS_RECOVERY_RECOVERY_H_

#include "tests/support/command.h"

namespace lockstep {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class RecoveryTest : public CommandTest {
 protected:
  ~RecoveryTest() override;

  static std::string Hosts() { return std::filesystem::absolute("tests/support/hosts"); }
  bool CanMakeHosts() const { return Wait(Start({Hosts(), "run", "true"})).status == 0; }

  // Makes job.toml train a classifier with dropout, at 11 steps to an epoch like the other.
  void UseTextJob() const;
  // See faulty/faulty_job.cc.
  static std::string FaultyJob() {
    return std::filesystem::absolute("tests/recovery/faulty/faulty_job");
  }
  Finished RunFaulty(int ranks, const Words& fault, const Words& options = {},
                     const Words& variables = {}) const;
  // A job that would go on for days, once it has written a checkpoint.
  pid_t StartEndless(const Words& prefix, const Words& arguments) const;

  // Sends `signal` to the processes that this test started, and to no others.
  void SignalEveryProcess(int signal) const;
  // Returns the step that the job says it saved, which must be on the disk.
  std::string ExpectStoppedAndSaved(const Finished& stopped) const;

  std::string ModelBytes(const std::string& output = "run") const {
    return folder_.Read(output + "/model/model.safetensors");
  }
  // All of metrics.jsonl but the times.
  std::vector<nlohmann::json> History(const std::string& output = "run") const;
  Words Checkpoints(const std::string& output = "run") const;
};

}  // namespace lockstep

#endif  // LOCKSTEP_TESTS_RECOVERY_RECOVERY_H_
