// The job keys train.freeze, train.init_skip and train.drop_last.

#include <cmath>
#include <map>

#include "tests/support/command.h"

namespace lockstep {
namespace {

using Json = nlohmann::json;
using testing::HasSubstr;

class FineTuningTest : public CommandTest {
 protected:
  std::map<std::string, Tensor> Saved(const std::string& run) const {
    std::map<std::string, Tensor> weights;
    for (const auto& [name, tensor] : LoadTensors(folder_.path() / run / "model/model.safetensors"))
      weights[name] = tensor;
    return weights;
  }

  // The names of the weights that have the same shape and bits in both runs' models.
  Words SameIn(const std::string& run, const std::string& other) const {
    const std::map<std::string, Tensor> others = Saved(other);
    Words same;
    for (const auto& [name, tensor] : Saved(run)) {
      if (tensor.shape() == others.at(name).shape() && SameBits(tensor, others.at(name)))
        same.push_back(name);
    }
    return same;
  }

  Json LabelsOf(const std::string& run) const {
    return Json::parse(folder_.Read(run + "/model/model.json"))["labels"];
  }

  // Trains a model of `kind` into "body" on fruit.csv, where the text gives the fruit away, and so
  // its size too. job.toml then starts from that model.
  void TrainBody(const std::string& kind, const std::string& data, const std::string& model) const {
    std::string csv = "text,label,size\n";
    for (int row = 0; row < 60; ++row)
      csv += Words{"red,cherry,small\n", "green,melon,large\n", "blue,berry,small\n"}[row % 3];
    folder_.Write("fruit.csv", csv);
    const std::string job =
        absl::StrCat("data = {train = 'fruit.csv', ", data, "}\nmodel = {kind = '", kind, "', ",
                     model, "}\noptimizer.learning_rate = 0.05\n[train]\noutput = 'run'\n",
                     "batch_size = 10\nepochs = 8\ndevice = '", NameOf(TestDevice()), "'\n");
    folder_.Write("job.toml", job);
    Succeed(TrainWith(1, {"train.output=body"}));
    folder_.Write("job.toml", job + "init_from = 'body/model/model.safetensors'\n");
  }

  double Accuracy(const std::string& file) const {
    return Json::parse(Succeed({"eval", "run", file}))["accuracy"];
  }
};

TEST_F(FineTuningTest, FrozenWeightsAreUnchangedAndStillSaved) {
  Succeed(TrainWith(1, {"train.max_steps=0", "train.output=initial"}));
  const Words frozen = {"train.freeze=['factors.*', 'tower.0.*']", "optimizer.kind=adamw",
                        "optimizer.learning_rate=0.02", "optimizer.weight_decay=0.1"};
  Succeed(TrainWith(2, frozen));
  EXPECT_EQ(Saved("run").size(), Saved("initial").size());
  EXPECT_EQ(SameIn("run", "initial"), (Words{"factors.weight", "tower.0.bias", "tower.0.weight"}));

  const Tensor whole = Weights();
  Succeed(TrainWith(2, frozen + Words{"train.max_steps=17"}));
  EXPECT_THAT(Lockstep(ResumeWith(2, frozen)).err, HasSubstr("resuming from step 17"));
  EXPECT_TRUE(SameBits(Weights(), whole));
  ExpectRefusal(Lockstep(ResumeWith(1, frozen + Words{"train.freeze=tower.*"})),
                "the list of frozen parameters (train.freeze) is");
  ExpectRefusal(Lockstep(TrainWith(1, {"train.freeze=factors"})), "matches no parameter");
}

TEST_F(FineTuningTest, FrozenWeightsNeedNoRoomForOptimizerState) {
  // The tables have 2^50 weights of 4 bytes, or 2^22 GiB, and Adam keeps two moments for each.
  const Words huge = {"train.device=cpu", "optimizer.kind=adam", "model.features=1073741824",
                      "model.factors=1048575", "model.hidden=[]"};
  ExpectRefusal(Lockstep(TrainWith(1, huge)), "need 12582912.0 GiB");
  ExpectRefusal(Lockstep(TrainWith(1, huge + Words{"train.freeze=*.weight"})),
                "need 4194304.0 GiB");
}

// 203 rows make ten batches of 20 and one of 3.
TEST_F(FineTuningTest, DropLastLeavesOutEachEpochsShortBatch) {
  for (const auto& [drop_last, steps, samples] :
       {std::tuple("false", 55, 203), {"true", 50, 200}}) {
    Succeed(TrainWith(2, {absl::StrCat("train.drop_last=", drop_last), "train.log_every=1"}));
    EXPECT_EQ(Records("step").size(), steps);
    ASSERT_EQ(Records("epoch").size(), 5);
    EXPECT_EQ(Records("epoch").back()["samples"], samples);
  }
}

TEST_F(FineTuningTest, ANewOutputLayerLearnsOtherClassesOnAFrozenTextBody) {
  TrainBody("lstm_classifier", "text_column = 'text'", "embedding = 4, hidden = 6");
  const Words sizes = {"data.label_column=size", "train.freeze=['embedding.*', 'lstm.*']"};
  const Finished refused = Lockstep(TrainWith(1, sizes));
  ExpectRefusal(refused, "the label \"small\" is not among the 3");
  EXPECT_THAT(refused.err, HasSubstr("train.init_skip"));

  const Finished finished = Lockstep(TrainWith(2, sizes + Words{"train.init_skip=output.*"}));
  ASSERT_EQ(finished.status, 0) << finished.err;
  EXPECT_THAT(finished.err, HasSubstr("output.weight"));
  EXPECT_EQ(LabelsOf("run"), Json::array({"large", "small"}));
  EXPECT_EQ(Saved("run").at("output.weight").shape(), (Shape{2, 12}));
  EXPECT_EQ(SameIn("run", "body").size(), Saved("body").size() - 2);
  EXPECT_EQ(Accuracy("fruit.csv"), 1);
}

TEST_F(FineTuningTest, TheClassesStayUnlessTheOutputLayerIsSkipped) {
  TrainBody("lstm_classifier", "text_column = 'text'", "embedding = 4, hidden = 6");
  folder_.Write("two.csv", "text,label\nred,cherry\ngreen,melon\n");
  Succeed(TrainWith(1, {"data.train=two.csv", "train.init_skip=lstm.*"}));
  EXPECT_EQ(LabelsOf("run"), LabelsOf("body"));
}

TEST_F(FineTuningTest, ANewOutputLayerMayTakeItsLabelsFromAnotherColumn) {
  TrainBody("mlp", "ignore = 'size'", "hidden = [8], features = 1024");
  std::string csv = "taste,text\n";
  for (int row = 0; row < 60; ++row) csv += Words{"sour,red\n", "sweet,green\n"}[row % 2];
  folder_.Write("tastes.csv", csv);
  folder_.Write("plums.csv", "text,label,size\nred,plum,small\n");
  ExpectRefusal(Lockstep(TrainWith(1, {"data.train=plums.csv"})), "train.init_skip");
  const Words head = {"train.init_skip=layers.*", "train.freeze=['input.*', 'bias']"};
  for (const auto& [file, column, labels] :
       {std::tuple("fruit.csv", "size", Words{"large", "small"}),
        {"tastes.csv", "taste", Words{"sour", "sweet"}}}) {
    Succeed(TrainWith(1, head + Words{absl::StrCat("data.train=", file),
                                      absl::StrCat("data.label_column=", column)}));
    EXPECT_EQ(LabelsOf("run"), Json(labels));
    EXPECT_EQ(SameIn("run", "body"), (Words{"bias", "input.weight"}));
    EXPECT_EQ(Accuracy(file), 1);
  }
  ExpectRefusal(Lockstep(TrainWith(1, head + Words{"data.label_column=text"})),
                "which the model of train.init_from reads as a feature");
}

TEST_F(FineTuningTest, LoadedWeightsThatAreNotFiniteAreRefusedByName) {
  Succeed(TrainWith(1, {"train.max_steps=0", "train.output=body"}));
  const auto fill_factors = [&](double value) {
    std::vector<NamedTensor> weights;
    for (const auto& [name, tensor] : Saved("body"))
      weights.push_back(
          {name, name == "factors.weight" ? Tensor::Full(tensor.shape(), value) : tensor});
    SaveTensors(folder_.path() / "body/model/model.safetensors", weights);
  };
  const Words job =
      TrainWith(1, {"train.init_from=body/model/model.safetensors", "train.max_steps=0"});
  for (const double value : {NAN, -INFINITY}) {
    fill_factors(value);
    for (const Words& command : {job, Words{"predict", "body", "valid.svm"}})
      ExpectRefusal(Lockstep(command), "model.safetensors: \"factors.weight\" is not finite");
  }
  // Only the sum of these weights is infinite.
  fill_factors(3e38);
  Succeed(job);
}

TEST_F(FineTuningTest, AResNetGetsANewOutputLayer) {
  const std::filesystem::path stored = std::filesystem::absolute("tests/fixtures/release_v1");
  std::filesystem::copy_file(stored / "images", folder_.path() / "images");
  // An IDX file of 20 one-byte labels, which are 7 and 8 in turns.
  std::string labels("\0\0\x08\x01\0\0\0\x14", 8);
  for (int image = 0; image < 20; ++image) labels += static_cast<char>(7 + image % 2);
  folder_.Write("labels", labels);
  folder_.Write("job.toml", absl::StrCat(R"(
data.train = "images"
model = {kind = "resnet", depth = 8, width = 1}
train = {output = "run", max_steps = 0, init_skip = ["fc.*"], device = ")",
                                         NameOf(TestDevice()), "\"}\n"));
  Succeed(
      TrainWith(1, {"train.init_from=" + (stored / "resnet/model/model.safetensors").string()}));
  EXPECT_EQ(LabelsOf("run"), Json::array({7, 8}));
  EXPECT_EQ(SameIn("run", stored / "resnet").size(), Saved("run").size() - 2);
}

}  // namespace
}  // namespace lockstep
