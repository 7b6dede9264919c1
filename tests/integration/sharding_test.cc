#include "tests/support/command.h"

namespace lockstep {
namespace {

using testing::HasSubstr;
using testing::Not;

class ShardingTest : public CommandTest {
 protected:
  static constexpr const char* kShard = "train.tables=sharded";

  // Returns the log of the sharded run.
  std::string ExpectTheModelOfOneRank(const Words& job, const Words& sharding = {}) {
    Succeed(TrainWith(1, job + Words{"train.output=alone"}));
    const Finished sharded = Lockstep(TrainWith(3, job + sharding));
    EXPECT_EQ(sharded.status, 0) << sharded.err;
    EXPECT_LT(LargestDifference(Weights(), Weights("alone")), 1e-5);
    return sharded.err;
  }
};

TEST_F(ShardingTest, FmTrainsValidatesAndKeepsItsBestEpochAsOnOneRank) {
  UseOverfittingJob();
  for (const std::string exchange : {"rows", "pooled"}) {
    EXPECT_THAT(
        ExpectTheModelOfOneRank({"model.factors=2", "optimizer.epsilon=0.01"},
                                {kShard, "train.table_exchange=" + exchange}),
        testing::AllOf(HasSubstr("sharded over the ranks: 2 tables, exchanging " + exchange),
                       Not(HasSubstr("kept epoch 12"))));
  }
  EXPECT_THAT(folder_.Read("run/report.html"),
              testing::AllOf(HasSubstr("Sharded over the ranks"), HasSubstr("peak memory")));
}

TEST_F(ShardingTest, SoDoEveryOtherModelWithATableAndShardedOptimizerState) {
  std::string texts = "text,label\n";
  for (int row = 0; row < 90; ++row)
    absl::StrAppend(&texts, "w", row % 7, row % 3 == 0 ? " and w" : " w", row % 11, ",",
                    row % 7 / 4, "\n");
  folder_.Write("texts.csv", texts);
  folder_.Write("plain.txt", texts);
  for (const char* model :
       {"data.train = 'train.svm'\nmodel = {kind = 'mlp', hidden = [5]}",
        "data.train = 'texts.csv'\nmodel = {kind = 'lstm_classifier', embedding = 4, hidden = 4}",
        "data.train = 'plain.txt'\nmodel = {kind = 'lstm_lm', embedding = 4, hidden = 4, window = "
        "9}"}) {
    folder_.Write("job.toml", absl::StrCat(model, R"(
data.valid_fraction = 0.2
optimizer = {kind = "sgd", learning_rate = 0.2, momentum = 0.5}
train = {output = "run", keep = "last", batch_size = 8, max_steps = 50, device = ")",
                                           NameOf(TestDevice()), "\"}\n"));
    EXPECT_THAT(ExpectTheModelOfOneRank({}, {kShard, "train.shard_optimizer=true"}),
                testing::ContainsRegex("1 table, exchanging .*; the dense optimizer state"));
  }
}

TEST_F(ShardingTest, AutoShardsLargeTablesUnlessAJobSaysHowReplicasTravel) {
  const Words large = {"model.features=70000", "train.max_steps=2"};
  EXPECT_THAT(Lockstep(TrainWith(2, large)).err, HasSubstr("sharded over"));
  for (const char* other : {"model.features=60000", "train.tables=replicated",
                            "train.sparse_algorithm=gather", "train.compression=bfloat16"}) {
    EXPECT_THAT(Lockstep(TrainWith(2, large + Words{other})).err,
                testing::AllOf(HasSubstr("saved"), Not(HasSubstr("sharded over"))));
  }
}

TEST_F(ShardingTest, ALargeModelPredictsFromShardsWhatItDoesWhole) {
  Succeed(TrainWith(2, {"model.features=4000000", "model.hidden=[]", "train.max_steps=11"}));
  for (const char* command : {"predict", "eval"}) {
    EXPECT_EQ(Succeed({command, "run", "train.svm", "-n", "3"}),
              Succeed({command, "run", "train.svm", "-n", "1"}));
  }
}

TEST_F(ShardingTest, ADailyUpdateGrowsShardedTablesAndTheirState) {
  const auto day = [&](const char* name, int users) {
    std::string rows = "user,label\n";
    for (int row = 0; row < 120; ++row)
      absl::StrAppend(&rows, "u", row % users, ",", row % users % 2, "\n");
    folder_.Write(name, rows);
  };
  day("monday.csv", 10);
  day("tuesday.csv", 17);
  folder_.Write("job.toml", absl::StrCat(R"(data.train = "monday.csv"
optimizer = {table_kind = "rowwise_adagrad", table_learning_rate = 0.1, epsilon = 0.01}
train = {output = "run", batch_size = 12, device = ")",
                                         NameOf(TestDevice()), "\"}\n"));
  Succeed(TrainWith(2, {kShard, "train.output=monday"}));
  EXPECT_THAT(
      ExpectTheModelOfOneRank({"data.train=tuesday.csv", "train.init_from=monday"}, {kShard}),
      testing::AllOf(HasSubstr("7 rows are new"), HasSubstr("the optimizer goes on")));
}

TEST_F(ShardingTest, TheTablesOptimizerMayNotChangeOnResuming) {
  Succeed(TrainWith(1, {"train.max_steps=2"}));
  ExpectRefusal(Lockstep(ResumeWith(1, {"optimizer.table_learning_rate=0.5"})), "table_kind");
  ExpectRefusal(Lockstep(TrainWith(1, {"train.shard_optimizer=true", "train.compression=topk"})),
                "cannot be combined");
}

TEST_F(ShardingTest, AMomentumIsForWhicheverKindIsSgd) {
  const Words tables_by_sgd = {"optimizer.kind=adam", "optimizer.table_kind=sgd", "train.epochs=1"};
  Succeed(TrainWith(1, tables_by_sgd + Words{"train.output=plain"}));
  EXPECT_THAT(Lockstep(TrainWith(1, tables_by_sgd + Words{"optimizer.momentum=0.9"})).err,
              HasSubstr("adam at 0.2, tables by sgd at 0.2"));
  EXPECT_GT(LargestDifference(Weights(), Weights("plain")), 1e-3);
}

TEST_F(ShardingTest, AModelTooLargeForItsRanksIsRefusedWithTheNumberThatWouldHoldIt) {
  const Words huge = {"model.features=2000000000", "model.factors=4096"};
  for (const int ranks : {1, 2}) {
    const Finished refused = Lockstep(TrainWith(ranks, huge));
    ExpectRefusal(refused, "parameters need");
    EXPECT_THAT(refused.err, testing::ContainsRegex("Sharded, they would fit on [0-9]+ ranks"));
  }
}

}  // namespace
}  // namespace lockstep
