#include <cmath>
#include <random>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "tests/support/command.h"

namespace lockstep {
namespace {

using Json = nlohmann::json;
using testing::AllOf;
using testing::HasSubstr;

// Its job.toml trains an mlp on plants.csv, whose sizes are far from 1 and decide the kind.
class TableCommandTest : public CommandTest {
 protected:
  TableCommandTest() {
    std::mt19937 random(1);
    std::normal_distribution<double> noise;
    std::string csv = "height,width,soil,label\n";
    for (int row = 0; row < 150; ++row) {
      absl::StrAppendFormat(
          &csv, "%.1f,%.5f,%s,%s\n", 5000 + 100 * (row % 3 == 1) + 10 * noise(random),
          0.01 * (row % 3 == 2) + 0.001 * noise(random), row % 2 == 0 ? "clay" : "sand",
          Words{"fern", "=oak", "\"moss, green\""}[row % 3]);
    }
    folder_.Write("plants.csv", csv);
    UseJob("train = 'plants.csv'", "kind = 'mlp', hidden = [16], features = 32");
  }

  void UseJob(const std::string& data, const std::string& model) const {
    folder_.Write("job.toml",
                  absl::StrCat("data = {", data, "}\nmodel = {", model,
                               "}\noptimizer.learning_rate = 0.02\ntrain = {output = 'run', "
                               "batch_size = 16, epochs = 6, device = '",
                               NameOf(TestDevice()), "'}\n"));
  }

  Json LastValid() const { return Records("epoch").back()["valid"]; }

  // Criteo's layout, and the same rows as LibSVM with logarithmic buckets.
  void WriteClickLog(const std::string& name, int rows) const {
    std::mt19937 random(rows);
    std::uniform_real_distribution<double> uniform;
    std::string raw;
    std::string libsvm;
    for (int row = 0; row < rows; ++row) {
      std::string cells;
      std::string pairs;
      double score = -1;
      for (int field = 0; field < 39; ++field) {
        const int value = static_cast<int>(std::exp(uniform(random) * (field < 13 ? 7 : 4.5))) - 1;
        const bool is_empty = uniform(random) < 0.2;
        const int id = field * 100 + (is_empty     ? 99
                                      : field < 13 ? static_cast<int>(2 * std::log2(1 + value))
                                                   : value);
        score += 0.5 * (field < 13 ? std::sin(field + 0.2 * (id % 100)) : std::sin(id * id));
        absl::StrAppend(&cells, "\t",
                        is_empty     ? ""
                        : field < 13 ? absl::StrCat(value)
                                     : absl::StrFormat("%08x", id * 0x9E3779B9U));
        absl::StrAppend(&pairs, " ", id, ":1");
      }
      const int click = uniform(random) < 1 / (1 + std::exp(-score)) ? 1 : 0;
      absl::StrAppend(&raw, click, cells, "\n");
      absl::StrAppend(&libsvm, click, pairs, "\n");
    }
    folder_.Write(name + ".txt", raw);
    folder_.Write(name + ".svm", libsvm);
  }
};

TEST_F(TableCommandTest, ARawClickLogTrainsAsWellAsTheSameRowsInLibSvm) {
  WriteClickLog("day 1", 40'000);
  WriteClickLog("day 2", 20'000);
  const auto train = [&](const std::string& extension) {
    UseJob(absl::StrCat("train = 'day 1", extension, "', valid = 'day 2", extension, "'"),
           "factors = 2");
    Succeed(
        TrainWith(2, {"train.batch_size=512", "train.epochs=2", "optimizer.learning_rate=0.05"}));
    return LastValid()["auc"].get<double>();
  };
  const double auc = train(".svm");
  EXPECT_GT(auc, 0.8);
  EXPECT_NEAR(train(".txt"), auc, 0.01);
  // The file has more rows than `eval` reads in one chunk.
  EXPECT_EQ(Json::parse(Succeed({"eval", "run", "day 2.txt", "-n", "2"})), LastValid());
  EXPECT_EQ(std::ranges::count(Succeed({"predict", "run", "day 2.txt"}), '\n'), 20'001);
}

TEST_F(TableCommandTest, AnMlpLearnsATableAndPredictsItsColumnsInAnyOrder) {
  Succeed(TrainWith(1, {"data.valid=plants.csv"}));
  EXPECT_EQ(LastValid()["accuracy"], 1);
  const Json description = Json::parse(folder_.Read("run/model/model.json"));
  EXPECT_EQ(description["labels"], Json({"=oak", "fern", "moss, green"}));
  EXPECT_NEAR(description["schema"][0]["mean"], 5033, 3);
  EXPECT_NEAR(description["schema"][0]["deviation"], 48, 3);
  folder_.Write("new.csv", "Soil;Width;Height\nclay;0;5100\nnever seen;0,01;5000\nsand;0;5000\n");
  EXPECT_THAT(
      Succeed({"predict", "run", "new.csv", "-n", "2"}),
      testing::MatchesRegex(
          "prediction,probability\n'=oak,[0-9.]+\n\"moss, green\",[0-9.]+\nfern,[0-9.]+\n"));
}

TEST_F(TableCommandTest, OneAndThreeRanksTrainTheSameMlp) {
  Words settings = {"optimizer.kind=sgd", "optimizer.learning_rate=0.1", "train.max_steps=0"};
  Succeed(TrainWith(1, settings));
  const Tensor initial = Weights();
  settings.back() = "train.max_steps=60";
  Succeed(TrainWith(1, settings));
  const Tensor alone = Weights();
  EXPECT_GT(LargestDifference(alone, initial), 0.01);
  Succeed(TrainWith(3, settings));
  EXPECT_LT(LargestDifference(Weights(), alone), 1e-5);
}

TEST_F(TableCommandTest, TakingBatchesAheadOnAFreeCoreChangesNoBit) {
  const Words train = TrainWith(1, {"train.accumulate=3", "data.valid_fraction=0.1"});
  Succeed(train);
  const Tensor expected = Weights();
  EXPECT_EQ(Lockstep(train, {"OMP_NUM_THREADS=1"}).status, 0);
  EXPECT_TRUE(SameBits(Weights(), expected));
}

TEST_F(TableCommandTest, AnMlpOrdersLibSvmLabelsAsNumbers) {
  std::string rows;
  for (int row = 0; row < 90; ++row)
    absl::StrAppend(&rows, Words{"10", "9.0", "-1"}[row % 3], " ", row % 3, ":1\n");
  folder_.Write("three", rows);
  for (const char* hidden : {"[]", "[8, 8]"}) {
    UseJob("train = 'three', valid = 'three'", absl::StrCat("kind = 'mlp', hidden = ", hidden));
    Succeed(TrainWith(1, {"train.epochs=20"}));
    EXPECT_EQ(LastValid()["accuracy"], 1);
  }
  EXPECT_EQ(Json::parse(folder_.Read("run/model/model.json"))["labels"], Json({-1, 9, 10}));
}

TEST_F(TableCommandTest, ABadRowExitsWithTwoUnlessTheJobSkipsIt) {
  UseJob("train = 'plants.csv', numeric = 'height'", "kind = 'mlp', hidden = [16]");
  Succeed(TrainWith(1));
  const Tensor clean = Weights();
  folder_.Write("bad.csv", folder_.Read("plants.csv") + "5,1,clay,\n1,2\n");
  ExpectRefusal(Lockstep(TrainWith(2, {"data.train=bad.csv"})), "bad.csv:153: the row has 2 cells");
  EXPECT_THAT(
      Lockstep(TrainWith(1, {"data.train=bad.csv", "data.skip_bad_rows=true"})).err,
      HasSubstr("warning: skipped 2 bad rows; the first: bad.csv:152: the row has no label"));
  EXPECT_TRUE(SameBits(Weights(), clean));

  folder_.Write("new.csv", "height,width,soil\nx,0,clay\n5000,0,clay\ny,0,clay\n");
  ExpectRefusal(Lockstep({"predict", "run", "new.csv"}), "new.csv:2: ");
  EXPECT_THAT(Succeed({"predict", "run", "new.csv", "--set", "data.skip_bad_rows=true"}),
              testing::MatchesRegex("prediction,probability\n,\nfern,[0-9.]+\n,\n"));
  ExpectRefusal(Lockstep({"eval", "run", "new.csv", "--set", "data.seperator=;"}),
                "did you mean data.separator?");
}

TEST_F(TableCommandTest, AModelKeepsItsEncodingAndAWarmStartItsRecipe) {
  folder_.Write("latin.csv", absl::StrReplaceAll(folder_.Read("plants.csv"), {{"soil",
                                                                               "b\xF6"
                                                                               "den"}}));
  Succeed(TrainWith(1, {"data.train=latin.csv", "data.encoding=Latin1", "train.output=old"}));
  const std::string expected = Succeed({"eval", "old", "latin.csv"});
  folder_.Write("utf8.csv", absl::StrReplaceAll(folder_.Read("plants.csv"), {{"soil", "Böden"}}));
  EXPECT_EQ(Succeed({"eval", "old", "utf8.csv", "--set", "data.encoding=utf-8"}), expected);

  folder_.Write("few.csv", "height,width,böden,label\n1,2,clay,fern\n");
  Succeed(TrainWith(1, {"data.train=few.csv", "train.init_from=old/model/model.safetensors",
                        "train.max_steps=0"}));
  EXPECT_EQ(Succeed({"eval", "run", "utf8.csv"}), expected);
}

TEST_F(TableCommandTest, OneRankTrainsFromAPipe) {
  Succeed(TrainWith(1));
  const Tensor expected = Weights();
  const Finished finished =
      Wait(Start({"sh", "-c",
                  "cat plants.csv | \"$0\" train job.toml -n 1 --fresh --set data.train=/dev/stdin",
                  Binary()}));
  EXPECT_EQ(finished.status, 0) << finished.err;
  EXPECT_TRUE(SameBits(Weights(), expected));
}

TEST_F(TableCommandTest, JobsShareACacheAndEachKeepsItsOwnRows) {
  Succeed(TrainWith(1, {"data.cache=shared"}));
  const std::filesystem::path cache =
      *std::filesystem::directory_iterator(folder_.path() / "shared");
  const auto written = std::filesystem::last_write_time(cache);
  const Tensor expected = Weights();
  Succeed(TrainWith(1, {"data.cache=shared", "data.ignore=soil"}));
  Succeed(TrainWith(1, {"data.cache=shared"}));
  EXPECT_EQ(std::filesystem::last_write_time(cache), written);
  EXPECT_TRUE(SameBits(Weights(), expected));
  EXPECT_FALSE(Exists("run/cache"));
}

TEST_F(TableCommandTest, InputPastALimitIsRefused) {
  folder_.Write("deep.jsonl", std::string(100'000, '[') + "\n");
  folder_.Write("deep/model.json", std::string(100'000, '['));
  folder_.Write("deep.toml",
                absl::StrReplaceAll(std::string(100'000, '.'), {{".", "a."}}) + "a = 1");
  folder_.Write("far.svm", "0 1:1\n1 2000000000:1\n");
  for (const auto& [arguments, message] : std::vector<std::pair<Words, std::string>>{
           {{"inspect", "deep.jsonl"}, "nested deeper than the limit of 64"},
           {{"eval", "deep", "plants.csv"}, "nested deeper than the limit of 64"},
           {{"train", "deep.toml"}, "more than the limit of 1000 parts"},
           {TrainWith(1, {"model.features=2e9", "model.hidden=[100000]", "train.device=cpu"}),
            "GiB on this host"},
           {TrainWith(1, {"data.encoding=klingon"}),
            "data.encoding is \"klingon\", which is not known"}}) {
    ExpectRefusal(Lockstep(arguments), message);
  }
}

TEST_F(TableCommandTest, AMissingLabelIsNoClassAndAnEmptyShardNoFormat) {
  folder_.Write("parts/_SUCCESS", "");
  folder_.Write("parts/part-0", "a,label\n1,0\n2,1\n3,NA\n");
  for (const char* model : {"kind = 'mlp'", "kind = 'fm'"}) {
    UseJob("train = 'parts/*'", model);
    ExpectRefusal(Lockstep(TrainWith(1)), "part-0:4: the label \"NA\" stands for a missing one");
  }
}

TEST_F(TableCommandTest, InspectPrintsWhatItUnderstoodAndAJobThatTrains) {
  WriteClickLog("a \"log\"", 300);
  folder_.Write("sales.csv", "\"a\nb = 1\";price\nx;1,5\ny;2,5\nz;3,25\n");
  folder_.Write("texts.jsonl", R"({"body": "it is very good", "stars": 5}
{"body": "bad", "stars": 1})");
  folder_.Write("story", "Once upon a time, there was\na fox.\nIt ran.\n");
  for (const auto& [file, facts] : std::vector<std::pair<std::string, Words>>{
           {"a \"log\".txt",
            {"TSV", "no header", "rows: 300", "2 labels", "task = \"binary\"", "numeric"}},
           {"plants.csv", {"header on line 1", "3 labels", "kind = \"mlp\"", "categorical"}},
           {"train.svm", {"LibSVM", "rows: 203", "features: 21", "density 14.3%"}},
           {"sales.csv", {"label_column = \"price\"", "task = \"regression\"", "from 1.5 to 3.25"}},
           {"texts.jsonl",
            {"text_column = \"body\"", "label_column = \"stars\"", "lstm_classifier"}},
           {"story", {"plain text", "lstm_lm"}}}) {
    const std::string job = Succeed({"inspect", file});
    for (const std::string& fact : facts) EXPECT_THAT(job, HasSubstr(fact));
    folder_.Write("elsewhere/job.toml", job);
    Succeed({"train", "elsewhere/job.toml", "-n", "1", "--fresh", "--set", "train.max_steps=1"});
  }
}

TEST_F(TableCommandTest, InspectSaysWhichLabelItGuessedAndPassesOverNotes) {
  folder_.Write("customers.csv", "Age,Churned,Notes\n31,Yes,called\n45,No,\n52,No,moved\n");
  const Finished finished = Lockstep({"inspect", "customers.csv"});
  EXPECT_THAT(finished.out, HasSubstr("label_column = \"Churned\""));
  EXPECT_THAT(finished.err, HasSubstr("\"Churned\" for the label; --set data.label_column"));
  EXPECT_EQ(Lockstep({"inspect", "customers.csv", "--set=data.label_column=Age"}).err, "");
}

TEST_F(TableCommandTest, InspectDescribesAModelAndACheckpoint) {
  Succeed(TrainWith(1));
  const auto describes_model = AllOf(HasSubstr("kind: \"mlp\""), HasSubstr("parameters: 579"));
  for (const char* path :
       {"run", "run/model", "run/model/model.json", "run/model/model.safetensors"})
    EXPECT_THAT(Succeed({"inspect", path}), describes_model);
  EXPECT_THAT(Succeed({"inspect", "run/checkpoints/step-60"}),
              AllOf(describes_model, HasSubstr("step: 60")));
  folder_.Write("run/checkpoints/step-60/optimizer.safetensors", "damaged");
  ExpectRefusal(Lockstep({"inspect", "run/checkpoints/step-60"}), "checksum does not match");
}

// The expected rows come from tools/golden/table_models.py, which follows the manual in PyTorch.
TEST_F(TableCommandTest, StoredModelsPredictWhatTheManualSays) {
  for (const char* name : {"table_fm_v1", "table_mlp_v1", "table_fm_v2"})
    ExpectGoldenPredictions(name);
}

}  // namespace

}  // namespace lockstep
