#include "tests/runtime/sharded/sharded_model.h"

namespace lockstep {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// Reads the features of MixedData in each way that there is, with a table that two fields share.
struct BagModel {
  BagModel(const World& world, TableLayout tables)
      : module({.device = world.device(),
                .dtype = DType::kFloat64,
                .world = &world,
                .tables = tables}) {}

  Tensor Losses(const Batch& batch) const {
    const Tensor pooled = bags.After(Sum(joined(batch), 1), batch);
    const Tensor scores = output(cross(Reshape(pooled, {pooled.size(0), 15})));
    return BinaryCrossEntropyWithLogits(Sum(scores, 1), batch.labels);
  }

  Module module;
  EmbeddingBags bags{module.Child("bags"),
                     {.width = 3,
                      .tables = {{"words", 5}, {"user", 41}, {"bags", 61}},
                      .fields = {{"user"},
                                 {"friends", "user", true},
                                 {"bags"},
                                 {.feature = "words", .mean = true}},
                      .deviation = 0.3}};
  EmbeddingBags joined{
      module.Child("joined"),
      {.width = 3, .tables = {{"first", 1}, {"second", 60}}, .joined_feature = "bags"}};
  CrossNet cross{module.Child("cross"), 15, 2, 2};
  Linear output{module.Child("output"), 15, 1};
};

void TrainBags(const World& world, const BagModel& model, int64_t steps,
               const std::filesystem::path& output = {}) {
  Train(world, model.module, MixedData(DType::kFloat64),
        [&](const Batch& batch) { return model.Losses(batch); },
        {.optimizer = {.kind = OptimizerKind::kAdam, .learning_rate = 0.01},
         .batch_size = 16,
         .max_steps = steps,
         .output = output,
         .show_progress = false,
         .replay = true});
}

TEST(EmbeddingBagsTest, ShardedAndReplicatedTablesTrainAndResumeAsOnOneRank) {
  const BagModel alone(LoneWorld(), TableLayout::kAuto);
  const Tensor initial = WholeWeights(alone.module);
  TrainBags(LoneWorld(), alone, 52);
  EXPECT_GT(LargestDifference(WholeWeights(alone.module), initial), 0.01);

  const ScratchFolder folder;
  TrainBags(TestWorld(), BagModel(TestWorld(), TableLayout::kSharded), 17, folder.path());
  TrainBags(TestWorld(), BagModel(TestWorld(), TableLayout::kReplicated), 34, folder.path());
  const BagModel resumed(TestWorld(), TableLayout::kSharded);
  TrainBags(TestWorld(), resumed, 52, folder.path());
  EXPECT_LT(LargestDifference(WholeWeights(resumed.module), WholeWeights(alone.module)), 1e-9);
  if (Rank() > 0) return;
  const auto saved = TensorsByName(folder.path() / "model/model.safetensors");
  EXPECT_FALSE(saved.contains("bags.weight"));
  for (const auto& [name, tensor] : alone.module.state())
    EXPECT_LT(LargestDifference(saved.at(name), tensor), 1e-9) << name;
}

class BagValuesTest : public testing::Test {
 protected:
  // The table "a" has the rows 1, 2 and 4, and "b" has 10 and 20.
  std::vector<double> Pooled(std::vector<BagField> fields, const Features& features,
                             const std::string& joined = "") {
    const Module module({.device = TestDevice()});
    const EmbeddingBags bags(module, {1, {{"a", 3}, {"b", 2}}, std::move(fields), joined});
    module.parameters()[0].tensor.CopyFrom(Floats({1, 2, 4, 10, 20}, {5, 1}));
    return Values(bags({.features = features}));
  }

  const Tensor lengths_ = Tensor::FromVector(std::vector<int64_t>{3, 0});
};

TEST_F(BagValuesTest, SumsMeansAndWeightedSumsCountRepeatsAndAnEmptyBagIsZero) {
  const Features features = {
      {"a", Ids({2, 0, 2}), lengths_}, {"w", Floats({1, 6, 1}), lengths_}, {"b", Ids({1, 0})}};
  EXPECT_THAT(Pooled({{"a"}, {"a", "", true}, {"a", "", false, "w"}, {"a", "", true, "w"}, {"b"}},
                     features),
              ElementsAre(9, 3, 14, 1.75, 20, 0, 0, 0, 0, 10));
}

TEST_F(BagValuesTest, AJoinedFeatureIsCutAtEachTable) {
  const Features features = {{"all", ToCsr(Floats({1, 0, 2, 1, 3, 0, 0, 0, 0, 2}, {2, 5}))}};
  EXPECT_THAT(Pooled({{"a"}, {"b", "", true}}, features, "all"), ElementsAre(9, 17.5, 0, 20));
}

TEST_F(BagValuesTest, AnIdNeverReachesTheNextTableAndBadFeaturesAreNamed) {
  EXPECT_THAT(ErrorOf([&] { Pooled({{"a"}}, {{"a", Ids({3})}}); }),
              HasSubstr("EmbeddingBags: id 3"));
  EXPECT_THAT(ErrorOf([&] { Pooled({{"a"}}, {{"a", Floats({1})}}); }),
              HasSubstr("\"a\" must be integer ids"));
  EXPECT_THAT(ErrorOf([&] { Pooled({}, {{"a", Ids({1})}, {"b", Ids({1, 1})}}); }),
              HasSubstr("has 2 samples"));
  EXPECT_THAT(ErrorOf([&] { Pooled({{"c"}}, {}); }), HasSubstr("no table is named \"c\""));
}

}  // namespace
}  // namespace lockstep
