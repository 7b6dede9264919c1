#include <csignal>

#include "tests/recovery/recovery.h"

namespace lockstep {
namespace {

class BestEpochRecoveryTest : public RecoveryTest {
 protected:
  BestEpochRecoveryTest() { UseOverfittingJob(); }

  int Epoch(const std::string& output = "run") const {
    return nlohmann::json::parse(folder_.Read(output + "/model/model.json")).at("epoch");
  }
  void ExpectTheWholeRun() const {
    EXPECT_EQ(ModelBytes(), ModelBytes("whole"));
    EXPECT_EQ(Epoch(), Epoch("whole"));
    EXPECT_EQ(History(), History("whole"));
  }
};

TEST_F(BestEpochRecoveryTest, StopsAroundTheBestEpochChangeNothing) {
  const Words job = {"train.patience=3", "train.keep_checkpoints=1"};
  Succeed(ResumeWith(2, job + Words{"train.output=whole"}));
  const int best = 10 * Epoch("whole");
  ASSERT_EQ(Records("epoch", "whole").size(), Epoch("whole") + 3);
  for (const int stop : {best - 1, best, best + 1, best + 10, best + 30, 1000, 1000})
    Succeed(ResumeWith(2, job + Words{absl::StrCat("train.max_steps=", stop)}));
  ExpectTheWholeRun();

  // More patience trains on, on any number of ranks, and the best stays.
  Succeed(ResumeWith(3, {"train.patience=5"}));
  EXPECT_EQ(Records("epoch").size(), Epoch("whole") + 5);
  EXPECT_EQ(ModelBytes(), ModelBytes("whole"));
}

TEST_F(BestEpochRecoveryTest, AKillOrASignalLosesNoBestEpoch) {
  Succeed(ResumeWith(1, {"train.output=whole"}));
  for (const int signal : {SIGKILL, SIGTERM}) {
    const pid_t job = StartEndless({}, ResumeWith(1, {"train.keep_checkpoints=1"}));
    ASSERT_TRUE(Eventually([&] {
      const Words steps = Checkpoints();
      return !steps.empty() && std::stoi(steps[0].substr(5)) > 120;
    }));
    kill(job, signal);
    EXPECT_EQ(Wait(job).status, signal == SIGKILL ? 128 + SIGKILL : 75);
    EXPECT_FALSE(Exists("run/model"));
    Succeed(ResumeWith(2));
    EXPECT_EQ(ModelBytes(), ModelBytes("whole"));
    EXPECT_EQ(Epoch(), Epoch("whole"));
  }
}

TEST_F(BestEpochRecoveryTest, DamageToTheBestInOneCheckpointSparesTheOthers) {
  Succeed(ResumeWith(1, {"train.output=whole"}));
  Succeed(ResumeWith(1, {"train.checkpoint_every=10"}));
  folder_.Write("run/checkpoints/step-120/best-model.safetensors", "x");
  EXPECT_THAT(Lockstep(ResumeWith(1)).err, HasSubstr("resuming from step 110"));
  ExpectTheWholeRun();
}

}  // namespace
}  // namespace lockstep
