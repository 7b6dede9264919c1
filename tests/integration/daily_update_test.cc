#include "tests/support/command.h"

namespace lockstep {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

// Without shuffling, an epoch from a run's whole state gives the bits of that run's next epoch.
class DailyUpdateTest : public CommandTest {
 protected:
  DailyUpdateTest() { UseOverfittingJob(); }

  std::string Train(const Words& settings, int ranks = 1) const {
    const Finished finished = Lockstep(TrainWith(ranks, Words{"train.shuffle=false"} + settings));
    EXPECT_EQ(finished.status, 0) << finished.err;
    return finished.err;
  }
  std::string OneEpochFrom(const std::string& source, const Words& more = {}, int ranks = 1) const {
    return Train(Words{"train.init_from=" + source, "train.output=next", "train.epochs=1",
                       "train.keep=last"} +
                     more,
                 ranks);
  }
  Tensor LastOf(int epochs, const Words& more = {}, int ranks = 1) const {
    Train(Words{"train.output=plain", "train.keep=last", absl::StrCat("train.epochs=", epochs)} +
              more,
          ranks);
    return Weights("plain");
  }
  int KeptEpoch() const {
    return nlohmann::json::parse(folder_.Read("run/model/model.json")).at("epoch");
  }
  std::vector<double> Stored(const std::string& file, const std::string& name) const {
    for (const NamedTensor& stored : LoadTensors(folder_.path() / file)) {
      if (stored.name == name) return Values(stored.tensor);
    }
    return {};
  }
};

TEST_F(DailyUpdateTest, ARunBringsItsKeptEpochsStateAndACheckpointItsOwn) {
  for (const Words& optimizer :
       {Words{}, Words{"optimizer.kind=adam", "optimizer.learning_rate=0.03"}}) {
    Train(optimizer, 2);
    ASSERT_LT(KeptEpoch(), 12);
    const Tensor after_kept = LastOf(KeptEpoch() + 1, optimizer, 2);
    OneEpochFrom("run", optimizer, 2);
    EXPECT_TRUE(SameBits(Weights("next"), after_kept));
    EXPECT_THAT(OneEpochFrom("run/model", optimizer, 2), Not(HasSubstr("optimizer")));
    EXPECT_GT(LargestDifference(Weights("next"), after_kept), 1e-3);
    OneEpochFrom("run/checkpoints/step-120/", optimizer, 2);
    EXPECT_TRUE(SameBits(Weights("next"), LastOf(13, optimizer, 2)));
  }
}

TEST_F(DailyUpdateTest, ARunGoesOnInItsOwnFolderBesideTheUsersFiles) {
  Train({"train.epochs=1"});
  folder_.Write("run/model/notes.txt", "mine");
  const Words update = {"train.init_from=run", "train.epochs=1"};
  Train(update);
  Train(update);
  const Tensor expected = LastOf(3);
  EXPECT_TRUE(SameBits(Weights(), expected));
  Succeed(ResumeWith(1, update + Words{"train.shuffle=false"}));
  EXPECT_TRUE(SameBits(Weights(), expected));
  EXPECT_EQ(folder_.Read("run/model/notes.txt"), "mine");
}

TEST_F(DailyUpdateTest, ItResumesWithoutItsSourceAndNotWithAnother) {
  Train({"train.epochs=1"});
  OneEpochFrom("run");
  const Words more = ResumeWith(1, {"train.shuffle=false", "train.init_from=run",
                                    "train.output=next", "train.epochs=2", "train.keep=last"});
  Train({"train.epochs=2", "train.keep=last"});
  ExpectRefusal(Lockstep(more), "the content of train.init_from");
  std::filesystem::remove_all(folder_.path() / "run");
  Succeed(more);
  EXPECT_TRUE(SameBits(Weights("next"), LastOf(3)));
}

TEST_F(DailyUpdateTest, StateThatDoesNotSuitIsLeftOutWithANote) {
  Train({"train.epochs=1"});
  OneEpochFrom("run/model", {"optimizer.kind=adam"});
  const Tensor from_weights = Weights("next");
  EXPECT_THAT(OneEpochFrom("run", {"optimizer.kind=adam"}),
              HasSubstr("bias, linear.weight is left out (another kind of optimizer)"));
  EXPECT_TRUE(SameBits(Weights("next"), from_weights));
  EXPECT_THAT(OneEpochFrom("run", {"train.freeze=bias"}),
              AllOf(HasSubstr("of bias is left out (frozen)"), HasSubstr("optimizer goes on")));
  EXPECT_THAT(OneEpochFrom("run", {"train.init_skip=bias"}),
              HasSubstr("of bias is left out (skipped)"));
  std::filesystem::remove_all(folder_.path() / "run/checkpoints");
  EXPECT_THAT(OneEpochFrom("run"), HasSubstr("the optimizer starts over"));
}

TEST_F(DailyUpdateTest, TablesGainRowsAtTheirEnd) {
  Train({"train.epochs=1", "model.factors=2", "model.features=102"});
  const Words larger = {"model.factors=2", "model.features=110", "train.max_steps=0"};
  EXPECT_THAT(OneEpochFrom("run", larger, 2),
              HasSubstr("8 rows are new in linear.weight, factors.weight"));
  LastOf(0, larger);
  const auto expect_joined = [&](const std::string& file, const std::string& name) {
    std::vector<double> expected = Stored("plain/checkpoints/step-0/" + file, name);
    ASSERT_EQ(expected.size(), 220);
    std::ranges::copy(Stored("run/checkpoints/step-10/" + file, name), expected.begin());
    EXPECT_EQ(Stored("next/checkpoints/step-0/" + file, name), expected) << name;
  };
  expect_joined("model.safetensors", "factors.weight");
  expect_joined("optimizer.safetensors", "factors.weight/second_moment");

  // Nothing says what the rows of bare weights stand for.
  std::filesystem::copy(folder_.path() / "run/model/model.safetensors", folder_.path() / "bare");
  ExpectRefusal(Lockstep(TrainWith(1, larger + Words{"train.init_from=bare", "train.output=next"})),
                "has shape [102, 1]");
}

TEST_F(DailyUpdateTest, AFolderWithNoModelOrADamagedCheckpointIsRefused) {
  Train({"train.epochs=1"});
  const auto from = [&](const std::string& source) {
    return Lockstep(TrainWith(1, {"train.init_from=" + source, "train.output=next"}));
  };
  std::filesystem::remove_all(folder_.path() / "run/model");
  ExpectRefusal(from("run"), "name a checkpoint, such as run/checkpoints/step-10");
  folder_.Write("run/checkpoints/step-10/optimizer.safetensors", "x");
  ExpectRefusal(from("run/checkpoints/step-10"), "damaged checkpoint");
}

}  // namespace
}  // namespace lockstep
