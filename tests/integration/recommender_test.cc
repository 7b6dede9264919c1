#include <fstream>
#include <random>
#include <set>

#include "absl/strings/str_split.h"
#include "tests/support/command.h"

namespace lockstep {
namespace {

using testing::HasSubstr;

class RecommenderTest : public CommandTest {
 protected:
  struct Line {
    int row;
    int rank;
    std::string item;
    double score;
  };

  // Each of 30 users takes items of one of three groups of 12, which their city gives away.
  RecommenderTest() {
    std::mt19937 random(1);
    std::string pairs = "user,city,item,tags,price,label\n";
    for (int row = 0; row < 203; ++row) {
      const uint64_t user = row < 30 ? row : random() % 30;
      const uint64_t item = user % 3 * 12 + random() % 12;
      absl::StrAppend(&pairs, user, ",c", user % 3, ",i", item, ",t", item % 4, "|t", item % 5,
                      ",");
      absl::StrAppend(&pairs, item % 7, ".5,", (user + item) % 2, "\n");
    }
    folder_.Write("pairs.csv", pairs);
  }

  void UseJob(const std::string& data, const std::string& model,
              const std::string& optimizer = "") const {
    folder_.Write(
        "job.toml",
        absl::StrCat(
            "data = {", data, "}\nmodel = {", model, "}\noptimizer = {", optimizer,
            "}\ntrain = {output = 'run', batch_size = 20, epochs = 6, log_every = 1, device = '",
            NameOf(TestDevice()), "'}\n"));
  }
  void UseTowers(const std::string& optimizer = "") const {
    UseJob("train = 'pairs.csv', ignore = ['label']",
           "kind = 'two_tower', user_columns = ['user', 'city'], item_columns = ['item', 'tags', "
           "'price'], embedding = 8",
           optimizer);
  }
  void UseDlrm(const std::string& optimizer = "") const {
    UseJob("train = 'pairs.csv', indices = ['user']",
           "kind = 'dlrm', dense_hidden = [5, 4], cross_rank = 3, hidden = [6]", optimizer);
  }

  std::vector<Line> Recommend(const Words& arguments) const {
    const Words lines =
        absl::StrSplit(Succeed(Words{"recommend"} + arguments), '\n', absl::SkipEmpty());
    EXPECT_EQ(lines.at(0), "row,rank,item,score");
    std::vector<Line> parsed;
    for (const std::string& line : std::span(lines).subspan(1)) {
      const Words cells = absl::StrSplit(line, ',');
      parsed.push_back({std::stoi(cells[0]), std::stoi(cells[1]), cells[2], std::stod(cells[3])});
    }
    return parsed;
  }

  // The last batch has 3 rows less those held out, so some ranks have none of it.
  void ExpectTheSameModelHoweverItIsTrained() const {
    const Words job = {"data.valid_fraction=0.1", "train.keep=last"};
    const Finished alone = Lockstep(TrainWith(1, job + Words{"train.output=alone"}));
    ASSERT_EQ(alone.status, 0) << alone.err;
    EXPECT_THAT(alone.err, testing::Not(HasSubstr("eagerly")));
    for (const char* tables : {"train.tables=replicated", "train.tables=sharded"}) {
      Succeed(TrainWith(3, job + Words{tables}));
      const Tensor unbroken = Weights();
      EXPECT_LT(LargestDifference(unbroken, Weights("alone")), 1e-5) << tables;
      const nlohmann::json valid = Records("epoch").back().at("valid");
      for (const auto& [name, value] : valid.items())
        EXPECT_NEAR(value, Records("epoch", "alone").back().at("valid").at(name), 1e-5) << name;
      if (TestDevice() == Device::kCuda) {
        const auto is_replayed = [](const nlohmann::json& step) {
          return step["gpu"]["replayed"] == true;
        };
        EXPECT_GT(std::ranges::count_if(Records("step"), is_replayed), 40);
      }
      Succeed(TrainWith(3, job + Words{tables, "train.max_steps=23"}));
      Succeed(ResumeWith(3, job + Words{tables}));
      EXPECT_TRUE(SameBits(Weights(), unbroken)) << tables;
    }
    Succeed(TrainWith(1, job + Words{"train.device=cpu"}));
    EXPECT_LT(LargestDifference(Weights(), Weights("alone")), 1e-5);
  }
};

TEST_F(RecommenderTest, DlrmIsTheSameOnAnyRanksAndResumesToTheBit) {
  UseDlrm("kind = 'sgd', learning_rate = 0.1");
  ExpectTheSameModelHoweverItIsTrained();
}

TEST_F(RecommenderTest, TwoTowerIsTheSameOnAnyRanksAndResumesToTheBit) {
  UseTowers("kind = 'sgd', learning_rate = 0.002");
  ExpectTheSameModelHoweverItIsTrained();
}

// The answers come from tools/golden/recommenders.py.
TEST_F(RecommenderTest, DlrmPredictsAsTorchRecAndTrainsAsFbgemm) {
  ExpectGoldenPredictions("dlrm_v2");
  const std::string fixture = std::filesystem::absolute("tests/fixtures/dlrm_v2");
  UseJob("format = 'csv'", "kind = 'dlrm', dense_hidden = [6, 4], cross_rank = 3, hidden = [7, 5]",
         "learning_rate = 0.02, table_kind = 'rowwise_adagrad', table_learning_rate = 0.05, "
         "epsilon = 0.01");
  for (const int ranks : {1, 3}) {
    Succeed(TrainWith(ranks, {"data.train=" + fixture + "/rows", "train.init_from=" + fixture,
                              "train.shuffle=false", "train.batch_size=8", "train.epochs=10",
                              "train.tables=sharded"}));
    const auto trained = TensorsByName(folder_.path() / "run/model/model.safetensors");
    const auto golden = Golden("recommenders");
    ASSERT_EQ(trained.size(), golden.size());
    for (const auto& [name, expected] : golden)
      EXPECT_LT(LargestDifference(trained.at(name), expected), 1e-5) << name;
  }
}

TEST_F(RecommenderTest, AStoredTwoTowerRecommendsWhatPyTorchDoes) {
  const std::string fixture = std::filesystem::absolute("tests/fixtures/two_tower_v2");
  const std::vector<Line> lines = Recommend({fixture, fixture + "/rows", "--top", "1"});
  const auto expected = nlohmann::json::parse(std::ifstream("tests/golden/two_tower_v2.json"));
  ASSERT_EQ(lines.size(), expected.size());
  for (size_t i = 0; i < lines.size(); ++i) {
    EXPECT_EQ(lines[i].item, expected[i][0].get<std::string>());
    EXPECT_NEAR(lines[i].score, expected[i][1], 5e-6);
  }
}

TEST_F(RecommenderTest, RecommendRanksAllItemsForOldAndNewUsersAndLeavesOutPairs) {
  UseTowers();
  Succeed(TrainWith(2, {"train.epochs=30", "model.temperature=0.4"}));
  folder_.Write("users.csv", "city,user\nc1,4\nc2,stranger\n");
  const std::vector<Line> all = Recommend({"run", "users.csv", "--top", "100"});
  ASSERT_EQ(all.size(), 2 * 36);
  for (int i = 0; i < 2 * 36; ++i) {
    EXPECT_EQ(std::pair(all[i].row, all[i].rank), std::pair(1 + i / 36, 1 + i % 36));
    EXPECT_TRUE(i % 36 == 0 || all[i].score <= all[i - 1].score);
    EXPECT_TRUE(i % 36 >= 5 || std::stoi(all[i].item.substr(1)) / 12 == all[i].row) << all[i].item;
  }
  folder_.Write("old.csv", "user,item\n4.0," + all[0].item + "\n5," + all[1].item + "\n");
  folder_.Write("new.tsv", "item\tuser\n" + all[36].item + "\tstranger\nunheard of\t4\n");
  const std::vector<Line> rest = Recommend({"run", "users.csv", "--top", "1", "--exclude",
                                            "old.csv", "--exclude", "new.tsv", "-n", "3"});
  ASSERT_EQ(rest.size(), 2);
  EXPECT_EQ(rest[0].item, all[1].item);
  EXPECT_EQ(rest[1].item, all[37].item);

  // An index of the stored vectors, asked for a user's vector, finds the same.
  const Words cells =
      absl::StrSplit(Succeed({"embed", "run", "users.csv"}), absl::ByAnyChar(",\n"));
  std::vector<float> user(8);
  for (int i = 0; i < 8; ++i) user[i] = std::stof(cells.at(10 + i));
  const Tensor scores =
      MatMul(TensorsByName(folder_.path() / "run/model/model.safetensors").at("item_vectors"),
             Tensor::FromVector(user));
  const auto items = nlohmann::json::parse(folder_.Read("run/model/model.json")).at("items");
  EXPECT_EQ(items.at(static_cast<size_t>(ArgMax(scores, 0).item())), all[0].item);
  EXPECT_NEAR(Max(scores, 0).item(), all[0].score, 1e-5);
}

TEST_F(RecommenderTest, ValidationLeavesOutTrainingItemsUnlessUsersChooseThemAgain) {
  UseTowers();
  const std::string pairs = folder_.Read("pairs.csv");
  for (const bool repeats : {false, true}) {
    // Each user's first item of their own group that they have, or have not, chosen before.
    Words items;
    std::string valid = "user,city,item\n";
    for (int user = 0; user < 5; ++user) {
      const auto row = [&](int item) { return absl::StrCat(user, ",c", user % 3, ",i", item); };
      int item = user % 3 * 12;
      while (absl::StrContains(pairs, "\n" + row(item) + ",") != repeats) ++item;
      items.push_back(absl::StrCat("i", item));
      absl::StrAppend(&valid, row(item), "\n");
    }
    folder_.Write("valid.csv", valid + "5,c2,new\n");
    items.emplace_back("new");
    const Finished run = Lockstep(TrainWith(3, {"data.valid=valid.csv", "train.keep=last"}));
    EXPECT_EQ(absl::StrContains(run.err, "83% of the validation's pairs"), repeats) << run.err;
    const Words files =
        Words{"run", "valid.csv"} + (repeats ? Words() : Words{"--exclude", "pairs.csv"});
    double ndcg = 0;
    for (const Line& line : Recommend(files))
      ndcg += line.item == items[line.row - 1] ? 1 / std::log2(line.rank + 1) / 6 : 0;
    EXPECT_GT(ndcg, 0.1);
    EXPECT_NEAR(Records("epoch").back()["valid"]["ndcg"], ndcg, 1e-6);
    EXPECT_NEAR(nlohmann::json::parse(Succeed(Words{"eval"} + files))["ndcg"], ndcg, 1e-6);
  }
}

TEST_F(RecommenderTest, IdsMatchInAnyCaseAndFilesThatMatchNothingAreNamed) {
  const std::string model = std::filesystem::absolute("tests/fixtures/two_tower_v2");
  UseTowers();
  Succeed(TrainWith(1, {"train.epochs=1"}));
  folder_.Write("users.csv", "user,city\nAnn,c0\n");
  const std::vector<Line> best = Recommend({"run", "users.csv"});
  folder_.Write("seen.csv", "user,item\nANN,I" + best[0].item.substr(1) + "\n");
  folder_.Write("none.csv", "user,item\n");
  EXPECT_EQ(
      Recommend({"run", "users.csv", "--exclude", "seen.csv", "--exclude", "none.csv"})[0].item,
      best[1].item);
  EXPECT_THAT(Lockstep({"recommend", "run", "users.csv", "--exclude", "pairs.csv"}).err,
              HasSubstr("nothing was excluded"));
  EXPECT_THAT(Lockstep({"eval", model, "pairs.csv"}).err,
              HasSubstr("knows the items of only 0 of the 203 rows"));
  ExpectRefusal(Lockstep({"recommend", model, model + "/rows", "--set=data.header=false"}),
                "looks like a header");
}

TEST_F(RecommenderTest, ADailyUpdateKeepsTheOldItemsAndGrowsEachTable) {
  folder_.Write("today.csv",
                "user,city,item,tags,price,label\n40,c9,fresh,t1,1.5,0\n2,c2,i24,t0|t4,3.5,1\n");
  const Words update = {"data.train=today.csv", "train.init_from=first", "train.tables=sharded",
                        "train.max_steps=1"};
  for (const bool has_towers : {false, true}) {
    has_towers ? UseTowers() : UseDlrm();
    Succeed(TrainWith(1, {"train.output=first"}));
    EXPECT_THAT(Lockstep(TrainWith(2, update)).err, HasSubstr("the optimizer goes on"));
    const std::string table =
        has_towers ? "item.tables.item.weight"
                   : "sparse_arch.embedding_bag_collection.embedding_bags.item.weight";
    const Tensor before = TensorsByName(folder_.path() / "first/model/model.safetensors").at(table);
    const Tensor after = TensorsByName(folder_.path() / "run/model/model.safetensors").at(table);
    EXPECT_EQ(after.size(0), before.size(0) + 1);
    EXPECT_TRUE(SameBits(Slice(after, 0, 0, 9), Slice(before, 0, 0, 9)));
  }
  std::set<std::string> items;
  for (const Line& line : Recommend({"run", "today.csv", "--top", "99"})) {
    items.insert(line.item);
    EXPECT_NE(line.score, 0);
  }
  EXPECT_EQ(items.size(), 37);
}

TEST_F(RecommenderTest, BadIndicesAndStrayColumnsAreNamedWithTheirPlace) {
  UseDlrm();
  ExpectRefusal(Lockstep(TrainWith(2, {"model.table_rows=20"})),
                "pairs.csv:22: the index 20 in column \"user\" is outside its table");
  ExpectRefusal(Lockstep(TrainWith(1, {"data.indices=city"})),
                "pairs.csv:2: \"c0\" in column \"city\" is not a whole number");
  ExpectRefusal(Lockstep(TrainWith(1, {"model.table_rows=[30, 30]"})), "has 2 numbers");
  ExpectRefusal(Lockstep(TrainWith(1, {"model.embedding=8"})), "must end in model.embedding");
  Succeed(TrainWith(1, {"train.max_steps=1"}));
  for (const std::string cell : {"30", "1|-1"}) {
    folder_.Write("new.csv", "user,city,item,tags,price\n,c0,i1,,\n" + cell + ",c0,i1,t1,1\n");
    ExpectRefusal(Lockstep({"predict", "run", "new.csv"}), "new.csv:3: ");
  }
  ExpectRefusal(Lockstep({"recommend", "run", "pairs.csv"}),
                "needs a model of the kind \"two_tower\"");
  UseJob("train = 'train.svm'", "kind = 'dlrm'");
  ExpectRefusal(Lockstep(TrainWith(1)), "for LibSVM, use fm or mlp");
  UseTowers();
  ExpectRefusal(Lockstep(TrainWith(1, {"model.user_columns=user"})),
                "pairs.csv:1: the column \"city\" is in neither tower");
  ExpectRefusal(Lockstep(TrainWith(1, {"model.user_columns=[\"user\", \"city\", \"tags\"]"})),
                "is in both");
}

TEST_F(RecommenderTest, DlrmTakesTablesWithNoIdsOrNoNumbers) {
  for (const char* ignored : {"['user', 'city', 'item', 'tags']", "['price', 'user']"}) {
    UseJob(absl::StrCat("train = 'pairs.csv', ignore = ", ignored), "kind = 'dlrm'");
    Succeed(TrainWith(2, {"train.tables=sharded"}));
    EXPECT_LT(Records("epoch").back().at("train_loss"), Records("epoch").front().at("train_loss"));
    EXPECT_THAT(Succeed({"eval", "run", "pairs.csv"}), HasSubstr("auc"));
  }
}

TEST_F(RecommenderTest, SyntheticClicksAreSeededAndCanBeLearnt) {
  for (const char* kind :
       {"kind = 'fm'", "kind = 'dlrm', embedding = 4, hidden = [4], cross_layers = 0"}) {
    UseJob(
        "format = 'synthetic', samples = 1500, bags = [1, 3], dense_features = 2, valid_fraction = "
        "0.2",
        absl::StrCat(kind, ", table_rows = [7, 40]"), "learning_rate = 0.1");
    Succeed(TrainWith(1, {"train.batch_size=100"}));
    EXPECT_GT(Records("epoch").back()["valid"]["auc"], 0.75);
    EXPECT_THAT(Lockstep(ResumeWith(1, {"train.batch_size=100", "data.seed=2"})).err,
                HasSubstr("cannot resume"));
    folder_.Write("one.csv", "dense_0,dense_1,sparse_0,sparse_1\n0.5,,6,39|0\n");
    Succeed({"predict", "run", "one.csv"});
  }
}

TEST_F(RecommenderTest, InspectAndInitWriteJobsThatTrain) {
  const std::string towers = Succeed({"inspect", "pairs.csv", "--set", "model.kind=two_tower"});
  EXPECT_THAT(towers, testing::AllOf(HasSubstr(R"(user_columns = ["user", "city"])"),
                                     HasSubstr(R"(item_columns = ["item", "tags", "price"])"),
                                     HasSubstr(R"(ignore = ["label"])")));
  folder_.Write("train.csv",
                "user_id,item_id,rating,label\n1,1,5,1\n1,2,4,0\n2,1,3,1\n2,2,3,0\n3,1,1,1\n");
  for (const std::string& job :
       {towers, Succeed({"inspect", "pairs.csv", "--set", "model.kind=dlrm"}),
        Succeed({"init", "dlrm", "-"})}) {
    folder_.Write("job.toml", job);
    Succeed(TrainWith(1, {"train.max_steps=2"}));
  }
  folder_.Write("job.toml", Succeed({"init", "two_tower", "-"}));
  Succeed(TrainWith(1, {"data.ignore=[\"rating\", \"label\"]"}));
}

class RecommenderExampleTest : public CommandTest {};

TEST_F(RecommenderExampleTest, EachTrainsOnAFileOfItsLayout) {
  std::string ratings;
  for (int row = 0; row < 60; ++row)
    absl::StrAppend(&ratings, row % 7, "\t", row % 11, "\t", 1 + row % 5, "\t",
                    880'000'000 + row * 50'000, "\n");
  folder_.Write("u.data", ratings);
  const auto train = [&](const std::string& name, const Words& keys) {
    Succeed(Words{"train", std::filesystem::absolute("examples/" + name), "--set=train.output=run",
                  "--fresh", "--set=train.max_steps=1"} +
            keys);
    return nlohmann::json::parse(folder_.Read("run/model/model.json"));
  };
  EXPECT_EQ(train("movielens_dlrm.toml", {"--set=data.train=u.data"})["task"], "regression");
  EXPECT_EQ(train("movielens_two_tower.toml", {"--set=data.train=u.data"})["items"].size(), 11);
  EXPECT_THAT(Succeed({"recommend", "run", "u.data", "--exclude", "u.data"}), HasSubstr("\n60,1,"));
  const auto mlperf =
      train("dlrm_dcnv2.toml", {"--set=data.table_scale=0.0001", "--set=train.batch_size=4"});
  EXPECT_EQ(mlperf["schema"][14]["rows"], 4000);
}

}  // namespace
}  // namespace lockstep
