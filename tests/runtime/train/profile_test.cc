#include "runtime/observe/profile.h"

#include <unistd.h>

#include <set>

#include "nlohmann/json.hpp"
#include "ops/device/stream.h"
#include "tests/support/support.h"

namespace lockstep {
namespace {

using Json = nlohmann::ordered_json;

class ProfileTest : public testing::Test {
 protected:
  // The last rank dawdles in each forward pass.
  void Run(int64_t steps, int64_t trace_steps, int microseconds) const {
    const Module model({.device = TestDevice()});
    const Linear layer(model, 3, 1);
    const auto losses = [&](const Batch& batch) {
      if (Rank() == Ranks() - 1 && microseconds > 0) {
        // A GPU's span begins only when its stream has finished the last step.
        Synchronize(TestDevice());
        usleep(microseconds);
      }
      return Square(layer(batch.inputs));
    };
    Train(TestWorld(), model, TensorDataset(Tensor::Full({64, 3}, 1), {}), losses,
          {.batch_size = 8,
           .max_steps = steps,
           .output = folder_.path(),
           .show_progress = false,
           .trace_steps = trace_steps});
  }

  ScratchFolder folder_;
};

TEST_F(ProfileTest, PartsAddUpAndTheSlowedRankIsNamed) {
  Run(20, 0, 80'000);
  if (Rank() != 0) return;
  const Profile profile = Json::parse(folder_.Read("profile.json"));
  EXPECT_EQ(profile.steps, 20);
  EXPECT_EQ(profile.samples, 160);
  for (const StepParts& parts : profile.ranks)
    EXPECT_NEAR(parts.total() / profile.seconds, 1, 0.05);
  EXPECT_GE(profile.ranks.back().compute, 20 * 0.08);
  EXPECT_EQ(profile.Straggler(), Ranks() > 1 ? std::optional(Ranks() - 1) : std::nullopt);
  EXPECT_EQ(profile.FastestStep().waiting > 0.04, Ranks() > 1);
  EXPECT_FALSE(std::filesystem::exists(folder_.path() / "trace.json"));
}

TEST_F(ProfileTest, TheTraceHasEachRanksFirstStepsOnOneClock) {
  Run(130, 105, 0);
  if (Rank() != 0) return;
  std::set<std::pair<int, int>> updates;
  std::map<int, double> last_forward;
  std::map<int, double> first_update;
  for (const Json trace = Json::parse(folder_.Read("trace.json"));
       const Json& event : trace["traceEvents"]) {
    if (event["name"] != "update" && event["name"] != "forward") continue;
    const int step = event["args"]["step"];
    const double begin = event["ts"];
    if (event["name"] == "update") {
      updates.emplace(event["pid"], step);
      first_update[step] = std::min(first_update.emplace(step, begin).first->second, begin);
    } else {
      last_forward[step] = std::max(last_forward.emplace(step, begin).first->second, begin);
    }
  }
  EXPECT_EQ(updates.size(), 105 * Ranks());
  EXPECT_EQ(*updates.rbegin(), std::pair(Ranks(), 105));
  // No rank can update before all have begun their forward pass.
  for (const auto [step, begin] : first_update) EXPECT_GT(begin, last_forward.at(step)) << step;
}

}  // namespace
}  // namespace lockstep
