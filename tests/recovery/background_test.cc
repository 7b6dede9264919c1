#include "tests/recovery/recovery.h"

namespace lockstep {
namespace {

class BackgroundCheckpointTest : public RecoveryTest,
                                 public testing::WithParamInterface<const char*> {
 protected:
  // Its checkpoints have 48 MB, which is enough to be written in the background.
  static Words Job(const Words& more) {
    return Words{"model.features=1500000",    "model.factors=3",
                 "optimizer.kind=adagrad",    "train.keep=last",
                 "train.keep_checkpoints=99", absl::StrCat("train.tables=", GetParam())} +
           more;
  }
};

TEST_P(BackgroundCheckpointTest, HoldsTheStateOfItsStepThoughTrainingGoesOn) {
  Succeed(TrainWith(2, Job({"train.max_steps=10", "train.checkpoint_every=3"})));
  EXPECT_THAT(Checkpoints(), ElementsAre("step-10", "step-3", "step-6", "step-9"));
  Succeed(TrainWith(2, Job({"train.max_steps=6", "train.output=in_place"})));
  for (const std::string file : {"model.safetensors", "optimizer.safetensors"}) {
    EXPECT_TRUE(folder_.Read("run/checkpoints/step-6/" + file) ==
                folder_.Read("in_place/checkpoints/step-6/" + file));
  }
  for (const char* later : {"run/checkpoints/step-9", "run/checkpoints/step-10"})
    std::filesystem::remove_all(folder_.path() / later);
  const std::string whole = ModelBytes();
  EXPECT_THAT(Lockstep(ResumeWith(2, Job({"train.max_steps=10"}))).err,
              HasSubstr("resuming from step 6"));
  EXPECT_TRUE(ModelBytes() == whole);
}

TEST_P(BackgroundCheckpointTest, AFailedWriteEndsTheJobAndLeavesTheLastCheckpoint) {
  Succeed(TrainWith(2, Job({"train.max_steps=2"})));
  const Words small_files = {"prlimit", "--fsize=20000000", Binary()};
  const Finished failed = Wait(Start(
      small_files + ResumeWith(2, Job({"train.epochs=1000000", "train.checkpoint_every=500"}))));
  EXPECT_EQ(failed.status, 1);
  EXPECT_THAT(failed.err, HasSubstr("File too large"));
  EXPECT_THAT(Checkpoints(), ElementsAre("step-2"));
}

INSTANTIATE_TEST_SUITE_P(Tables, BackgroundCheckpointTest,
                         testing::Values("replicated", "sharded"));

}  // namespace
}  // namespace lockstep
