#include <fstream>
#include <random>

#include "absl/strings/str_replace.h"
#include "tests/support/command.h"

namespace lockstep {
namespace {

using Json = nlohmann::json;
using testing::HasSubstr;

// It has copies of the tiny Hugging Face folders "bert" and "gpt2", from
// tools/golden/hub_models.py.
class TransformerTest : public CommandTest {
 protected:
  TransformerTest() {
    for (const std::string name : {"bert", "gpt2"}) {
      std::filesystem::create_directory(folder_.path() / name);
      for (const auto& file : std::filesystem::directory_iterator("tests/golden/hub/" + name))
        std::ofstream(folder_.path() / name / file.path().filename())
            << std::ifstream(file.path()).rdbuf();
    }
    std::mt19937 random(1);
    std::string csv = "text,label\n";
    std::string plain;
    for (int row = 0; row < 43; ++row) {
      std::string words = row == 7 ? "" : Words{"red", "blue"}[row % 2];
      while (row != 7 && random() % 3 != 0) absl::StrAppend(&words, " w", random() % 9);
      absl::StrAppend(&csv, words, ",", row % 2, "\n");
      plain += "One two, three\n";
    }
    folder_.Write("texts.csv", csv);
    folder_.Write("plain.txt", plain);
  }

  void UseJob(const std::string& data, const std::string& model) const {
    folder_.Write("job.toml", absl::StrCat("data.train = '", data, "'\nmodel = {", model,
                                           "}\ntrain = {output = 'run', batch_size = 5, device = '",
                                           NameOf(TestDevice()), "'}\n"));
  }
  void UseBert() const {
    UseJob("bert/train.csv", "kind = 'bert_classifier', pretrained = 'bert'");
  }
  void UseGpt() const {
    UseJob("gpt2/train.txt", "kind = 'gpt', pretrained = 'gpt2', window = 10");
  }
  void UseNewBert() const {
    UseJob("texts.csv",
           "kind = 'bert_classifier', layers = 2, width = 8, heads = 2, dropout = 0.2");
  }
  void UseNewGpt() const {
    UseJob("plain.txt",
           "kind = 'gpt', layers = 2, width = 8, heads = 2, window = 7, dropout = 0.2");
  }

  std::map<std::string, Tensor> TensorsIn(const std::string& file) const {
    return TensorsByName(folder_.path() / file);
  }

  void ExpectWeightsOf(const std::string& file, double tolerance) const {
    const std::map<std::string, Tensor> saved = TensorsIn("run/model/model.safetensors");
    ASSERT_EQ(saved.size(), TensorsIn(file).size());
    for (const auto& [name, expected] : TensorsIn(file))
      EXPECT_LE(LargestDifference(saved.at(name), expected), tolerance) << name;
  }

  void Patch(const std::string& file, const char* patch) const {
    Json contents = Json::parse(folder_.Read(file));
    contents.merge_patch(Json::parse(patch));
    folder_.Write(file, contents.dump());
  }

  // Saves a folder's weights again with other names, and with `more`.
  void RenameWeights(const std::string& folder,
                     std::initializer_list<std::pair<std::string_view, std::string_view>> changes,
                     std::vector<NamedTensor> more) const {
    for (const auto& [name, tensor] : TensorsIn(folder + "/model.safetensors"))
      more.push_back({absl::StrReplaceAll(name, changes), tensor});
    SaveTensors(folder_.path() / folder / "model.safetensors", more);
  }

  void ExpectTheSameWeightsOnOneAndThreeRanks() const {
    Words settings = {"optimizer.kind=sgd", "optimizer.learning_rate=0.1", "train.max_steps=0"};
    Succeed(TrainWith(1, settings));
    const Tensor initial = Weights();
    settings.back() = "train.max_steps=50";
    Succeed(TrainWith(1, settings));
    const Tensor alone = Weights();
    EXPECT_GT(LargestDifference(alone, initial), 0.01);
    Succeed(TrainWith(3, settings + Words{"train.tables=sharded"}));
    EXPECT_LT(LargestDifference(Weights(), alone), 1e-5);
  }

  void ExpectTheSameBitsWithLogicalRanks() const {
    const Words logical = {"train.logical_ranks=4", "train.max_steps=4", "train.batch_size=14"};
    Succeed(TrainWith(1, logical));
    const Tensor alone = Weights();
    Succeed(TrainWith(3, logical + Words{"train.tables=sharded", "train.recompute=true"}));
    EXPECT_TRUE(SameBits(Weights(), alone));
  }

  void ExpectReplayWithTheEagerBits() const {
    const Words settings = {"train.max_steps=27", "train.log_every=1", "train.shuffle=false",
                            "train.batch_size=15"};
    const Finished finished = Lockstep(TrainWith(1, settings));
    EXPECT_EQ(finished.status, 0) << finished.err;
    EXPECT_THAT(finished.err, testing::Not(HasSubstr("eagerly")));
    const Json last = Records("step").back().at("gpu");
    EXPECT_EQ(last["replayed"], true);
    EXPECT_EQ(last["host_reads"], 0);
    const Tensor replayed = Weights();
    Succeed(TrainWith(1, settings + Words{"train.replay=false"}));
    EXPECT_TRUE(SameBits(Weights(), replayed));
  }
};

Words AsTheGoldenRun() {
  return {"optimizer.kind=sgd",
          "optimizer.learning_rate=0.1",
          "optimizer.schedule=constant",
          "optimizer.clip_norm=0",
          "model.dropout=0",
          "train.shuffle=false",
          "train.max_steps=4"};
}

TEST_F(TransformerTest, BertTrainsTheWeightsThatTransformersDoesAndCountsTheCutTexts) {
  UseBert();
  const Finished finished = Lockstep(TrainWith(2, AsTheGoldenRun()));
  EXPECT_THAT(finished.err, HasSubstr("note: cut 1 text to the model's limit of 24 tokens"));
  ExpectWeightsOf("bert/trained.safetensors", 1e-5);
  const Json config = Json::parse(folder_.Read("run/model/config.json"));
  EXPECT_EQ(config["id2label"], Json({{"0", "warm"}, {"1", "cold"}, {"2", "mild"}}));
  EXPECT_EQ(config["hidden_dropout_prob"], 0);
}

TEST_F(TransformerTest, GptScoresGeneratesAndTrainsAsTransformersDoes) {
  UseGpt();
  Succeed(TrainWith(1, {"train.max_steps=0"}));
  ExpectWeightsOf("gpt2/model.safetensors", 0);
  const Json answers = Json::parse(folder_.Read("gpt2/answers.json"));
  const Json scores = Json::parse(Succeed({"eval", "run", "gpt2/train.txt"}));
  EXPECT_EQ(scores["samples"], answers["windows"]);
  EXPECT_NEAR(scores["loss"], answers["loss"], 1e-5);
  EXPECT_EQ(
      Succeed({"generate", "run", "--prompt", "the Cat", "--length", "15", "--temperature", "0"}),
      answers["greedy"].get<std::string>() + "\n");
  Succeed(TrainWith(2, AsTheGoldenRun()));
  ExpectWeightsOf("gpt2/trained.safetensors", 1e-5);
}

// The expected rows come from from_pretrained on these very folders.
TEST_F(TransformerTest, SavedModelsPredictWhatTransformersDoesWithThem) {
  for (const char* name : {"bert_classifier_v2", "gpt_v2"}) ExpectGoldenPredictions(name);
}

TEST_F(TransformerTest, BertWithDropoutTrainsTheSameWeightsOnAnyRanks) {
  UseNewBert();
  ExpectTheSameWeightsOnOneAndThreeRanks();
  ExpectTheSameBitsWithLogicalRanks();
}

TEST_F(TransformerTest, GptWithDropoutTrainsTheSameWeightsOnAnyRanks) {
  UseNewGpt();
  ExpectTheSameWeightsOnOneAndThreeRanks();
  ExpectTheSameBitsWithLogicalRanks();
}

TEST_F(TransformerTest, BothModelsReplay) {
  if (TestDevice() != Device::kCuda) GTEST_SKIP() << "only a GPU replays";
  UseNewBert();
  ExpectReplayWithTheEagerBits();
  UseNewGpt();
  ExpectReplayWithTheEagerBits();
}

class TransformerJobTest : public TransformerTest {};

TEST_F(TransformerJobTest, TheHubsOtherNamesLoadAndNewLabelsGetANewHead) {
  const std::map<std::string, Tensor> original = TensorsIn("bert/model.safetensors");
  RenameWeights("bert",
                {{"bert.pooler", "cls"},
                 {"bert.", ""},
                 {"Norm.weight", "Norm.gamma"},
                 {"Norm.bias", "Norm.beta"}},
                {{"embeddings.position_ids", Arange(24)}});
  UseBert();
  Succeed(TrainWith(1, {"train.max_steps=0", "data.train=texts.csv"}));
  for (const auto& [name, saved] : TensorsIn("run/model/model.safetensors")) {
    const bool is_new = name.starts_with("classifier") || name.starts_with("bert.pooler");
    EXPECT_EQ(saved.shape() == original.at(name).shape() && SameBits(saved, original.at(name)),
              !is_new)
        << name;
  }

  std::filesystem::copy_file(folder_.path() / "gpt2/model.safetensors",
                             folder_.path() / "original");
  RenameWeights("gpt2", {{"transformer.", ""}}, {{"h.0.attn.bias", Tensor::Zeros({1, 1, 24, 24})}});
  UseGpt();
  // Training at this rate only does harm, so the pretrained weights are kept.
  Succeed(
      TrainWith(1, {"train.max_steps=2", "optimizer.learning_rate=10", "data.valid_fraction=0.1"}));
  ExpectWeightsOf("original", 0);
}

TEST_F(TransformerJobTest, ARunResumesAndItsModelNeedsNoOtherFolder) {
  UseBert();
  const Words constant = {"optimizer.schedule=constant"};
  Succeed(TrainWith(1, constant + Words{"train.epochs=2"}));
  const Tensor unbroken = Weights();
  Succeed(TrainWith(1, constant + Words{"train.epochs=1"}));
  Succeed(ResumeWith(1, constant + Words{"train.epochs=2"}));
  EXPECT_TRUE(SameBits(Weights(), unbroken));

  std::filesystem::rename(folder_.path() / "bert/train.csv", folder_.path() / "rows.csv");
  std::filesystem::remove_all(folder_.path() / "bert");
  const std::string predicted = Succeed({"predict", "run", "rows.csv"});
  EXPECT_EQ(Succeed({"predict", "run/checkpoints/step-8", "rows.csv"}), predicted);
  for (const char* start : {"train.init_from=run", "model.pretrained=run/model"}) {
    UseJob("rows.csv", "kind = 'bert_classifier'");
    Succeed(TrainWith(1, {start, "train.output=next", "train.max_steps=0"}));
    EXPECT_EQ(Succeed({"predict", "next", "rows.csv"}), predicted);
    EXPECT_EQ(folder_.Read("next/model/config.json"), folder_.Read("run/model/config.json"));
  }
  EXPECT_LT(Succeed({"inspect", "run"}).size(), 6000);
}

TEST_F(TransformerJobTest, WeightDecaySparesNormsAndBiases) {
  for (const bool is_bert : {true, false}) {
    is_bert ? UseBert() : UseGpt();
    Succeed(TrainWith(1, {"train.max_steps=1", "optimizer.weight_decay=0"}));
    const std::map<std::string, Tensor> undecayed = TensorsIn("run/model/model.safetensors");
    Succeed(TrainWith(1, {"train.max_steps=1"}));
    for (const auto& [name, weight] : TensorsIn("run/model/model.safetensors"))
      EXPECT_EQ(SameBits(weight, undecayed.at(name)), weight.rank() == 1) << name;
  }
}

TEST_F(TransformerJobTest, OnlyANewClassifierAtTheDefaultRateTakesLargerSteps) {
  // Adam's first step moves a weight by the rate.
  const auto first_step = [&](const Words& assignments) {
    Succeed(TrainWith(1, assignments + Words{"train.max_steps=0"}));
    const Tensor before = TensorsIn("run/model/model.safetensors").at("classifier.weight");
    Succeed(TrainWith(1, assignments + Words{"train.max_steps=1"}));
    return LargestDifference(TensorsIn("run/model/model.safetensors").at("classifier.weight"),
                             before);
  };
  // The kind follows from the folder.
  UseJob("bert/train.csv", "pretrained = 'bert'");
  EXPECT_NEAR(first_step({}), 0.0003, 1e-5);
  EXPECT_NEAR(first_step({"data.train=texts.csv"}), 0.009, 1e-4);
  EXPECT_NEAR(first_step({"data.train=texts.csv", "optimizer.learning_rate=0.001"}), 0.001, 1e-5);
  EXPECT_THAT(Lockstep(TrainWith(1, {"data.train=texts.csv"})).err,
              HasSubstr("has other labels than the data"));
  EXPECT_THAT(Succeed({"inspect", "plain.txt", "--set=model.pretrained=gpt2"}),
              HasSubstr(R"(kind = "gpt")"));
}

TEST_F(TransformerJobTest, BothLearnFromScratch) {
  const Words quick = {"optimizer.learning_rate=0.01", "model.dropout=0", "model.width=16"};
  UseNewBert();
  Succeed(TrainWith(1, quick + Words{"train.epochs=10", "model.max_tokens=2"}));
  EXPECT_GT(Json::parse(Succeed({"eval", "run", "texts.csv"}))["accuracy"], 0.95);
  UseNewGpt();
  Succeed(TrainWith(1, quick + Words{"train.epochs=20"}));
  EXPECT_EQ(Succeed({"generate", "run", "--length", "20", "--temperature", "0"}),
            "One two, three\nOne t\n");
  const Finished predicted =
      Lockstep({"predict", "run", folder_.Write("starts", "One two, thr\n\nOne tw")});
  EXPECT_THAT(predicted.out,
              testing::MatchesRegex("prediction,probability\ne,[^\n]+\nO,[^\n]+\no,[^\n]+\n"));
  EXPECT_THAT(predicted.err, HasSubstr("cut 1 text to the model's limit of 7 tokens"));
}

TEST_F(TransformerJobTest, WhatIsNotSupportedExitsWithTwoAndIsNamed) {
  const auto expect = [&](const Words& assignments, const std::string& message) {
    ExpectRefusal(Lockstep(TrainWith(1, assignments)), message);
  };
  UseGpt();
  expect({"model.pretrained=bert"}, R"(the architecture "bert" is not supported)");
  expect({"model.pretrained=openai/gpt2"}, "Lockstep downloads nothing");
  expect({"model.pretrained=gpt2/config.json"}, "name the folder that it is in");
  expect({"model.window=25"}, "is 25, and the model has 24 positions");
  expect({"model.layers=3"}, "is 3, and the pretrained model has 2");
  expect({"model.tokens=word"}, "has its own tokenizer");
  Patch("gpt2/config.json", R"({"vocab_size": 600})");
  EXPECT_THAT(Lockstep(TrainWith(1)).err, HasSubstr("is it another model's tokenizer?"));
  Patch("gpt2/config.json", R"({"tie_word_embeddings": false})");
  expect({}, "tie_word_embeddings is false, which is not supported");
  UseBert();
  expect({"model.max_tokens=25"}, "the pretrained model has 24 positions");
  for (const auto& [patch, message] :
       {std::pair(R"({"num_hidden_layers": 1})", "which the model in config.json lacks"),
        {R"({"num_hidden_layers": 3})", "which the model in config.json has"},
        {R"({"vocab_size": 5})", "the vocab_size of config.json is only 5"},
        {R"({"hidden_act": "relu"})", R"(hidden_act is "relu", which is not supported)"}}) {
    Patch("bert/config.json", patch);
    const Finished finished = Lockstep(TrainWith(1));
    EXPECT_EQ(finished.status, 2);
    EXPECT_THAT(finished.err, HasSubstr(message));
  }
  folder_.Write("bert/model.safetensors", "version https://git-lfs.github.com/spec/v1\n");
  expect({}, "only a Git LFS pointer");
  std::filesystem::remove(folder_.path() / "bert/tokenizer.json");
  expect({}, "which has no tokenizer.json");
}

TEST_F(TransformerJobTest, TheExamplesRun) {
  const auto run = [&](const std::string& job, const Words& assignments) {
    Words command = TrainWith(2, assignments + Words{"train.output=run", "train.max_steps=2"});
    command[1] = std::filesystem::absolute("examples/" + job);
    Succeed(command);
    EXPECT_TRUE(Exists("run/model/model.json"));
  };
  run("sst2.toml", {"model.pretrained=bert", "data.train=texts.csv", "data.valid=texts.csv",
                    "data.text_column=text"});
  run("gpt2_shakespeare.toml", {"model.pretrained=gpt2", "data.train=plain.txt", "model.window=8"});
  run("gpt_synthetic.toml",
      {"model.layers=1", "model.width=12", "model.window=8", "data.vocabulary=50"});

  // Each user walks along the items, so the next one follows from the last.
  std::string events;
  for (int user = 1; user <= 600; ++user) {
    for (int step = 0; step < 3 + user % 5; ++step)
      absl::StrAppend(&events, user, " ", (user + step) % 120 + 1, "\n");
  }
  const std::string printed =
      Succeed({"run", "-n", "2", "--", std::filesystem::absolute("examples/sasrec"),
               folder_.Write("events.txt", events)});
  EXPECT_GT(Json::parse(printed)["hit_at_10"], 0.9);
}

}  // namespace
}  // namespace lockstep
