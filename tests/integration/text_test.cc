#include <cstdlib>
#include <random>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "tests/support/command.h"

namespace lockstep {
namespace {

using Json = nlohmann::json;
using testing::HasSubstr;

// Its job.toml trains a classifier on texts.csv, where one word of each text gives the label away.
class TextCommandTest : public CommandTest {
 protected:
  TextCommandTest() {
    std::mt19937 random(1);
    std::string csv = "text,label\n";
    for (int row = 0; row < 83; ++row) {
      const auto filler = [&] {
        std::string words;
        while (random() % 3 != 0) absl::StrAppend(&words, " w", random() % 20, " ");
        return words;
      };
      csv += filler() + Words{"Red", "green", "blue"}[row % 3];
      csv += filler() + Words{",warm\n", ",\"cool, leafy\"\n", ",=cold\n"}[row % 3];
    }
    folder_.Write("texts.csv", csv);
    std::string plain;
    for (int line = 0; line < 60; ++line) plain += "One two, three\n";
    folder_.Write("plain.txt", plain);
    UseModel("texts.csv", "lstm_classifier");
  }

  void UseModel(const std::string& data, const std::string& kind) const {
    folder_.Write(
        "job.toml",
        absl::StrCat("data.train = '", data, "'\nmodel = {kind = '", kind,
                     "', embedding = 8, hidden = 12}\noptimizer.learning_rate = 0.03\ntrain = "
                     "{output = 'run', batch_size = 10, epochs = 8, device = '",
                     NameOf(TestDevice()), "'}\n"));
  }

  Json Description() const { return Json::parse(folder_.Read("run/model/model.json")); }

  void ExpectTheSameWeightsOn(const std::vector<int>& rank_counts, Words settings) const {
    settings.insert(settings.end(), {"optimizer.kind=sgd", "optimizer.learning_rate=0.2",
                                     "model.dropout=0.3", "train.epochs=100", "train.max_steps=0"});
    Succeed(TrainWith(1, settings));
    const Tensor initial = Weights();
    settings.back() = "train.max_steps=54";
    Succeed(TrainWith(1, settings));
    const Tensor alone = Weights();
    EXPECT_GT(LargestDifference(alone, initial), 0.01);
    for (const int ranks : rank_counts) {
      Succeed(TrainWith(ranks, settings));
      EXPECT_LT(LargestDifference(Weights(), alone), 1e-5) << ranks;
    }
  }

  // The last epoch's validation of an example job on 2 ranks.
  Json RunExample(const std::string& job, const Words& assignments) const {
    Words command = TrainWith(2, assignments);
    command[1] = std::filesystem::absolute("examples/" + job);
    command.insert(command.end(), {"--set", "train.output=run"});
    Succeed(command);
    return Records("epoch").back()["valid"];
  }
};

TEST_F(TextCommandTest, OneToFourRanksTrainTheSameClassifierWithDropout) {
  ExpectTheSameWeightsOn({2, 3, 4}, {"model.layers=2"});
}

TEST_F(TextCommandTest, OneAndThreeRanksTrainTheSameLanguageModelWithDropout) {
  UseModel("plain.txt", "lstm_lm");
  ExpectTheSameWeightsOn({3}, {"model.window=7", "model.cell=gru", "train.accumulate=2"});
}

TEST_F(TextCommandTest, EveryCellAndPoolingLearnsAndEvalAgrees) {
  for (const Words& variant :
       {Words{"model.pooling=max"},
        {"model.pooling=mean", "model.cell=gru", "model.bidirectional=false"},
        {"model.pooling=last", "model.layers=2"},
        {TestDevice() == Device::kCuda ? "train.cudnn=true" : "train.cudnn=false"}}) {
    Words settings = variant;
    settings.emplace_back("data.valid=texts.csv");
    Succeed(TrainWith(1, settings));
    const Json valid = Records("epoch").back()["valid"];
    EXPECT_EQ(valid["samples"], 83);
    EXPECT_EQ(valid["accuracy"], 1) << variant[0];
    EXPECT_NEAR(Json::parse(Succeed({"eval", "run", "texts.csv", "-n", "2"}))["loss"],
                valid["loss"], 1e-6);
  }
}

TEST_F(TextCommandTest, PredictsARowForEachTextInAnyFormat) {
  Succeed(TrainWith(1));
  EXPECT_EQ(Description()["labels"], Json({"=cold", "cool, leafy", "warm"}));
  const std::string csv = Succeed(
      {"predict", "run", folder_.Write("a.csv", "Text\nRED\n\"\"\ngreen\nnever seen\nblue\n")});
  EXPECT_THAT(csv, testing::MatchesRegex("prediction,probability\nwarm,0\\.[0-9]+\n[^\n]+\n\"cool, "
                                         "leafy\",0\\.[0-9]+\n[^\n]+\n'=cold,0\\.[0-9]+\n"));
  EXPECT_EQ(
      csv,
      Succeed({"predict", "run",
               folder_.Write("a.tsv", "id\ttext\n1\tred\n2\t\n3\tgreen\n4\tother words\n5\tblue"),
               "-n", "2"}));
  folder_.Write("a.jsonl", R"({"text": "red", "label": "?"}
{"text": ""}
{"text": "green"}
{"text": "x y"}
{"text": "blue"})");
  EXPECT_EQ(csv, Succeed({"predict", "run", "a.jsonl"}));
}

TEST_F(TextCommandTest, TheVocabularyHasEveryTrainingWordAndNoHeldOutOne) {
  folder_.Write("own.csv", "text,label\na all,x\nb all,y\nc all,x\nd all,y\n");
  Succeed(TrainWith(1, {"data.train=own.csv"}));
  EXPECT_EQ(Description()["vocabulary"], Json({"<unk>", "all", "a", "b", "c", "d"}));
  Succeed(TrainWith(2, {"data.train=own.csv", "data.valid_fraction=0.25"}));
  EXPECT_EQ(Description()["vocabulary"].size(), 5);
  EXPECT_EQ(Records("epoch").back()["valid"]["samples"], 1);
}

TEST_F(TextCommandTest, AWarmStartKeepsTheOldVocabularyAndLabels) {
  Succeed(TrainWith(1, {"train.output=old"}));
  folder_.Write("few.csv", "text,label\nnovel novel red,warm\n");
  Succeed(TrainWith(2, {"data.train=few.csv", "train.init_from=old/model/model.safetensors",
                        "train.max_steps=0"}));
  EXPECT_EQ(Succeed({"eval", "run", "texts.csv"}), Succeed({"eval", "old", "texts.csv"}));
}

TEST_F(TextCommandTest, ALanguageModelContinuesItsText) {
  UseModel("plain.txt", "lstm_lm");
  Succeed(TrainWith(2, {"model.window=32", "train.epochs=60", "data.valid_fraction=0.1"}));
  const Json valid = Records("epoch").back()["valid"];
  EXPECT_EQ(valid["samples"], 3);
  EXPECT_LT(valid["loss"], 0.2);
  EXPECT_EQ(
      Succeed({"generate", "run", "--prompt", "One t", "--length", "16", "--temperature", "0"}),
      "One two, three\nOne tw\n");
  const auto sample = [&](const std::string& seed) {
    return Succeed({"generate", "run", "--temperature", "50", "--seed", seed});
  };
  EXPECT_EQ(sample("1"), sample("1"));
  EXPECT_NE(sample("1"), sample("2"));
  // Each token is one character, so the length shows that "<unk>" was never drawn.
  EXPECT_EQ(sample("3").size(), 201);
  EXPECT_THAT(Succeed({"predict", "run", folder_.Write("starts", "One tw\n\nOne two")}),
              testing::MatchesRegex("prediction,probability\no,[^\n]+\n.+\n\",\",[^\n]+\n"));

  Succeed(TrainWith(1, {"model.window=8", "train.epochs=20", "model.tokens=word"}));
  EXPECT_EQ(Succeed({"generate", "run", "--prompt", "ONE", "--length", "4", "--temperature", "0"}),
            "ONE two , three one\n");
}

TEST_F(TextCommandTest, ALanguageModelsWindowsRunOnAcrossTheChunksOfAStream) {
  UseModel("plain.txt", "lstm_lm");
  std::string lines;
  for (int line = 0; line < 40'000; ++line) lines += Words{"One\n", "\n", "two,\n"}[line % 7 % 3];
  folder_.Write("long.txt", lines);
  Succeed(TrainWith(1, {"model.window=11", "train.epochs=1", "data.valid=long.txt"}));
  const Json streamed = Json::parse(Succeed({"eval", "run", "long.txt"}));
  EXPECT_EQ(streamed["samples"], (lines.size() - 2) / 11 + 1);
  EXPECT_NEAR(streamed["loss"], Records("epoch").back()["valid"]["loss"], 1e-7);
}

TEST_F(TextCommandTest, BadTextInputExitsWithTwoAndNamesTheCause) {
  Succeed(TrainWith(1));
  folder_.Write("bad.jsonl", "{\"text\": \"a\", \"label\": 1}\n{oops\n");
  folder_.Write("new.csv", "text,label\na,warm\nb,hot\n");
  folder_.Write("blank.csv", "text,label\na,warm\nb,\n");
  folder_.Write("one.csv", "text,label\na,warm\n");
  for (
      const auto& [arguments, message] : std::vector<std::pair<Words, std::string>>{
          {TrainWith(2, {"data.label_column=intent"}),
           R"(texts.csv:1: no column is named "intent", as data.label_column asks; the columns are "text", "label")"},
          {TrainWith(2, {"data.train=bad.jsonl"}), "bad.jsonl:2: not valid JSON"},
          {TrainWith(1, {"data.train=blank.csv"}), "blank.csv:3: the row has no label"},
          {TrainWith(1, {"data.train=one.csv"}), "classification needs two"},
          {TrainWith(1, {"model.hidden=1000000", "train.device=cpu"}), "GiB on this host"},
          {TrainWith(1, {"model.kind=lstm_lm", "data.valid_fraction=0.0001"}), "fewer than two"},
          {{"eval", "run", "new.csv"}, "new.csv:3: the label \"hot\" is not among the 3"},
          {TrainWith(1, {"model.min_count=1000"}), "the vocabulary is empty"},
          {TrainWith(1, {"train.cudnn=true", "train.device=cpu"}), "train.cudnn needs a GPU"},
          {{"generate", "run"}, "needs a language model"},
          {{"generate", "run", "--temperature", "-1"}, "at least 0"}}) {
    const Finished finished = Lockstep(arguments);
    EXPECT_EQ(finished.status, 2) << message;
    EXPECT_THAT(finished.err, HasSubstr(message));
  }
}

// The expected rows come from PyTorch, by tools/golden/text_models.py.
TEST_F(TextCommandTest, ModelsOfFormatVersion1PredictWhatPyTorchDoesWithTheirWeights) {
  for (const char* name : {"lstm_classifier_v1", "gru_classifier_v1", "lstm_lm_v1"})
    ExpectGoldenPredictions(name);
}

TEST_F(TextCommandTest, TheExampleJobsRun) {
  EXPECT_EQ(RunExample("banking77.toml", {"data.train=texts.csv", "data.valid=texts.csv",
                                          "data.label_column=label"})["samples"],
            83);
  EXPECT_EQ(RunExample("tinyshakespeare.toml", {"data.train=plain.txt"})["samples"], 1);
}

TEST_F(TextCommandTest, TheLoopExampleLearnsToTakeFewerSteps) {
  const Words words = absl::StrSplit(
      Succeed({"run", "-n", "3", "--", std::filesystem::absolute("examples/learned_solver")}),
      absl::ByAnyChar(" \n"));
  EXPECT_GE(std::stoi(words.at(3)), 8);
  EXPECT_LE(std::stoi(words.at(7)), 3);
}

TEST_F(TextCommandTest, Banking77ReachesItsReferenceAccuracy) {
  const char* const data = std::getenv("LOCKSTEP_DATA");
  if (data == nullptr) GTEST_SKIP() << "LOCKSTEP_DATA does not name a folder with banking77/";
  const Words files = {absl::StrCat("data.train=", data, "/banking77/train.csv"),
                       absl::StrCat("data.valid=", data, "/banking77/test.csv")};
  const Json valid = RunExample("banking77.toml", files);
  EXPECT_EQ(valid["samples"], 3080);
  EXPECT_GE(valid["accuracy"], 0.88);
  EXPECT_NEAR(RunExample("banking77.toml", files + Words{"train.precision=bfloat16"})["accuracy"],
              valid["accuracy"], 0.01);
}

TEST_F(TextCommandTest, TinyShakespeareReachesItsReferenceLoss) {
  const char* const data = std::getenv("LOCKSTEP_DATA");
  if (data == nullptr) GTEST_SKIP() << "LOCKSTEP_DATA does not name a folder with tinyshakespeare/";
  EXPECT_LE(RunExample("tinyshakespeare.toml",
                       {absl::StrCat("data.train=", data, "/tinyshakespeare/input.txt")})["loss"],
            1.65);
}

}  // namespace
}  // namespace lockstep
