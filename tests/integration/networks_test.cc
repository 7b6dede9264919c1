// A program's use of the built-in models' networks, through the public header alone.

#include <cmath>

#include "runtime/lockstep.h"
#include "tests/support/support.h"

namespace lockstep {
namespace {

class NetworksTest : public testing::Test {
 protected:
  // Fills `module_` with the weights of a stored model, and returns that model.
  TrainedModel Load(const std::string& kind) const {
    LoadWeights(stored_ / kind / "model/model.safetensors", module_);
    return {LoneWorld(), stored_ / kind};
  }

  static void ExpectProbabilities(const Tensor& logits, const std::vector<Prediction>& expected) {
    const std::vector<double> found = Values(Max(Softmax(logits), 1));
    ASSERT_EQ(found.size(), expected.size());
    for (size_t i = 0; i < found.size(); ++i)
      EXPECT_NEAR(found[i], expected[i].probability.value_or(NAN), 1e-6) << i;
  }

  const std::filesystem::path stored_ = "tests/fixtures/release_v1";
  const Module module_{{.device = TestDevice()}};
  ScratchFolder folder_;
};

TEST_F(NetworksTest, SparseMlpPredictsAsTheStoredModel) {
  const SparseMlp network(module_, /*features=*/10, /*hidden=*/{4}, /*outputs=*/3);
  const TrainedModel model = Load("mlp");
  const Tensor rows = ReadLibSvm({stored_ / "rows.svm"}).inputs();
  ExpectProbabilities(network(rows.To(TestDevice())), model.Predict(rows));
}

TEST_F(NetworksTest, ResNetPredictsAsTheStoredModel) {
  const ResNet network(module_, {.depth = 8, .width = 1}, /*classes=*/3);
  const TrainedModel model = Load("resnet");
  const Tensor images = RandomUniform(RandomKey(1), {4, 8, 7, 3}, 0, 1);
  ExpectProbabilities(network({.inputs = images.To(TestDevice())}), model.Predict(images));
}

// The stored vocabulary starts with <unk>, was, a, order, the, good.
TEST_F(NetworksTest, LstmClassifierPredictsAsTheStoredModel) {
  const LstmClassifier network(
      module_, {.vocabulary = 15, .embedding = 3, .hidden = 2, .layers = 2, .bidirectional = true},
      /*classes=*/2, LstmClassifier::Pooling::kMean);
  const TrainedModel model = Load("lstm_classifier");
  ExpectProbabilities(network(Ragged(Ids({4, 3, 1, 5, 2}), Tensor::FromVector<int64_t>({4, 1}))),
                      model.Predict(folder_.Write("new.csv", "text\nthe order was good\na\n")));
}

// The stored vocabulary starts with <unk>, ".", was, a, order, the.
TEST_F(NetworksTest, LstmLanguageModelPredictsAsTheStoredModel) {
  const LstmLanguageModel network(
      module_, {.vocabulary = 16, .embedding = 3, .hidden = 4, .cell = CellKind::kGru});
  const TrainedModel model = Load("lstm_lm");
  const Ragged prompt(Ids({5, 4}), Tensor::FromVector<int64_t>({2}));
  const Tensor next = network.NextLogits(prompt);
  ExpectProbabilities(next, model.Predict(folder_.Write("new.txt", "the order\n")));
  EXPECT_LT(LargestDifference(Slice(network(prompt), 0, 1, 2), next), 1e-6);

  const auto likeliest = static_cast<int64_t>(ArgMax(next, 1).item());
  EXPECT_THAT(network.Generate({5, 4}, {.length = 1, .temperature = 0}),
              testing::ElementsAre(likeliest));
  EXPECT_THAT(network.Generate({5, 4}, {.length = 50, .excluded_token = likeliest}),
              testing::AllOf(testing::SizeIs(50), testing::Each(testing::Ne(likeliest))));
}

TEST_F(NetworksTest, BadArgumentsAreNamed) {
  const LstmLanguageModel small(module_, {.vocabulary = 3, .embedding = 2, .hidden = 2});
  for (const auto& [action, message] : std::vector<std::pair<std::function<void()>, std::string>>{
           {[] { ResNet(Module(), {.depth = 9}, 2); }, "the depth must be"},
           {[] { FactorizationMachine(Module(), 5, 0, {4}); }, "a tower reads the factors"},
           {[] { LstmLanguageModel(Module(), {.vocabulary = 3, .bidirectional = true}); },
            "would see the tokens to predict"},
           {[&] { small.StartAtFrequencies({1, 2}); }, "2 counts for a vocabulary of 3"},
           {[&] { small.Generate({1}, {.temperature = -1}); }, "temperature must be at least 0"},
           {[&] { small.Generate({1}, {.excluded_token = 3}); }, "token 3 is not in a vocabulary"}})
    EXPECT_THAT(ErrorOf(action), testing::HasSubstr(message));
}

}  // namespace
}  // namespace lockstep
