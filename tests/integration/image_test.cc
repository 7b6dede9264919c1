#include "tests/support/command.h"

namespace lockstep {
namespace {

using Json = nlohmann::json;
using testing::HasSubstr;

// The stored model's 20 images, of 8 x 7 x 3, and their labels.
class ImageTest : public CommandTest {
 protected:
  ImageTest() {
    for (const char* name : {"images", "labels"})
      std::filesystem::copy_file(fixture_ / name, folder_.path() / name);
    images_ = folder_.Read("images");
    labels_ = folder_.Read("labels");
    for (const char* name : {"images", "labels"})
      std::filesystem::permissions(folder_.path() / name, std::filesystem::perms::owner_all);
    folder_.Write("job.toml", absl::StrCat(R"(
data = {train = "images"}
model = {kind = "resnet", depth = 8, width = 4}
optimizer = {kind = "sgd", learning_rate = 0.05, momentum = 0.9}
train = {output = "run", batch_size = 9, shuffle = false, device = ")",
                                           NameOf(TestDevice()), "\"}\n"));
  }

  std::string Saved() const { return folder_.Read("run/model/model.safetensors"); }

  const std::filesystem::path fixture_ = std::filesystem::absolute("tests/fixtures/resnet_v1");
  std::string images_;
  std::string labels_;
};

TEST_F(ImageTest, AStoredModelPredictsAsPyTorchDoes) {
  ExpectGoldenPredictions("resnet_v1", "images");
}

// The last batch has 2 images, so one of 3 ranks has none.
TEST_F(ImageTest, TrainsAsPyTorchDoesOnAnyNumberOfRanks) {
  for (const int ranks : {1, 3}) {
    Succeed(TrainWith(ranks, {"train.init_from=" + (fixture_ / "model.safetensors").string()}));
    const std::vector<NamedTensor> saved =
        LoadTensors(folder_.path() / "run/model/model.safetensors");
    EXPECT_EQ(saved.size(), Golden("images").size());
    for (const auto& [name, tensor] : saved)
      EXPECT_LT(LargestDifference(tensor, Golden("images").at(name)), 1e-5)
          << name << " on " << ranks;
  }
}

TEST_F(ImageTest, ResumesToTheSameBitsAndEvaluatesAsItValidated) {
  Succeed(TrainWith(2, {"train.epochs=3", "data.valid=images"}));
  const std::string whole = Saved();
  EXPECT_EQ(Json::parse(Succeed({"eval", "run", "images", "-n", "2"})),
            Records("epoch").back()["valid"]);
  Succeed(TrainWith(2, {"train.max_steps=4"}));
  Succeed(ResumeWith(2, {"train.epochs=3"}));
  EXPECT_EQ(Saved(), whole);
}

TEST_F(ImageTest, PackedFilesAndAGlobOverBothKindsGiveTheSameModel) {
  Succeed(TrainWith(1));
  const std::string plain = Saved();
  folder_.Write("a-images-idx3-ubyte", images_);
  folder_.Write("a-labels-idx1-ubyte", labels_);
  for (const char* name : {"a-images-idx3-ubyte", "a-labels-idx1-ubyte"}) {
    ASSERT_EQ(Wait(Start({"gzip", name})).status, 0);
    Succeed(TrainWith(1, {"data.train=a-*"}));
    EXPECT_EQ(Saved(), plain);
  }
}

TEST_F(ImageTest, AChangeToTheLabelsAloneIsNoticed) {
  Succeed(TrainWith(1));
  labels_.back() = 77;
  folder_.Write("labels", labels_);
  Succeed(TrainWith(1));
  EXPECT_EQ(Json::parse(folder_.Read("run/model/model.json"))["labels"].back(), 77);
}

TEST_F(ImageTest, AWarmStartKeepsItsLabels) {
  Succeed(TrainWith(1));
  labels_.back() = 77;
  folder_.Write("labels", labels_);
  ExpectRefusal(
      Lockstep(TrainWith(1, {"train.init_from=run/model/model.safetensors", "train.output=next"})),
      "77");
}

TEST_F(ImageTest, BadFilesAreRefusedWithTheCause) {
  const auto expect = [&](const std::string& images, const std::string& labels,
                          const std::string& cause) {
    folder_.Write("images", images);
    folder_.Write("labels", labels);
    ExpectRefusal(Lockstep(TrainWith(1)), cause);
  };
  expect(images_.substr(0, images_.size() - 1), labels_,
         "images: the file is cut off after 19 of its 20 images");
  expect(images_.substr(0, 10), labels_, "cut off in its header");
  expect(images_, labels_.substr(0, 13), "labels: the file is cut off after 5 of its 20 labels");
  expect(images_ + "x", labels_, "goes on after the 20 images");
  expect(images_, labels_.substr(0, 7) + '\5' + labels_.substr(8, 5), "it has 20 images, and");
  expect(images_, images_, "it holds images, where labels were expected");
  expect(labels_, labels_, "these are labels");
  expect("1 2:3\n", labels_, "this is not an IDX file");
  folder_.Write("alone", images_);
  ExpectRefusal(Lockstep(TrainWith(2, {"data.train=alone"})), "its labels were not found");
  ExpectRefusal(Lockstep(TrainWith(1, {"model.depth=19"})), "model.depth must be 18, 34");
}

TEST_F(ImageTest, InspectSuggestsAJobThatTrains) {
  folder_.Write("job.toml", Succeed({"inspect", "images"}));
  EXPECT_THAT(folder_.Read("job.toml"), HasSubstr("IDX, with images of [8, 7, 3]"));
  Succeed(TrainWith(1, {"train.max_steps=1", "train.output=run"}));
  EXPECT_EQ(Json::parse(folder_.Read("run/model/model.json"))["kind"], "resnet");
}

TEST_F(ImageTest, SyntheticImagesNeedNoFileAndCanBeLearnt) {
  Succeed({"train", std::filesystem::absolute("examples/resnet50.toml"), "--set=train.output=run",
           "--set=model.depth=8", "--set=model.width=4", "--set=data.image=[8,8,1]",
           "--set=data.classes=2", "--set=data.samples=2000", "--set=data.valid_fraction=0.1",
           "--set=train.batch_size=16"});
  EXPECT_GT(Records("epoch").back()["valid"]["accuracy"], 0.9);
}

TEST_F(ImageTest, FashionMnistReachesItsReferenceAccuracy) {
  const std::string data = "/usr/share/datasets/fashion-mnist";
  if (std::getenv("LOCKSTEP_DATA") == nullptr || !std::filesystem::exists(data))
    GTEST_SKIP() << "it needs LOCKSTEP_DATA to be set, and Debian's dataset-fashion-mnist";
  Succeed({"train", std::filesystem::absolute("examples/fashion_mnist.toml"), "-n", "2",
           "--set=train.output=run"});
  EXPECT_GE(Records("epoch").back()["valid"]["accuracy"], 0.88);
}

}  // namespace
}  // namespace lockstep
