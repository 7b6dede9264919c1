#include <csignal>
#include <fstream>

#include "tests/support/command.h"

namespace lockstep {
namespace {

class OwnLoopTest : public CommandTest {
 protected:
  static Words On(int ranks) {
    return {"run", "-n", absl::StrCat(ranks), "--", std::filesystem::absolute("examples/own_loop")};
  }
  double LossOn(int ranks) const { return nlohmann::json::parse(Succeed(On(ranks)))["loss"]; }
  Tensor SavedWeights() const { return Weights("runs/towers"); }
  void RemoveRun() const { std::filesystem::remove_all(folder_.path() / "runs"); }
};

// Each epoch ends in a batch of 2 rows, of which the third rank has none.
TEST_F(OwnLoopTest, LearnsStopsEarlyAndGivesTheSameWeightsOnOneAndThreeRanks) {
  const double loss = LossOn(1);
  const Tensor alone = SavedWeights();
  const std::vector<nlohmann::json> validations = Records("validation", "runs/towers");
  EXPECT_LT(loss, validations.front()["valid"]["loss"].get<double>() - 1);
  EXPECT_GT(validations.size(), 5);
  EXPECT_LT(validations.size(), 200);
  if (TestDevice() == Device::kCuda) {
    EXPECT_EQ(Records("step", "runs/towers").back()["gpu"]["replayed"], true);
  }

  EXPECT_EQ(LossOn(1), loss);
  EXPECT_EQ(Records("validation", "runs/towers").size(), validations.size())
      << "a rerun trained on";
  EXPECT_TRUE(SameBits(SavedWeights(), alone));

  RemoveRun();
  EXPECT_NEAR(LossOn(3), loss, 1e-4);
  EXPECT_LT(LargestDifference(SavedWeights(), alone), 1e-5);
}

TEST_F(OwnLoopTest, ResumesToTheSameBitsAfterAKillAndAfterASignal) {
  const double loss = LossOn(3);
  const Tensor unbroken = SavedWeights();
  const size_t validations = Records("validation", "runs/towers").size();
  for (const int signal : {SIGKILL, SIGTERM}) {
    SCOPED_TRACE(signal);
    // The job is short, and on a busy machine it may end before the signal comes.
    int status = 0;
    for (int tries = 0; status == 0 && tries < 10; ++tries) {
      RemoveRun();
      const pid_t job = Start(Words{Binary()} + On(3));
      std::map<int, pid_t> ranks;
      ASSERT_TRUE(Eventually([&] {
        return (ranks = RankProcesses()).size() == 3 || Exists("runs/towers/report.html");
      }));
      ASSERT_TRUE(Eventually([&] {
        return Exists("runs/towers/checkpoints/step-50") || Exists("runs/towers/report.html");
      }));
      if (RankProcesses().contains(1)) kill(ranks.at(1), signal);
      status = Wait(job).status;
    }
    ASSERT_EQ(status, signal == SIGKILL ? 1 : 75);
    EXPECT_EQ(LossOn(3), loss);
    EXPECT_TRUE(SameBits(SavedWeights(), unbroken));
    EXPECT_EQ(Records("validation", "runs/towers").size(), validations);
  }
}

}  // namespace
}  // namespace lockstep
