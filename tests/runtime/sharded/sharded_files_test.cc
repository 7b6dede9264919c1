#include "comm/group/plain_collectives.h"
#include "runtime/checkpoint/checkpoint_folder.h"
#include "runtime/checkpoint/shared_file.h"
#include "tests/runtime/sharded/sharded_model.h"

namespace lockstep {
namespace {

// A folder that all ranks name alike.
class ShardedFilesTest : public testing::Test {
 protected:
  ~ShardedFilesTest() override { TestWorld().communicator().Barrier(); }

  ScratchFolder own_;
  const std::filesystem::path folder_ =
      BroadcastText(TestWorld().communicator(), own_.path().string());
};

TEST_F(ShardedFilesTest, RanksWriteTheBytesThatOneRankWouldOverSeveralBlocks) {
  const auto build = [](const World& world) {
    const Module model(
        {.device = world.device(), .world = &world, .tables = TableLayout::kSharded});
    // Rows of 28 bytes straddle the blocks.
    model.Table("first", 200'003, 7, {.features = {"id"}});
    model.Normal("dense", {700'001}, 1);
    model.Table("second", 100'000, 1, {.features = {"id"}, .bound = 1});
    return model;
  };
  const auto checksum =
      WriteSideBySide(TestWorld().communicator(), folder_ / "all", build(TestWorld()).state());
  const Module whole = build(LoneWorld());
  SaveTensors(own_.path() / "alone", whole.state());
  EXPECT_EQ(checksum, ChecksumOfFile(own_.path() / "alone"));
  EXPECT_EQ(checksum, ChecksumOfFile(folder_ / "all"));

  const Module loaded = build(TestWorld());
  for (const auto& [name, tensor] : loaded.state()) {
    const Tensor own = internal::LocalValues(tensor).Detach();
    own.CopyFrom(own * 0);
  }
  EXPECT_THAT(ErrorOf([&] { LoadWeights(folder_ / "absent", loaded); }),
              testing::HasSubstr("cannot open"));
  LoadWeights(folder_ / "all", loaded);
  EXPECT_TRUE(SameBits(WholeWeights(loaded), WholeWeights(whole)));
}

TEST_F(ShardedFilesTest, ARunResumesInEitherLayoutWithItsAverageOfWeights) {
  const FeatureDataset data = MixedData(DType::kFloat64);
  const auto train = [&](TableLayout tables, bool shard_optimizer, int64_t steps,
                         const char* name) {
    const MixedModel model(TestWorld(), tables);
    const MixedModel average(TestWorld(), tables);
    Trainer trainer(TestWorld(), model.module,
                    {.optimizer = {.learning_rate = 0.02},
                     .table_optimizer = OptimizerOptions{.kind = OptimizerKind::kRowwiseAdagrad},
                     .batch_size = 16,
                     .max_steps = steps,
                     .exchange = {.shard_optimizer = shard_optimizer},
                     .output = folder_ / name,
                     .show_progress = false});
    trainer.AddState("average", average.module);
    for (const Batch& batch : trainer.Batches(data)) {
      trainer.Step(batch, [&](const Batch& own) { return model.Losses(own); });
      AverageInto(average.module, model.module, 0.5);
    }
    return Concatenate({WholeWeights(model.module), WholeWeights(average.module)});
  };
  const Tensor expected = train(TableLayout::kReplicated, false, 16, "straight");
  train(TableLayout::kSharded, true, 4, "resumed");
  train(TableLayout::kSharded, false, 8, "resumed");
  train(TableLayout::kReplicated, false, 12, "resumed");
  EXPECT_LT(LargestDifference(train(TableLayout::kSharded, true, 16, "resumed"), expected), 1e-9);
}

}  // namespace
}  // namespace lockstep
